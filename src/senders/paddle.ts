import { type Auth, secretNames } from "../define/auth.ts";
import { hmacInEntries } from "./hmac.ts";

/**
 * Takes the webhooks of Paddle Billing. The secret is the notification destination's secret key.
 *
 * @example
 * source({ auth: paddle("PADDLE_WEBHOOK_SECRET"), schema, handle });
 */
export function paddle(secret: string, previousSecret?: string): Auth {
  return {
    ...hmacInEntries(secretNames(secret, previousSecret), {
      header: "Paddle-Signature",
      separator: ";",
      timestampLabel: "ts=",
      signatureLabel: "h1=",
      joiner: ":",
    }),
    // An event that is replayed from Paddle's dashboard comes in a new notification.
    event: { id: "event_id", type: "event_type", entity: "data.id", volatile: ["notification_id"] },
    successStatus: 200,
  };
}
