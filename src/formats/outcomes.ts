import { shorten } from "../base/errors.ts";

export const OUTCOMES = [
  "applied",
  "unchanged",
  "stale",
  "duplicate",
  "ignored",
  "rejected",
  "waiting",
] as const;

/** What became of an item. Each has exactly one. */
export type Outcome = (typeof OUTCOMES)[number];

/** Items by outcome. One that no item has is left out. */
export type Counts = Partial<Record<Outcome, number>>;

export const REJECTION_CODES = [
  "invalid_json",
  "invalid",
  "missing_event_id",
  "unknown_schema_version",
  "handler_error",
  "invalid_action",
  "future_version",
  "version_mismatch",
  "conflict",
  "constraint",
  "too_large",
  "wait_expired",
  "parent_deleted",
  "erased",
  "edit_without_effect",
] as const;

export type RejectionCode = (typeof REJECTION_CODES)[number];

export interface Rejection {
  code: RejectionCode;
  /** RFC 6901 pointer into the item, where one field is at fault. */
  pointer: string | null;
  /** May quote the payload, so it goes to receipts and never to a log. */
  message: string;
}

export function rejection(
  code: RejectionCode,
  message: string,
  pointer: string | null = null,
): Rejection {
  return { code, pointer: pointer && shorten(pointer), message: shorten(message) };
}

/** Thrown beneath a handler, where no value can be returned, to reject the item at hand. */
export class ItemError extends Error {
  readonly code: RejectionCode;

  constructor(code: RejectionCode, message: string) {
    super(message);
    this.code = code;
  }
}

/** What dead letters group by: a rejection without the positions and values that vary. */
export function causeOf({ code, pointer, message }: Rejection): string {
  const place = pointer ? ` at ${pointer.replace(/\/\d+(?=\/|$)/g, "/*")}` : "";
  const quotesValues = code !== "constraint" && code !== "unknown_schema_version";
  const text = quotesValues
    ? message.replace(/"[^"]*"|[\w-]*\d[\w.:+-]*/g, "…")
    : message.replace(/ is .*(?=, and .* has no such row\.$)/s, " is …");
  return `${code}${place}: ${text}`;
}

/** The code that starts the cause of a rejected item. The rest may quote a payload. */
export function codeOfCause(cause: string): string {
  return cause.replace(/[ :].*/s, "");
}
