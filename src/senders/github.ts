import type { Auth } from "../define/auth.ts";
import { hmac } from "./hmac.ts";

/**
 * Takes GitHub's webhooks. The event's type is the name of the webhook, such as `issues`.
 *
 * @example
 * source({ auth: github("GITHUB_WEBHOOK_SECRET"), event: { types: ["issues"] }, schema, handle });
 */
export function github(secret: string, previousSecret?: string): Auth {
  return {
    ...hmac(secret, { header: "X-Hub-Signature-256", prefix: "sha256=", previousSecret }),
    event: { id: { header: "x-github-delivery" }, type: { header: "x-github-event" } },
  };
}
