import { type Auth, secretNames } from "../define/auth.ts";
import { hmacInEntries } from "./hmac.ts";

/**
 * Takes Stripe's webhooks. The secret is the endpoint's whole `whsec_…` text.
 *
 * @example
 * source({ auth: stripe("STRIPE_WEBHOOK_SECRET"), schema, handle });
 */
export function stripe(secret: string, previousSecret?: string): Auth {
  return {
    ...hmacInEntries(secretNames(secret, previousSecret), {
      header: "Stripe-Signature",
      separator: ",",
      timestampLabel: "t=",
      signatureLabel: "v1=",
      joiner: ".",
    }),
    // `pending_webhooks` counts down between attempts at one event.
    event: { id: "id", type: "type", entity: "data.object.id", volatile: ["pending_webhooks"] },
  };
}
