import { demand } from "../base/errors.ts";
import { stringifyJson } from "../base/json.ts";
import { MAX_IDENTIFIER_CHARS } from "../base/limits.ts";
import { MINUTE_MS, SECOND_MS } from "../base/time.ts";
import { ItemError } from "../formats/outcomes.ts";
import type { Action } from "./actions.ts";

/** An invocation may wait on six connections. A seventh would queue, with its timeout running. */
export const MAX_OPEN_CALLS = 6;

/** One connection is kept for the other destinations. */
const MAX_CONCURRENCY = MAX_OPEN_CALLS - 1;

/** A body shares one bound value of D1 with the others of its transaction. */
const MAX_SEND_BYTES = 256 * 1024;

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
  /** Calls in flight at once, from 1 to 5. Default 5. */
  concurrency?: number;
}

export interface SendOptions {
  /** Tells a second send to one destination from the first. It joins the key: never change it. */
  name?: string;
  /** Whether to call even if a newer event has overtaken this one. Default `keep`. */
  ifStale?: "keep" | "drop";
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
  /** Owes the destination a POST of this body as JSON. Only for an event, or inside `once`. */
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
    concurrency = MAX_CONCURRENCY,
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
    send: (body, sendOptions = {}) => sendAction(made, body, sendOptions),
  };
  return made;
}

function sendAction(destination: Destination, body: unknown, options: SendOptions): Action {
  const { name = null, ifStale = "keep" } = options;
  if (name !== null && (typeof name !== "string" || !name || name.length > MAX_IDENTIFIER_CHARS)) {
    const rule = `The name of a send must be text of 1 to ${MAX_IDENTIFIER_CHARS} characters.`;
    throw new ItemError("invalid_action", rule);
  }
  if (ifStale !== "keep" && ifStale !== "drop") {
    throw new ItemError("invalid_action", "The ifStale of a send must be keep or drop.");
  }
  return { kind: "send", destination, body: serialise(body), name, ifStale };
}

function serialise(body: unknown): string {
  let text: string | undefined;
  try {
    text = stringifyJson(body);
  } catch {
    // It holds a cycle, and is rejected below like anything else that JSON cannot express.
  }
  if (text === undefined || body instanceof Promise) {
    throw new ItemError("invalid_action", "The body of a send must be a JSON value.");
  }
  if (new TextEncoder().encode(text).length > MAX_SEND_BYTES) {
    throw new ItemError("too_large", `The body of a send may be ${MAX_SEND_BYTES} bytes at most.`);
  }
  return text;
}
