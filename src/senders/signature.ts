import { bytesToHex, concatBytes, utf8ToBytes } from "@noble/hashes/utils.js";
import { encodeBase64 } from "hono/utils/encode";
import { ok, type Refusal, type Result, refuse } from "../base/errors.ts";
import { SECOND_MS } from "../base/time.ts";
import { isSameSecret } from "../define/auth.ts";

/** How long a captured request can be sent again. Stripe and Standard Webhooks use the same. */
const TIMESTAMP_TOLERANCE_SECONDS = 300;

export interface Signing {
  key: string | Uint8Array;
  /** Text that is signed ahead of the body, such as a timestamp. */
  preamble?: string;
  body: Uint8Array;
  encoding: "hex" | "base64";
  hash?: "SHA-1" | "SHA-256" | "SHA-512";
}

export async function sign(signing: Signing): Promise<string> {
  const { key, preamble, body, encoding, hash = "SHA-256" } = signing;
  const keyBytes = typeof key === "string" ? utf8ToBytes(key) : key;
  const algorithm = { name: "HMAC", hash };
  const imported = await crypto.subtle.importKey("raw", keyBytes, algorithm, false, ["sign"]);
  const message = preamble ? concatBytes(utf8ToBytes(preamble), body) : body;
  const mac = await crypto.subtle.sign("HMAC", imported, message);
  return encoding === "hex" ? bytesToHex(new Uint8Array(mac)) : encodeBase64(mac);
}

/** The body is hashed once, however many signatures the sender offers. */
export async function checkSignature(
  offered: readonly string[],
  signing: Signing,
): Promise<Result<void>> {
  const expected = await sign(signing);
  for (const signature of offered) {
    const spelled = signing.encoding === "hex" ? signature.toLowerCase() : signature;
    if (await isSameSecret(expected, spelled)) return ok(undefined);
  }
  return refuse(
    "unauthorized",
    "The signature does not match. Check the secret, and sign the bytes exactly as they are sent.",
  );
}

export function checkTimestamp(epochSeconds: string, now: number): Result<void> {
  if (!/^\d+$/.test(epochSeconds)) {
    return refuse("unauthorized", "The signed timestamp must be whole seconds since 1970.");
  }
  const ageSeconds = Math.floor(now / SECOND_MS) - Number(epochSeconds);
  if (Math.abs(ageSeconds) <= TIMESTAMP_TOLERANCE_SECONDS) return ok(undefined);
  const side = ageSeconds > 0 ? "old" : "in the future";
  return refuse(
    "unauthorized",
    `The signed timestamp is more than ${TIMESTAMP_TOLERANCE_SECONDS} seconds ${side}. ` +
      "Sign each attempt afresh, and check the sender's clock.",
  );
}

export function missingHeader(name: string): Refusal {
  return refuse("unauthorized", `This source takes signed requests: send the ${name} header.`);
}

/** The rest of each entry that starts with `label`. */
export function labelled(entries: readonly string[], label: string): string[] {
  return entries
    .map((entry) => entry.trim())
    .filter((entry) => entry.startsWith(label))
    .map((entry) => entry.slice(label.length));
}
