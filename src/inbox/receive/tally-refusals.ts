import { messageOf, type Result } from "../../base/errors.ts";
import { MINUTE_MS } from "../../base/time.ts";
import type { Config } from "../../define/config.ts";
import type { Context } from "../../engine/context.ts";
import { refusalCounter, UNKNOWN_SOURCE } from "../../formats/totals.ts";
import { addToCounters } from "../../platform/counters.ts";

/** An isolate writes its refusals at most this often, however many strangers call. */
const SAVE_INTERVAL_MS = MINUTE_MS;

interface Tally {
  /** By source and counter. The configuration and the refusal codes bound both. */
  unsaved: Map<string, Record<string, number>>;
  savedAt: number;
}

// Counts wait in memory and die with the isolate, so the stored ones are a lower bound.
const tallies = new WeakMap<Config, Tally>();

/** Takes every answer to a sender, so that accepted traffic saves the tail of a burst too. */
export function tallyRefusals(context: Context, source: string, answer: Result<unknown>): void {
  const tally: Tally = tallies.get(context.config) ?? { unsaved: new Map(), savedAt: -Infinity };
  tallies.set(context.config, tally);
  if (!answer.ok) {
    const name = context.config.sources.has(source) ? source : UNKNOWN_SOURCE;
    const counts = tally.unsaved.get(name) ?? {};
    const counter = refusalCounter(answer.code);
    tally.unsaved.set(name, { ...counts, [counter]: (counts[counter] ?? 0) + 1 });
  }
  const isDue = tally.unsaved.size > 0 && context.now() - tally.savedAt >= SAVE_INTERVAL_MS;
  if (isDue) context.defer(saveRefusals(context));
}

/** Never throws. A failed write is not repeated, as it may have committed; it goes to the log. */
export async function saveRefusals(context: Context): Promise<void> {
  const tally = tallies.get(context.config);
  if (!tally || tally.unsaved.size === 0) return;
  const unsaved = [...tally.unsaved];
  tallies.set(context.config, { unsaved: new Map(), savedAt: context.now() });
  try {
    await context.db.batch(
      unsaved.map(([name, counts]) => addToCounters({ kind: "source", name }, counts)),
    );
  } catch (error) {
    const refusals = Object.fromEntries(unsaved);
    context.log({ event: "refusals_unsaved", refusals, reason: messageOf(error) });
  }
}
