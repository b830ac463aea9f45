import { sha256 } from "hono/utils/crypto";
import type { Result } from "../base/errors.ts";
import { MAX_FIELDS } from "../base/limits.ts";
import { type Auth, type Proof, secretNames, type Verifiable } from "../define/auth.ts";
import {
  blamingUrl,
  checkSignature,
  MISMATCH,
  missingHeader,
  type Signing,
  sign,
} from "./signature.ts";

const HEADER = "X-Twilio-Signature";

/** For a JSON body, Twilio signs only the URL, and puts the body's hash in this parameter. */
const BODY_HASH = "bodySHA256";

/**
 * Takes Twilio's webhooks, which have no event id. The secret is the account's auth token.
 *
 * @example
 * source({ auth: twilio("TWILIO_AUTH_TOKEN"), schema, handle });
 */
export function twilio(secret: string, previousSecret?: string): Auth {
  return {
    scheme: "signature",
    secrets: secretNames(secret, previousSecret),
    async verify(request, key): Promise<Result<void>> {
      const { headers, body, url = "" } = request;
      const signature = headers.get(HEADER);
      if (!signature) return missingHeader(HEADER);
      const bodyHash = URL.parse(url)?.searchParams.get(BODY_HASH);
      if (bodyHash && bodyHash !== (await sha256(body))) return MISMATCH;
      const fields = bodyHash ? "" : sortedFields(body);
      if (fields === undefined) return MISMATCH;
      for (const spelling of spellingsOf(url)) {
        const verdict = await checkSignature(
          [signature],
          signingOf(request, spelling + fields, key),
        );
        if (verdict.ok) return verdict;
      }
      return blamingUrl(MISMATCH, url);
    },
    async sign(request, key) {
      const isJson = request.headers.get("content-type")?.includes("json");
      const query: Proof["query"] = isJson ? { [BODY_HASH]: `${await sha256(request.body)}` } : {};
      const text =
        request.url + (isJson ? `?${new URLSearchParams(query)}` : sortedFields(request.body));
      return { query, headers: { [HEADER]: await sign(signingOf(request, text, key)) } };
    },
    successStatus: 200,
    // Twilio reads the answer as TwiML, and reports JSON as an error.
    reply: { contentType: "text/xml", body: "<Response/>" },
  };
}

function signingOf({ headers }: Verifiable, text: string, key: string): Signing {
  const settings = headers.get("X-Twilio-Webhooks-Signature-Settings") ?? "";
  const hash = /algorithm=HMAC_SHA256/i.test(settings) ? "SHA-256" : "SHA-1";
  return { key, body: new TextEncoder().encode(text), encoding: "base64", hash };
}

/** Each name and value of a form, in order. Undefined if it cannot be from Twilio. */
function sortedFields(body: Uint8Array): string | undefined {
  const text = new TextDecoder().decode(body);
  // An unescaped line end leaves the signature as it is, and could make a value pass for NDJSON.
  if (/[\r\n]/.test(text) || text.split("&", MAX_FIELDS + 1).length > MAX_FIELDS) return undefined;
  const form = new URLSearchParams(text);
  const sorted = (texts: Iterable<string>): string[] => [...new Set(texts)].sort();
  return sorted(form.keys())
    .flatMap((name) => sorted(form.getAll(name)).map((value) => name + value))
    .join("");
}

/** Some of Twilio's products sign the URL with its port, and some without. */
function spellingsOf(url: string): Set<string> {
  const port = url.startsWith("https:") ? ":443" : ":80";
  const [, origin = "", rest = ""] = /^(\w+:\/\/[^/:]+)(?::\d+)?(.*)/.exec(url) ?? [];
  return new Set([url, origin + rest, origin + port + rest]);
}
