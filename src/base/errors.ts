import { MAX_MESSAGE_CHARS } from "./limits.ts";

/** Why a call was turned down, with its HTTP status and title. The codes are API. */
export const REFUSALS = {
  unknown_source: [404, "Unknown source"],
  unauthorized: [401, "Not authenticated"],
  forbidden: [403, "Not allowed"],
  not_configured: [503, "A secret or binding is not set"],
  too_large: [413, "Body too large"],
  too_many_items: [413, "Too many items"],
  too_deep: [400, "Nested too deeply"],
  invalid_json: [400, "Not valid JSON"],
  invalid_body: [400, "Body cannot be read"],
  unsupported_media_type: [415, "Unsupported media type"],
  idempotency_key_reused: [422, "Idempotency-Key reused"],
  split_snapshot: [422, "A snapshot must come whole"],
  invalid_request: [400, "Invalid request"],
  not_found: [404, "Not found"],
  method_not_allowed: [405, "Method not allowed"],
  conflict: [409, "Conflicts with the current state"],
  payload_pruned: [410, "Payload pruned"],
  unavailable: [503, "Temporarily unavailable"],
} as const;

export type RefusalCode = keyof typeof REFUSALS;

export interface Refusal {
  ok: false;
  code: RefusalCode;
  /** The cause and, where there is one, the remedy. */
  detail: string;
  /** What is wrong with each field of the input, in words that a form can show beside it. */
  faults?: Record<string, string>;
  /** Further members of its problem document. */
  members?: object;
}

export type Result<Value> = { ok: true; value: Value } | Refusal;

export function ok<Value>(value: Value): Result<Value> {
  return { ok: true, value };
}

export function refuse(code: RefusalCode, detail: string): Refusal {
  return { ok: false, code, detail };
}

/** Refuses one field. `fault` names no field, since a form has its own labels. `detail` is the API's. */
export function refuseField(
  code: RefusalCode,
  field: string,
  fault: string,
  detail = `${field}: ${fault}`,
): Refusal {
  return { ...refuse(code, detail), faults: { [field]: fault } };
}

/** A mistake in the user's code, thrown at start-up so that the deploy fails. */
export class ConfigError extends Error {
  override name = "ConfigError";
}

export function demand(condition: unknown, remedy: string): void {
  if (!condition) throw new ConfigError(remedy);
}

/** The innermost cause, cut short. Wrappers are skipped: Drizzle's quote every bound value. */
export function messageOf(error: unknown, maxChars = MAX_MESSAGE_CHARS): string {
  let innermost = error;
  while (innermost instanceof Error && innermost.cause instanceof Error) {
    innermost = innermost.cause;
  }
  return shorten(innermost instanceof Error ? innermost.message : String(innermost), maxChars);
}

export function shorten(text: string, maxChars = MAX_MESSAGE_CHARS): string {
  if (text.length <= maxChars) return text;
  return `${text.slice(0, maxChars - 1).toWellFormed()}…`;
}
