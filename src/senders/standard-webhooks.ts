import { utf8ToBytes } from "@noble/hashes/utils.js";
import { decodeBase64 } from "hono/utils/encode";
import { type Result, refuse } from "../base/errors.ts";
import { type Auth, secretNames } from "../define/auth.ts";
import {
  checkSignature,
  checkTimestamp,
  labelled,
  missingHeader,
  sign,
  timestampAt,
} from "./signature.ts";

const MALFORMED_SECRET = "A Standard Webhooks secret must be base64, after an optional whsec_.";

interface StandardWebhooksOptions {
  /** The key is the secret's text, not its base64 decoding. */
  secretAsTyped?: boolean;
  previousSecret?: string;
}

/**
 * Takes webhooks signed to the Standard Webhooks specification, under its header names or Svix's.
 *
 * @example
 * source({ auth: standardWebhooks("CLERK_WEBHOOK_SECRET"), schema, handle });
 */
export function standardWebhooks(
  secret: string,
  options: string | StandardWebhooksOptions = {},
): Auth {
  const { secretAsTyped, previousSecret }: StandardWebhooksOptions =
    typeof options === "string" ? { previousSecret: options } : options;
  const keyFrom = secretAsTyped ? utf8ToBytes : keyOf;
  return {
    scheme: "signature",
    secrets: secretNames(secret, previousSecret),
    headers: ["webhook-id", "svix-id"],
    event: { id: (_item, headers) => headers["webhook-id"] ?? headers["svix-id"], type: "type" },
    async verify({ headers, body, now }, secretText): Promise<Result<void>> {
      const key = keyFrom(secretText);
      if (!key) return refuse("not_configured", MALFORMED_SECRET);
      const family = familyOf(headers);
      const id = headers.get(`${family}-id`);
      if (!id) return missingHeader(`${family}-id`);
      const timestamp = headers.get(`${family}-timestamp`);
      if (!timestamp) return missingHeader(`${family}-timestamp`);
      const signatures = headers.get(`${family}-signature`);
      if (!signatures) return missingHeader(`${family}-signature`);
      const recent = checkTimestamp(timestamp, now);
      if (!recent.ok) return recent;
      const offered = labelled(signatures.split(/,? /), "v1,");
      const preamble = `${id}.${timestamp}.`;
      return checkSignature(offered, { key, preamble, body, encoding: "base64" });
    },
    async sign({ headers, body, now }, secretText) {
      const family = familyOf(headers);
      const id = headers.get(`${family}-id`) ?? crypto.randomUUID();
      const timestamp = timestampAt(now);
      const signature = await signatureOf(keyFrom(secretText), `${id}.${timestamp}.`, body);
      const added = Object.entries({ id, timestamp, signature });
      return { headers: Object.fromEntries(added.map(([name, it]) => [`${family}-${name}`, it])) };
    },
  };
}

/** Chosen as the event's id is, so that the id which deduplicates is the one that was signed. */
function familyOf(headers: Headers): string {
  return headers.has("svix-id") && !headers.has("webhook-id") ? "svix" : "webhook";
}

/** The value of a `webhook-signature` header. Throws if the secret is malformed. */
export function signStandardWebhook(
  secret: string,
  id: string,
  timestampSeconds: number,
  body: string,
): Promise<string> {
  return signatureOf(keyOf(secret), `${id}.${timestampSeconds}.`, utf8ToBytes(body));
}

async function signatureOf(
  key: Uint8Array | undefined,
  preamble: string,
  body: Uint8Array,
): Promise<string> {
  if (!key) throw new Error(MALFORMED_SECRET);
  return `v1,${await sign({ key, preamble, body, encoding: "base64" })}`;
}

function keyOf(secret: string): Uint8Array | undefined {
  try {
    const key = decodeBase64(secret.trim().replace(/^whsec_/, ""));
    return key.length > 0 ? key : undefined;
  } catch {
    return undefined;
  }
}
