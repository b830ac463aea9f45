// What an error from D1 means.
import { messageOf } from "../base/errors.ts";

/** What SQLite or `failIf` said of a failed call, without D1's wrapping. */
export function reasonOf(error: unknown): string {
  const message = messageOf(error, Number.POSITIVE_INFINITY);
  const [, given] = /sluice_reason=(.*?);/.exec(message) ?? [];
  return given ? decodeURIComponent(given) : message.replace(/^D1_ERROR: |: SQLITE_\w+.*$/gs, "");
}

type Failure = "lost_race" | "constraint" | "too_large" | "too_much_work" | "transient";

/** Sluice's own refusal of a call that would hold D1's one thread for too long. */
export const TOO_MANY_STATEMENTS = "The transaction has too many statements.";

/** The same for a read. */
export const TOO_MANY_ROWS =
  "The scopes that these items replace have too many rows to read at once.";

/** What is said of a call that does too much at once. The remedy is a smaller call. */
const TOO_MUCH_WORK = [
  new RegExp(TOO_MANY_STATEMENTS),
  new RegExp(TOO_MANY_ROWS),
  /exceeded its (?:CPU time|memory) limit/,
  /storage operation exceeded timeout/,
  /limited to 32MiB/,
  // An answer that is too large to serialise.
  /Invalid (?:string|array(?: buffer)?) length/,
];

/** What a failed call means. Only the listed errors are permanent; any other may pass. */
export function classify(error: unknown): Failure {
  const message = messageOf(error);
  if (/sluice_lost_race|constraint failed: sluice_(events|business_keys)/.test(message))
    return "lost_race";
  if (/SQLITE_CONSTRAINT|SQLITE_MISMATCH|constraint failed|sluice_reason=/.test(message))
    return "constraint";
  // Sluice's own JSON is sound, so this is a user's index or generated column refusing a value.
  if (/malformed JSON/.test(message)) return "constraint";
  // A delete that cascades through a longer chain of rows than D1 allows.
  if (/too many levels of trigger recursion/.test(message)) return "constraint";
  if (/SQLITE_TOOBIG/.test(message)) return "too_large";
  return TOO_MUCH_WORK.some((pattern) => pattern.test(message)) ? "too_much_work" : "transient";
}

/** What D1 says when it is busy, restarting or out of reach, whatever the call was. */
const OUTAGE =
  /overloaded|Network connection lost|\breset\b|internal error|transient issue|disconnected/i;

/** Whether a failure says nothing about the statements that met it. */
export function isOutage(error: unknown): boolean {
  return classify(error) === "transient" && OUTAGE.test(messageOf(error));
}

/** Whether D1 turned the call away without running it. */
export function isOverloaded(error: unknown): boolean {
  return /overloaded/i.test(messageOf(error));
}
