import { after, type Position, type Progress, type ReplayState } from "../core/replay-state.ts";
import { MINUTE_MS } from "../core/time.ts";
import type { Statement } from "../store/database.ts";
import { type Reach, selectVisits, type Visit } from "../store/replay-scope.ts";
import { saveProgress } from "../store/replays.ts";
import type { Context } from "./context.ts";
import { firstWithin } from "./open-requests.ts";
import type { Budget } from "./work-through.ts";

/** How long a replay may go without a commit before the sweep sends it a new message. */
export const REPLAY_LEASE_MS = MINUTE_MS;

/** Requests that one step looks at. A retry queues no more at a time, so live ones wait little. */
const STEP_REQUESTS = 100;

/** A replay in a consumer's hands. `replay.progress` follows each commit. */
export interface ReplayTurn {
  replay: ReplayState;
  reach: Reach;
  budget: Budget;
}

/** How a step ended: with more to do at once, in a new turn, after a wait, or not at all. */
export type StepEnd = "more" | "yield" | "wait" | "finished";

/** The next requests that the replay has something to do for, up to a weight, and what follows. */
export async function nextVisits(
  { db }: Context,
  reach: Reach,
  start: Position,
  { limit, weightOf }: { limit: number; weightOf: (visit: Visit) => number },
): Promise<{ visits: Visit[]; next: Position | null }> {
  const page = await db.all(selectVisits(reach, start, STEP_REQUESTS));
  const seen = firstWithin(page, limit, (visit) =>
    visit.items === null || visit.isPruned ? 0 : weightOf(visit),
  );
  const isLastPage = page.length < STEP_REQUESTS || page.every(({ seq }) => seq > reach.lastSeq);
  const last = isLastPage && seen.length === page.length ? undefined : seen.at(-1);
  return { visits: seen.filter(({ items }) => items !== null), next: last ? after(last) : null };
}

/** Saves progress and renews the lease. Put `guardReplay` first in its transaction. */
export function advance(context: Context, { replay }: ReplayTurn, progress: Progress): Statement {
  return saveProgress(replay, progress, context.now() + REPLAY_LEASE_MS);
}
