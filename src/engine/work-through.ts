import type { Budget } from "../platform/budget.ts";
import { classify } from "../platform/database.ts";
import type { Context } from "./context.ts";
import { explainRefusal } from "./explain-refusal.ts";
import { countUpToCascade } from "./rules/cascade.ts";
import { rejected } from "./rules/evaluate.ts";
import type { Entry } from "./rules/plan.ts";

/** Races lost in a row before a turn gives way. Each one means that another consumer committed. */
export const MAX_LOST_RACES = 8;

export interface Chunk {
  entries: readonly Entry[];
  /** Decides the entries as they then stand, commits them, and moves the work on. */
  commit(): Promise<void>;
}

/** Items that are committed in order, a chunk at a time. */
export interface Work {
  isDone(): boolean;
  /** The next chunk. Until it is committed, asking again starts from the same item. */
  take(maxItems: number): Promise<Chunk>;
  /** Catches up with whoever won a race. */
  refresh(): Promise<void>;
}

/** Returns whether the work is done. Throws on a failure that may pass. */
export async function workThrough(context: Context, work: Work, budget: Budget): Promise<boolean> {
  const { chunkItems, pauseMs } = context.config.processing;
  let ceiling = chunkItems;
  let maxItems = chunkItems;
  let lostRaces = 0;
  let refusal: unknown;

  while (!work.isDone()) {
    if (budget.isSpent() || lostRaces === MAX_LOST_RACES) return false;
    const chunk = await work.take(maxItems);
    const size = chunk.entries.length;
    const sharing = countUpToCascade(chunk.entries);
    if (sharing < size) {
      maxItems = sharing;
      continue;
    }
    const blamed = refusal;
    refusal = undefined;
    if (blamed) await blame(context, chunk, blamed);
    try {
      await chunk.commit();
    } catch (error) {
      const failure = classify(error);
      if (failure === "lost_race") {
        lostRaces += 1;
        await work.refresh();
        continue;
      }
      if (failure === "too_much_work" && size > 1) {
        // No item is at fault. Each try is costly for D1, so the chunk shrinks fast and stays small.
        maxItems = ceiling = Math.ceil(size / 4);
        continue;
      }
      const isItemsFault = failure === "constraint" || failure === "too_large";
      if (!isItemsFault || blamed || size === 0) throw error;
      // D1 does not say which row broke the batch. Halving finds it, and commits the rest in order.
      maxItems = Math.ceil(size / 2);
      if (size === 1) refusal = error;
      continue;
    }
    budget.spend(size);
    lostRaces = 0;
    if (!blamed) maxItems = Math.min(maxItems * 2, ceiling);
    if (pauseMs > 0) await context.sleep(pauseMs);
  }
  return true;
}

/** Rejects the one item of a chunk that D1 refused. */
async function blame({ db }: Context, { entries }: Chunk, error: unknown): Promise<void> {
  for (const entry of entries) {
    entry.evaluation = rejected(entry.evaluation.event, await explainRefusal(db, entry, error));
  }
}
