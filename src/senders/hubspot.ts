import type { Auth } from "../define/auth.ts";
import { hmac } from "./hmac.ts";

const TIMESTAMP = "X-HubSpot-Request-Timestamp";

/** HubSpot decodes these escapes in the URL before it signs, and no others. */
const DECODED = /%(?:3[ABF]|2[147-9ACF]|40)/gi;

/**
 * Takes HubSpot's webhooks, by their v3 signature. The secret is the app's client secret.
 *
 * @example
 * source({ auth: hubspot("HUBSPOT_CLIENT_SECRET"), schema, handle });
 */
export function hubspot(secret: string, previousSecret?: string): Auth {
  return {
    ...hmac(secret, {
      header: "X-HubSpot-Signature-v3",
      encoding: "base64",
      timestampHeader: TIMESTAMP,
      timestampUnit: "milliseconds",
      preamble: (_headers, { method, url }) => method + url.replace(DECODED, decodeURIComponent),
      trailer: (headers) => headers.get(TIMESTAMP) ?? "",
      previousSecret,
    }),
    event: {
      id: "eventId",
      // HubSpot does not promise that an eventId is unique.
      scope: (item) => [item.portalId, item.subscriptionId, item.objectId, item.occurredAt].join(),
      type: "subscriptionType",
      entity: "objectId",
      volatile: ["attemptNumber"],
    },
  };
}
