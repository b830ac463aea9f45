import { utf8ToBytes } from "@noble/hashes/utils.js";
import { memberAt } from "../base/json.ts";
import type { Auth } from "../define/auth.ts";
import { challengeIn } from "./handshake.ts";
import { hmac } from "./hmac.ts";
import { sign } from "./signature.ts";

/**
 * Takes Zoom's webhooks, which have no event id. The secret is the app's secret token.
 *
 * @example
 * source({ auth: zoom("ZOOM_SECRET_TOKEN"), schema, handle });
 */
export function zoom(secret: string, previousSecret?: string): Auth {
  return {
    ...hmac(secret, {
      header: "x-zm-signature",
      prefix: "v0=",
      timestampHeader: "x-zm-request-timestamp",
      preamble: (headers) => `v0:${headers.get("x-zm-request-timestamp")}:`,
      previousSecret,
    }),
    // Only a verified request has a body here. Otherwise anyone could have any text signed.
    async handshake({ body }, key) {
      const challenge = challengeIn(body);
      const plainToken = memberAt(challenge, "payload.plainToken");
      if (challenge.event !== "endpoint.url_validation" || typeof plainToken !== "string") {
        return undefined;
      }
      const encryptedToken = await sign({ key, body: utf8ToBytes(plainToken), encoding: "hex" });
      return { json: { plainToken, encryptedToken } };
    },
    successStatus: 200,
  };
}
