import { MAX_IDENTIFIER_CHARS } from "../base/limits.ts";
import { type CallContent, ROW_ORDER_KEY_PREFIX } from "../formats/delivery.ts";
import { ItemError } from "../formats/outcomes.ts";
import type { Action } from "./actions.ts";
import { type CallOptions, callContent, encodeMemo, type Scalar, textOf } from "./call-content.ts";
import type { Destination } from "./destination.ts";

export interface SendOptions extends CallOptions {
  /** Tells a second send to one destination from the first. It joins the key: never change it. */
  name?: string;
  /** Calls with one order key go one at a time, in the order in which they were committed. */
  orderKey?: Scalar;
  /** Whether to call even if a newer event has overtaken this one. Default `keep`. */
  ifStale?: "keep" | "drop";
  /** For `drop`: the one write that decides if the call is stale. Default: all of the item's. */
  about?: Action;
  /** JSON that is never sent. The handler of the reply gets it as `call.memo`. */
  memo?: unknown;
}

export interface SendAction extends CallContent {
  kind: "send";
  destination: Destination;
  /** Tells two sends to one destination apart. */
  name: string | null;
  orderKey: string | null;
  ifStale: "keep" | "drop";
  about: Action | null;
  /** JSON. */
  memo: string | null;
}

export function sendAction(
  destination: Destination,
  body: unknown,
  options: SendOptions,
): SendAction {
  const { name = null, ifStale = "keep", about = null } = options;
  if (name !== null && (typeof name !== "string" || !name || name.length > MAX_IDENTIFIER_CHARS)) {
    const rule = `The name of a send must be text of 1 to ${MAX_IDENTIFIER_CHARS} characters.`;
    throw new ItemError("invalid_action", rule);
  }
  if (ifStale !== "keep" && ifStale !== "drop") {
    throw new ItemError("invalid_action", "The ifStale of a send must be keep or drop.");
  }
  if (about !== null && ifStale !== "drop") {
    throw new ItemError("invalid_action", 'The about of a send needs ifStale: "drop".');
  }
  const memo = options.memo === undefined ? null : encodeMemo(options.memo);
  if (memo !== null && !destination.replies) {
    throw new ItemError("invalid_action", "The memo of a send needs a destination with `replies`.");
  }
  const orderKey = options.orderKey === undefined ? null : orderKeyOf(options.orderKey);
  const content = callContent(body, options);
  return { kind: "send", destination, name, orderKey, ifStale, about, memo, ...content };
}

function orderKeyOf(value: unknown): string {
  const text = textOf(value);
  if (text?.startsWith(ROW_ORDER_KEY_PREFIX)) {
    throw new ItemError("invalid_action", `An orderKey cannot start with ${ROW_ORDER_KEY_PREFIX}`);
  }
  // A blank key would put unrelated calls into one line.
  if (text && text.length <= MAX_IDENTIFIER_CHARS) return text;
  const rule = `a number, or text of 1 to ${MAX_IDENTIFIER_CHARS} characters`;
  throw new ItemError("invalid_action", `The orderKey of a send must be ${rule}.`);
}

/** A send's part in the fingerprint of a `once`. Those are stored, so a plain send's never changes. */
export function effectOfSend({ kind, name, body, method, path, format }: SendAction): unknown[] {
  const isPlain = method === "POST" && path === null && format === "json";
  return isPlain ? [kind, name, body] : [kind, name, body, method, path, format];
}
