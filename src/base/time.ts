export const SECOND_MS = 1000;
export const MINUTE_MS = 60 * SECOND_MS;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;

/** Sluice's tables hold epoch milliseconds; its API speaks RFC 3339. */
export function isoTime(epochMs: number): string;
export function isoTime(epochMs: number | null): string | null;
export function isoTime(epochMs: number | null): string | null {
  return epochMs === null ? null : new Date(epochMs).toISOString();
}

/** The start of the minute, or other period, that `epochMs` is in. */
export function startOf(periodMs: number, epochMs: number): number {
  return epochMs - (epochMs % periodMs);
}

/** A time within a sentence, which a person reads: `2026-03-01 10:00:00 UTC`. */
export function timeInWords(epochMs: number): string {
  return `${isoTime(epochMs).slice(0, 19).replace("T", " ")} UTC`;
}
