import { demand } from "../base/errors.ts";
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../base/time.ts";
import type { Method } from "../formats/delivery.ts";
import type { Action } from "./actions.ts";
import { type SendOptions, sendAction } from "./send-action.ts";
import type { Source } from "./source.ts";

/**
 * An invocation may wait on six connections, and a seventh would queue with its timeout running.
 * A consumer keeps one for the destinations that its batch does not name.
 */
export const CALLS_PER_CONSUMER = 5;

/** Ten consumers, which is the `max_concurrency` of wrangler.toml. */
export const MAX_CONCURRENCY = 10 * CALLS_PER_CONSUMER;

/** Outlasts an outage over a long weekend. */
const MAX_AGE_HOURS = 72;

/** A hanging call keeps a consumer, and delays the discovery of a crash, for this long. */
const MAX_TIMEOUT_SECONDS = 120;

/** Nine attempts in a little under a day. */
const RETRY_MINUTES = [1, 5, 30, 60, 120, 240, 480, 480];

const VARIABLE_NAME = /^[A-Z_][A-Z0-9_]{0,63}$/;
const OWN_HEADER =
  /^(content-(type|length)|host|idempotency-key|webhook-(id|timestamp|signature))$/i;

interface DestinationOptions {
  /** The name of the variable or secret that holds the URL. */
  url: string;
  /** The name of the Standard Webhooks signing secret. Required, unless `unsigned`. */
  secret?: string;
  /** For a receiver that checks no signature, such as a Slack webhook. */
  unsigned?: boolean;
  /** More headers, each with the name of the secret that holds its whole value. */
  headers?: Readonly<Record<string, string>>;
  /** Default 10. */
  timeoutSeconds?: number;
  /** The pauses between attempts. Default: 1, 5 and 30 minutes, then hours, about a day in all. */
  retryMinutes?: readonly number[];
  /** `stop` leaves a call that may have arrived to an operator. Default `retry`. */
  ifUnknown?: "retry" | "stop";
  /** Calls in flight at once, from 1 to 50. Each five take a queue consumer. Default 5. */
  concurrency?: number;
  /** The most calls to start in a second, evenly spaced. It may be a fraction. Default: no limit. */
  callsPerSecond?: number;
  /** A delivery that still fails this long after its first attempt is dead. Default 72. */
  maxAgeHours?: number;
  /** A `replySource` that gets each 2xx reply as a request. */
  replies?: Source;
}

export interface Destination<Body = unknown> {
  kind: "destination";
  url: string;
  /** Null if unsigned. */
  secret: string | null;
  headers: Readonly<Record<string, string>>;
  /** The names of all the variables and secrets that a call needs. */
  variables: readonly string[];
  timeoutMs: number;
  retryDelaysMs: readonly number[];
  ifUnknown: "retry" | "stop";
  concurrency: number;
  callsPerSecond: number;
  maxAgeMs: number;
  replies: Source | null;
  /** Owes the destination a call with no body. */
  send(body: undefined, options: SendOptions & { method: Method }): Action;
  /** Owes the destination a call, by default a POST of JSON. Only for an event, or inside `once`. */
  send(body: Body, options?: SendOptions): Action;
}

/**
 * Describes an outside HTTP endpoint.
 *
 * @example
 * const accounting = destination<Entry>({ url: "ACCOUNTING_URL", secret: "ACCOUNTING_SECRET" });
 */
export function destination<Body = unknown>(options: DestinationOptions): Destination<Body> {
  const {
    url,
    secret = null,
    unsigned = false,
    headers = {},
    timeoutSeconds = 10,
    retryMinutes = RETRY_MINUTES,
    ifUnknown = "retry",
    concurrency = CALLS_PER_CONSUMER,
    callsPerSecond = Number.POSITIVE_INFINITY,
    maxAgeHours = defaultMaxAgeHours(retryMinutes),
    replies = null,
  } = options;
  const variables = [url, ...(secret === null ? [] : [secret]), ...Object.values(headers)];
  // The message must not quote the value, which may be a secret pasted in by mistake.
  demand(
    variables.every((name) => typeof name === "string" && VARIABLE_NAME.test(name)),
    '`url`, `secret` and `headers` take upper-case names, such as "ACCOUNTING_URL", not values.',
  );
  demand(
    unsigned === (secret === null),
    "A destination needs either `secret` or `unsigned: true`.",
  );
  for (const name of Object.keys(headers)) {
    demand(/^[\w-]+$/.test(name), `"${name}" is not a header name.`);
    demand(!OWN_HEADER.test(name), `Sluice sets the header "${name}" itself.`);
  }
  demand(
    timeoutSeconds > 0 && timeoutSeconds <= MAX_TIMEOUT_SECONDS,
    `\`timeoutSeconds\` must be above 0 and at most ${MAX_TIMEOUT_SECONDS}.`,
  );
  demand(
    retryMinutes.every((minutes) => Number.isFinite(minutes) && minutes > 0),
    "Each of `retryMinutes` must be a number above 0.",
  );
  demand(["retry", "stop"].includes(ifUnknown), '`ifUnknown` must be "retry" or "stop".');
  demand(
    Number.isInteger(concurrency) && concurrency >= 1 && concurrency <= MAX_CONCURRENCY,
    `\`concurrency\` must be a whole number from 1 to ${MAX_CONCURRENCY}.`,
  );
  for (const [option, value] of Object.entries({ callsPerSecond, maxAgeHours })) {
    demand(typeof value === "number" && value > 0, `\`${option}\` must be a number above 0.`);
  }
  // An import cycle gives undefined, and the replies would be thrown away without a word.
  demand(
    !("replies" in options) || replies?.takesReplies,
    "`replies` must be made with replySource(), ahead of the destination.",
  );
  const made: Destination<Body> = {
    kind: "destination",
    url,
    secret,
    headers,
    variables: [...new Set(variables)],
    timeoutMs: Math.ceil(timeoutSeconds * SECOND_MS),
    retryDelaysMs: retryMinutes.map((minutes) => minutes * MINUTE_MS),
    ifUnknown,
    concurrency,
    callsPerSecond,
    maxAgeMs: maxAgeHours * HOUR_MS,
    replies,
    send: (body: unknown, sendOptions: SendOptions = {}) => sendAction(made, body, sendOptions),
  };
  return made;
}

/** The default never cuts a long retry schedule short. */
function defaultMaxAgeHours(retryMinutes: readonly number[]): number {
  const scheduleMs = retryMinutes.reduce((sum, minutes) => sum + minutes * MINUTE_MS, 0);
  return Math.max(MAX_AGE_HOURS, (2 * scheduleMs) / HOUR_MS);
}
