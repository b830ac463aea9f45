import { MINUTE_MS } from "../base/time.ts";
import type { Context } from "../engine/context.ts";
import { type OpenRequest, openRequest } from "../engine/items.ts";
import type { Pace } from "../engine/pace.ts";
import type { Position, Progress } from "../formats/replay.ts";
import { type StoredRequest, selectRequestsAt } from "../inbox/requests.ts";
import { openPayloads, selectPayloads } from "../payload/store.ts";
import { type Budget, firstThatFit } from "../platform/budget.ts";
import type { Statement } from "../platform/database.ts";
import { type ReplayState, saveProgress } from "./replays.ts";
import { type ResolvedScope, type ScopedRequest, selectScopedRequests } from "./scope.ts";
import { after } from "./state.ts";

/** How long a replay may go without a commit before the sweep sends it a new message. */
export const REPLAY_LEASE_MS = MINUTE_MS;

/** What one step looks at. A retry queues no more at a time, so live requests wait little. */
const STEP_LIMITS = { requests: 300, items: 5000 };

/** A replay that a consumer has claimed. `replay.progress` follows each commit. */
export interface ReplayTurn {
  replay: ReplayState;
  scope: ResolvedScope;
  budget: Budget;
  pace: Pace;
}

/**
 * How a step ended: with more to do at once, in a new turn, after a short wait, after a pause or a
 * back-off, or not at all.
 */
export type StepEnd = "more" | "yield" | "wait" | "held" | "finished";

/** The next requests that the replay has something to do for, and the position after them. */
export async function nextRequests(
  { db }: Context,
  scope: ResolvedScope,
  start: Position,
): Promise<{ scoped: ScopedRequest[]; next: Position | null }> {
  const page = await db.all(selectScopedRequests(scope, start, STEP_LIMITS));
  const seen = firstThatFit(page, ({ items, isPruned, sizeBytes }) =>
    items === null || isPruned ? 0 : sizeBytes,
  );
  const last = seen.at(-1);
  return { scoped: seen.filter(({ items }) => items !== null), next: last ? after(last) : null };
}

/** Saves progress and renews the lease. Put `guardReplay` first in its transaction. */
export function advance(context: Context, { replay }: ReplayTurn, progress: Progress): Statement {
  return saveProgress(replay, progress, context.now() + REPLAY_LEASE_MS);
}

/** By seq. One whose payload has been pruned is missing. */
export async function openRequests(
  context: Context,
  seqs: readonly number[],
): Promise<Map<number, OpenRequest & { origin: StoredRequest }>> {
  const { db, config } = context;
  const [requests, parts] = await db.batch([selectRequestsAt(seqs), selectPayloads(seqs)]);
  const payloads = await openPayloads(context, requests, parts);
  return new Map(
    requests.flatMap((origin) => {
      const payload = payloads.get(origin.seq);
      const source = config.sources.get(origin.source);
      return payload ? [[origin.seq, { ...openRequest(origin, source, payload), origin }]] : [];
    }),
  );
}
