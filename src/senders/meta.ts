import { demand, refuse } from "../base/errors.ts";
import { type Auth, isSameSecret, secretNames } from "../define/auth.ts";
import { hmac } from "./hmac.ts";

/**
 * Takes the webhooks of Facebook, Instagram and WhatsApp. It takes the names of two secrets: the
 * app secret, and the verify token that you enter beside the URL.
 *
 * @example
 * source({ auth: meta("APP_SECRET", "VERIFY_TOKEN"), items: "entry.*.changes.*", schema, handle });
 */
export function meta(secret: string, verifyToken: string, previousSecret?: string): Auth {
  demand(verifyToken, "meta() needs a second name: that of the secret with the verify token.");
  return {
    ...hmac(secret, { header: "X-Hub-Signature-256", prefix: "sha256=", previousSecret }),
    handshakeSecrets: secretNames(verifyToken),
    async handshake({ method, url }, expected) {
      const query = new URL(url).searchParams;
      if (method !== "GET" || query.get("hub.mode") !== "subscribe") return undefined;
      return (await isSameSecret(expected, query.get("hub.verify_token") ?? ""))
        ? { text: query.get("hub.challenge") ?? "" }
        : refuse("forbidden", `hub.verify_token is not the value of ${verifyToken}.`);
    },
    successStatus: 200,
  };
}
