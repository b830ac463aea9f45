import { memberAt } from "../base/json.ts";
import type { Auth } from "../define/auth.ts";
import { challengeIn } from "./handshake.ts";
import { hmac } from "./hmac.ts";

/**
 * Takes Slack's events, slash commands and interactions. The secret is the app's signing secret.
 *
 * @example
 * source({ auth: slack("SLACK_SIGNING_SECRET"), event: { types: ["app_mention"] }, schema, handle });
 */
export function slack(secret: string, previousSecret?: string): Auth {
  return {
    ...hmac(secret, {
      header: "X-Slack-Signature",
      prefix: "v0=",
      timestampHeader: "X-Slack-Request-Timestamp",
      preamble: (headers) => `v0:${headers.get("X-Slack-Request-Timestamp")}:`,
      previousSecret,
    }),
    event: {
      id: (item) => item.event_id ?? item.trigger_id,
      type: (item) => memberAt(item, "event.type") ?? item.command ?? item.type,
    },
    async handshake({ body }) {
      const { type, challenge } = challengeIn(body);
      const isChallenge = type === "url_verification" && typeof challenge === "string";
      return isChallenge ? { text: challenge } : undefined;
    },
    successStatus: 200,
    // Slack would show any text to the user who typed the command.
    reply: { contentType: "text/plain", body: "" },
  };
}
