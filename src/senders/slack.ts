import { memberAt } from "../base/json.ts";
import type { Auth } from "../define/auth.ts";
import { challengeIn } from "./handshake.ts";
import { hmac } from "./hmac.ts";

const SSL_CHECK_BYTES = 200;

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
      id: (item) => item.event_id ?? item.trigger_id ?? closedViewOf(item),
      type: (item) => memberAt(item, "event.type") ?? item.command ?? item.type,
    },
    async handshake({ body }) {
      // Slack tests the certificate of a command's URL with this form.
      const start = new TextDecoder().decode(body.subarray(0, SSL_CHECK_BYTES));
      if (/^(?:token=\w*&)?ssl_check=1(?:&|$)/.test(start)) return { text: "" };
      const { type, challenge } = challengeIn(body);
      const isChallenge = type === "url_verification" && typeof challenge === "string";
      return isChallenge ? { text: challenge } : undefined;
    },
    successStatus: 200,
    // Slack would show any text to the user who typed the command.
    reply: { contentType: "text/plain", body: "" },
  };
}

/** The one interaction that has no trigger. A view is closed only once. */
function closedViewOf(item: Record<string, unknown>): unknown {
  return item.type === "view_closed" ? memberAt(item, "view.id") : undefined;
}
