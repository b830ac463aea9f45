import type { Auth } from "../define/auth.ts";
import { hmac } from "./hmac.ts";

/**
 * Takes Square's webhooks. The secret is the subscription's signature key.
 *
 * @example
 * source({ auth: square("SQUARE_SIGNATURE_KEY"), schema, handle });
 */
export function square(secret: string, previousSecret?: string): Auth {
  return {
    ...hmac(secret, {
      header: "x-square-hmacsha256-signature",
      encoding: "base64",
      preamble: (_headers, { url }) => url,
      previousSecret,
    }),
    event: { id: "event_id", type: "type", entity: "data.id" },
  };
}
