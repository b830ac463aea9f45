import { MINUTE_MS } from "../base/time.ts";
import type { Context } from "../engine/context.ts";
import type { Position, Progress } from "../formats/replay.ts";
import type { Budget } from "../platform/budget.ts";
import { MAX_HELD_BYTES } from "../platform/budget.ts";
import type { Statement } from "../platform/database.ts";
import { firstWithin } from "./open-requests.ts";
import { saveProgress } from "./replays.ts";
import { type Reach, selectVisits, type Visit } from "./scope.ts";
import { after, type ReplayState } from "./state.ts";

/** How long a replay may go without a commit before the sweep sends it a new message. */
export const REPLAY_LEASE_MS = MINUTE_MS;

/** What one step looks at. A retry queues no more at a time, so live requests wait little. */
const STEP_LIMITS = { requests: 300, items: 5000 };

/** A replay in a consumer's hands. `replay.progress` follows each commit. */
export interface ReplayTurn {
  replay: ReplayState;
  reach: Reach;
  budget: Budget;
}

/** How a step ended: with more to do at once, in a new turn, after a wait, or not at all. */
export type StepEnd = "more" | "yield" | "wait" | "finished";

/** The next requests that the replay has something to do for, and the position after them. */
export async function nextVisits(
  { db }: Context,
  reach: Reach,
  start: Position,
): Promise<{ visits: Visit[]; next: Position | null }> {
  const page = await db.all(selectVisits(reach, start, STEP_LIMITS));
  const seen = firstWithin(page, MAX_HELD_BYTES, ({ items, isPruned, sizeBytes }) =>
    items === null || isPruned ? 0 : sizeBytes,
  );
  const last = seen.at(-1);
  return { visits: seen.filter(({ items }) => items !== null), next: last ? after(last) : null };
}

/** Saves progress and renews the lease. Put `guardReplay` first in its transaction. */
export function advance(context: Context, { replay }: ReplayTurn, progress: Progress): Statement {
  return saveProgress(replay, progress, context.now() + REPLAY_LEASE_MS);
}
