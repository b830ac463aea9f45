import { messageOf } from "../base/errors.ts";
import { MINUTE_MS } from "../base/time.ts";
import { refusalCounter } from "../formats/totals.ts";
import { addToCounters } from "./counters.ts";
import type { Invocation } from "./invocation.ts";

/** An isolate writes its refusals at most this often, however many strangers call. */
const SAVE_INTERVAL_MS = MINUTE_MS;

/** Counts refused requests in memory. They die with the isolate, so the totals are a lower bound. */
export class RefusalTally {
  /** By source and counter. The configuration and the refusal codes bound both. */
  #unsaved = new Map<string, { counts: Record<string, number>; lastAt: number }>();
  #savedAt = Number.NEGATIVE_INFINITY;

  count(source: string, code: string, now: number): void {
    const { counts = {} } = this.#unsaved.get(source) ?? {};
    const counter = refusalCounter(code);
    counts[counter] = (counts[counter] ?? 0) + 1;
    this.#unsaved.set(source, { counts, lastAt: now });
  }

  /** Call it after accepted requests too, so that they save the last refusals of a burst. */
  saveIfDue(context: Invocation): void {
    const isDue = this.#unsaved.size > 0 && context.now() - this.#savedAt >= SAVE_INTERVAL_MS;
    if (isDue) context.defer(this.save(context));
  }

  /** Never throws. A failed write is not repeated, as it may have committed; it goes to the log. */
  async save(context: Invocation): Promise<void> {
    const unsaved = [...this.#unsaved];
    if (unsaved.length === 0) return;
    this.#unsaved.clear();
    this.#savedAt = context.now();
    try {
      await context.db.batch(
        unsaved.map(([name, { counts, lastAt }]) =>
          addToCounters({ kind: "source", name }, counts, lastAt),
        ),
      );
    } catch (error) {
      const refusals = Object.fromEntries(unsaved.map(([name, { counts }]) => [name, counts]));
      context.log({ event: "refusals_unsaved", refusals, reason: messageOf(error) });
    }
  }
}
