import { concatBytes, utf8ToBytes } from "@noble/hashes/utils.js";
import { decodeBase64 } from "hono/utils/encode";
import { ok, type Result, refuse } from "../base/errors.ts";
import { type Auth, secretNames } from "../define/auth.ts";
import { MISMATCH, missingHeader } from "./signature.ts";

const SIGNATURE = "X-Twilio-Email-Event-Webhook-Signature";
const TIMESTAMP = "X-Twilio-Email-Event-Webhook-Timestamp";

const ECDSA = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
const INTEGER_BYTES = 32;

/**
 * Takes SendGrid's signed event webhook. The secret holds the verification key, which is public.
 * The timestamp may have any age: SendGrid promises no fresh one on a retry, and the id is signed.
 *
 * @example
 * source({ auth: sendgrid("SENDGRID_VERIFICATION_KEY"), schema, handle });
 */
export function sendgrid(secret: string, previousSecret?: string): Auth {
  return {
    scheme: "signature",
    secrets: secretNames(secret, previousSecret),
    event: { id: "sg_event_id", type: "event", entity: "sg_message_id" },
    async verify({ headers, body }, keyText): Promise<Result<void>> {
      const key = await importKey(keyText).catch(() => undefined);
      if (!key) {
        return refuse(
          "not_configured",
          `The secret ${secret} must be a P-256 public key in base64.`,
        );
      }
      const signature = headers.get(SIGNATURE);
      if (!signature) return missingHeader(SIGNATURE);
      const timestamp = headers.get(TIMESTAMP);
      if (!timestamp) return missingHeader(TIMESTAMP);
      const message = concatBytes(utf8ToBytes(timestamp), body);
      const isValid = await isSigned(key, signature, message).catch(() => false);
      return isValid ? ok(undefined) : MISMATCH;
    },
  };
}

/** As SendGrid shows it, or as PEM. */
async function importKey(text: string): Promise<CryptoKey> {
  const bytes = decodeBase64(text.replace(/-----[A-Z ]+-----|\s/g, ""));
  return crypto.subtle.importKey("spki", bytes, ECDSA, false, ["verify"]);
}

/** SendGrid sends a DER sequence of two integers. Web Crypto takes them bare, at a fixed width. */
async function isSigned(key: CryptoKey, signature: string, message: Uint8Array): Promise<boolean> {
  const der = decodeBase64(signature);
  const secondAt = 4 + (der[3] ?? 0);
  const isWellFormed =
    [der[0], der[1], der[2], der[secondAt], der[secondAt + 1]].join() ===
    [0x30, der.length - 2, 0x02, 0x02, der.length - secondAt - 2].join();
  const integers = [der.subarray(4, secondAt), der.subarray(secondAt + 2)].map((integer) =>
    concatBytes(new Uint8Array(INTEGER_BYTES), integer).slice(-INTEGER_BYTES),
  );
  return isWellFormed && crypto.subtle.verify(ECDSA, key, concatBytes(...integers), message);
}
