import type { Auth } from "../define/auth.ts";
import { hmac } from "./hmac.ts";

/**
 * Takes Shopify's webhooks. The event's type is the topic, such as `orders/paid`.
 *
 * @example
 * source({ auth: shopify("SHOPIFY_CLIENT_SECRET"), schema, handle });
 */
export function shopify(secret: string, previousSecret?: string): Auth {
  return {
    ...hmac(secret, { header: "X-Shopify-Hmac-SHA256", encoding: "base64", previousSecret }),
    // Which shop an event belongs to, and when it happened, are not in its body.
    headers: ["x-shopify-shop-domain", "x-shopify-triggered-at"],
    event: { id: { header: "x-shopify-webhook-id" }, type: { header: "x-shopify-topic" } },
  };
}
