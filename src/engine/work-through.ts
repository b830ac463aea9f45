import type { Rejection } from "../formats/outcomes.ts";
import { stampOf } from "../formats/stamp.ts";
import type { Budget } from "../platform/budget.ts";
import { dispatch } from "../platform/dispatch.ts";
import { classify } from "../platform/failures.ts";
import { blame, type RefusedCommit } from "./blame.ts";
import type { Context } from "./context.ts";
import type { Decided } from "./decide.ts";
import type { Pace } from "./pace.ts";
import { countUpToCascade } from "./rules/cascade.ts";
import type { KnownRules } from "./rules/constraints.ts";
import type { Entry } from "./rules/decision.ts";
import { rejected } from "./rules/evaluate.ts";
import type { Committed } from "./sql/commit.ts";

/** Races lost in a row before a turn gives way. Each one means that another consumer committed. */
export const MAX_LOST_RACES = 8;

/** Searches for culprits between commits, before halving takes over. Each may find only one. */
const MAX_SEARCHES = 6;

export interface Chunk {
  entries: readonly Entry[];
  /** Decides the entries as they then stand. `presumesNew` allows it to skip the read. */
  decide(known: KnownRules, presumesNew: boolean): Promise<Decided>;
  /** Commits them, and moves the work on. */
  commit(decided: Decided, known: KnownRules): Promise<Committed>;
}

/** Items that are committed in order, a chunk at a time. */
export interface Work {
  pace: Pace;
  /** Whether the first chunk may be presumed new. That saves a call if right, and costs one if wrong. */
  mayGuessFirst: boolean;
  isDone(): boolean;
  /** The next chunk. Until it is committed, asking again starts from the same item. */
  take(maxItems: number): Promise<Chunk>;
  /** Catches up with whoever won a race. */
  refresh(): Promise<void>;
}

/** Returns whether the work is done. Throws on a failure that may pass. */
export async function workThrough(context: Context, work: Work, budget: Budget): Promise<boolean> {
  const { chunkItems, pauseMs } = context.config.processing;
  const { pace } = work;
  const known: KnownRules = new Map();
  let mayGuess = work.mayGuessFirst;
  let narrowedTo = Number.POSITIVE_INFINITY;
  let lostRaces = 0;
  let searches = 0;
  /** A chunk to try again as it is, with the items that were blamed now rejected. */
  let again: Chunk | undefined;
  /** By place, since a smaller chunk, like a rebuild's decision, has its own copies of the entries. */
  const culprits = new Map<string, Rejection>();

  while (!work.isDone()) {
    if (budget.isSpent() || lostRaces === MAX_LOST_RACES) return false;
    const maxItems = Math.min(chunkItems, pace.maxItems, narrowedTo, budget.stepsLeft);
    const chunk: Chunk = again ?? (await work.take(maxItems));
    again = undefined;
    rejectCulprits(chunk.entries, culprits);
    const size = chunk.entries.length;

    let decided: Decided | undefined;
    try {
      decided = await chunk.decide(known, mayGuess && pace.wereNew);
      const sharing = countUpToCascade(chunk.entries, decided.decisions);
      if (sharing < size) {
        narrowedTo = sharing;
        continue;
      }
      const { pointers, durationMs } = await chunk.commit(decided, known);
      // Not awaited: the lease is running, and the sweep makes up for a send that fails.
      context.defer(dispatch(context, pointers));
      pace.committed(size, durationMs);
      pace.wereNew = decided.newRows !== undefined;
    } catch (error) {
      const failure = classify(error);
      if (failure === "too_much_work" && size > 1) {
        // No item is at fault. Each try is costly for D1, so the chunk shrinks fast.
        pace.maxItems = Math.ceil(size / 4);
      } else if (failure === "transient" || failure === "too_much_work") {
        throw error;
      } else if (decided?.newRows === "presumed") {
        pace.wereNew = false;
        again = chunk;
      } else if (failure === "lost_race") {
        lostRaces += 1;
        culprits.clear();
        await work.refresh();
      } else if (
        (size === 1 || searches++ < MAX_SEARCHES) &&
        (await findCulprits(
          context,
          { error, entries: chunk.entries, decisions: decided?.decisions ?? [] },
          known,
          culprits,
        ))
      ) {
        again = chunk;
      } else if (size > 1) {
        // The last resort. Halving finds the item at fault, and commits the rest in order.
        narrowedTo = Math.ceil(size / 2);
      } else {
        throw error;
      }
      mayGuess = false;
      continue;
    }
    budget.spend(size);
    // A chunk that was cut short is near a cascade or a culprit, where a guess would fail.
    mayGuess = size < narrowedTo;
    searches = 0;
    narrowedTo *= 2;
    lostRaces = 0;
    if (pauseMs > 0) await context.sleep(pauseMs);
  }
  return true;
}

/** Adds to `culprits`. Returns whether it found an item that was not rejected already. */
async function findCulprits(
  { db }: Context,
  refusal: RefusedCommit,
  known: KnownRules,
  culprits: Map<string, Rejection>,
): Promise<boolean> {
  if (refusal.entries.every(({ evaluation }) => evaluation.rejection)) return false;
  const blamed = await blame(db, refusal, known);
  for (const [entry, reason] of blamed) culprits.set(stampOf("", entry), reason);
  return blamed.size > 0;
}

function rejectCulprits(entries: readonly Entry[], culprits: ReadonlyMap<string, Rejection>): void {
  if (culprits.size === 0) return;
  for (const entry of entries) {
    const reason = culprits.get(stampOf("", entry));
    if (reason) entry.evaluation = rejected(entry.evaluation.event, reason);
  }
}
