import { MAX_MESSAGE_CHARS } from "./limits.ts";

/** Why a call was turned down. These are the `code` of a problem document, so they are API. */
export type RefusalCode =
  | "unknown_source"
  | "unauthorized"
  | "forbidden"
  | "not_configured"
  | "too_large"
  | "too_many_items"
  | "too_deep"
  | "invalid_json"
  | "invalid_body"
  | "unsupported_media_type"
  | "idempotency_key_reused"
  | "invalid_request"
  | "not_found"
  | "method_not_allowed"
  | "conflict"
  | "payload_pruned"
  | "unavailable";

export interface Refusal {
  ok: false;
  code: RefusalCode;
  /** The cause and, where there is one, the remedy. */
  detail: string;
}

export type Result<Value> = { ok: true; value: Value } | Refusal;

export function ok<Value>(value: Value): Result<Value> {
  return { ok: true, value };
}

export function refuse(code: RefusalCode, detail: string): Refusal {
  return { ok: false, code, detail };
}

/** A mistake in the user's code, thrown at start-up so that the deploy fails. */
export class ConfigError extends Error {
  override name = "ConfigError";
}

export function demand(condition: unknown, remedy: string): void {
  if (!condition) throw new ConfigError(remedy);
}

/** The innermost cause, cut short. Wrappers are skipped: Drizzle's quote every bound value. */
export function messageOf(error: unknown): string {
  let innermost = error;
  while (innermost instanceof Error && innermost.cause instanceof Error) {
    innermost = innermost.cause;
  }
  return shorten(innermost instanceof Error ? innermost.message : String(innermost));
}

export function shorten(text: string): string {
  if (text.length <= MAX_MESSAGE_CHARS) return text;
  return `${text.slice(0, MAX_MESSAGE_CHARS - 1).toWellFormed()}…`;
}
