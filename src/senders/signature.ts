import { bytesToHex, concatBytes, utf8ToBytes } from "@noble/hashes/utils.js";
import { encodeBase64 } from "hono/utils/encode";
import { ok, type Refusal, type Result, refuse } from "../base/errors.ts";
import { SECOND_MS } from "../base/time.ts";
import { isSameSecret } from "../define/auth.ts";

/** How long a captured request can be sent again. Stripe and Standard Webhooks use the same. */
const TIMESTAMP_TOLERANCE_SECONDS = 300;

export const MISMATCH = refuse(
  "unauthorized",
  "The signature does not match. Check the secret, and sign the bytes exactly as they are sent.",
);

export interface Signing {
  key: string | Uint8Array;
  /** Text that is signed ahead of the body, such as a timestamp. */
  preamble?: string;
  body: Uint8Array;
  /** Text that is signed after the body. */
  trailer?: string;
  encoding: "hex" | "base64";
  hash?: "SHA-1" | "SHA-256" | "SHA-512";
}

export async function sign(signing: Signing): Promise<string> {
  const { key, preamble = "", body, trailer = "", encoding, hash = "SHA-256" } = signing;
  const keyBytes = typeof key === "string" ? utf8ToBytes(key) : key;
  const algorithm = { name: "HMAC", hash };
  const imported = await crypto.subtle.importKey("raw", keyBytes, algorithm, false, ["sign"]);
  const message =
    preamble || trailer ? concatBytes(utf8ToBytes(preamble), body, utf8ToBytes(trailer)) : body;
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
  return MISMATCH;
}

/** For a scheme that signs the URL, which a proxy may change. The query may hold a secret. */
export function blamingUrl(verdict: Result<void>, url: string): Result<void> {
  if (verdict !== MISMATCH) return verdict;
  const [checked] = url.split("?");
  const advice = `If the sender calls another URL than ${checked}, set the source's \`publicUrl\`.`;
  return refuse("unauthorized", `${MISMATCH.detail} ${advice}`);
}

export type TimestampUnit = "seconds" | "milliseconds";

const UNIT_MS = { seconds: SECOND_MS, milliseconds: 1 };

export function timestampAt(now: number, unit: TimestampUnit = "seconds"): string {
  return String(Math.floor(now / UNIT_MS[unit]));
}

export function checkTimestamp(
  timestamp: string,
  now: number,
  unit: TimestampUnit = "seconds",
): Result<void> {
  if (!/^\d+$/.test(timestamp)) {
    return refuse("unauthorized", `The signed timestamp must be whole ${unit} since 1970.`);
  }
  const age = Number(timestampAt(now, unit)) - Number(timestamp);
  const ageSeconds = (age * UNIT_MS[unit]) / SECOND_MS;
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
