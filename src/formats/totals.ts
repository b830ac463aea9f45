import { OUTCOMES, type Outcome } from "./outcomes.ts";

/** Counters by name: since the start, or over a period. One that never rose is left out. */
export type Totals = Readonly<Record<string, number>>;

const REFUSED = "refused:";

/** Where refusals of a source that does not exist are counted. No source can have this name. */
export const UNKNOWN_SOURCE = "_unknown";

export function refusalCounter(code: string): string {
  return REFUSED + code;
}

export function refusalsIn(totals: Totals): Record<string, number> {
  const refused = Object.entries(totals).filter(([counter]) => counter.startsWith(REFUSED));
  return Object.fromEntries(refused.map(([counter, n]) => [counter.slice(REFUSED.length), n]));
}

/**
 * Items by the outcome with which they first ended. The counter `waiting` is of runs that ended no
 * item, so it is left out, and the caller gives the items that wait now.
 */
export function itemsIn(totals: Totals, waiting = 0): Record<Outcome, number> {
  const counts = OUTCOMES.map((outcome) => [outcome, totals[outcome] ?? 0]);
  return { ...Object.fromEntries(counts), waiting };
}

/** Rises whenever an item runs or an attempt ends. */
export function workIn(totals: Totals): number {
  const { waiting = 0, reruns = 0, attempts = 0 } = totals;
  return sum(itemsIn(totals)) + waiting + reruns + attempts;
}

export function sum(totals: Totals): number {
  return Object.values(totals).reduce((total, amount) => total + amount, 0);
}

/** Adds up objects whose members are all numbers. */
export function addUp<Counts extends Record<keyof Counts, number>>(all: readonly Counts[]): Counts {
  const sums: Record<string, number> = {};
  for (const [name, count] of all.flatMap((counts) => Object.entries<number>(counts))) {
    sums[name] = (sums[name] ?? 0) + count;
  }
  return sums as Counts;
}

/** What was counted between two moments. */
export function growth(earlier: Totals, later: Totals): Totals {
  return Object.fromEntries(
    Object.entries(later).map(([counter, value]) => [counter, value - (earlier[counter] ?? 0)]),
  );
}

export interface Fraction {
  part: number;
  whole: number;
}

export function retriesIn({ retries = 0, attempts = 0 }: Totals): Fraction {
  return { part: retries, whole: attempts };
}

export function duplicatesIn(totals: Totals): Fraction {
  return { part: totals.duplicate ?? 0, whole: sum(itemsIn(totals)) };
}

export function rejectionsIn(totals: Totals): Fraction {
  return { part: totals.rejected ?? 0, whole: sum(itemsIn(totals)) };
}

export function failedCallsIn({ delivered = 0, attempts = 0 }: Totals): Fraction {
  return { part: attempts - delivered, whole: attempts };
}

export function share({ part, whole }: Fraction): number {
  return whole === 0 ? 0 : part / whole;
}
