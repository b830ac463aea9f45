import type { Result } from "../base/errors.ts";
import { type Auth, secretNames } from "../define/auth.ts";
import { checkSignature, checkTimestamp, labelled, missingHeader } from "./signature.ts";

/**
 * Takes Stripe's webhooks. The secret is the endpoint's whole `whsec_…` text.
 *
 * @example
 * source({ auth: stripe("STRIPE_WEBHOOK_SECRET"), schema, handle });
 */
export function stripe(secret: string, previousSecret?: string): Auth {
  return {
    scheme: "signature",
    secrets: secretNames(secret, previousSecret),
    // `pending_webhooks` counts down between attempts at one event.
    event: { id: "id", type: "type", entity: "data.object.id", volatile: ["pending_webhooks"] },
    async verify({ headers, body, now }, key): Promise<Result<void>> {
      const entries = headers.get("stripe-signature")?.split(",");
      if (!entries) return missingHeader("Stripe-Signature");
      const [timestamp = ""] = labelled(entries, "t=");
      const recent = checkTimestamp(timestamp, now);
      if (!recent.ok) return recent;
      const preamble = `${timestamp}.`;
      return checkSignature(labelled(entries, "v1="), { key, preamble, body, encoding: "hex" });
    },
  };
}
