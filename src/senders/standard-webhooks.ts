import { utf8ToBytes } from "@noble/hashes/utils.js";
import { decodeBase64 } from "hono/utils/encode";
import { type Result, refuse } from "../base/errors.ts";
import { type Auth, secretNames } from "../define/auth.ts";
import { checkSignature, checkTimestamp, labelled, missingHeader, sign } from "./signature.ts";

const MALFORMED_SECRET = "A Standard Webhooks secret must be base64, after an optional whsec_.";

/**
 * Takes webhooks signed to the Standard Webhooks specification, under its header names or Svix's.
 *
 * @example
 * source({ auth: standardWebhooks("CLERK_WEBHOOK_SECRET"), schema, handle });
 */
export function standardWebhooks(secret: string, previousSecret?: string): Auth {
  return {
    scheme: "signature",
    secrets: secretNames(secret, previousSecret),
    headers: ["webhook-id", "svix-id"],
    event: { id: (_item, headers) => headers["webhook-id"] ?? headers["svix-id"], type: "type" },
    async verify({ headers, body, now }, secretText): Promise<Result<void>> {
      const key = keyOf(secretText);
      if (!key) return refuse("not_configured", MALFORMED_SECRET);
      // Chosen as the event's id is, so that the id which deduplicates is the one that was signed.
      const family = headers.has("svix-id") && !headers.has("webhook-id") ? "svix" : "webhook";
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
  };
}

/** The value of a `webhook-signature` header. Throws if the secret is malformed. */
export async function signStandardWebhook(
  secret: string,
  id: string,
  timestampSeconds: number,
  body: string,
): Promise<string> {
  const key = keyOf(secret);
  if (!key) throw new Error(MALFORMED_SECRET);
  const preamble = `${id}.${timestampSeconds}.`;
  return `v1,${await sign({ key, preamble, body: utf8ToBytes(body), encoding: "base64" })}`;
}

function keyOf(secret: string): Uint8Array | undefined {
  try {
    const key = decodeBase64(secret.trim().replace(/^whsec_/, ""));
    return key.length > 0 ? key : undefined;
  } catch {
    return undefined;
  }
}
