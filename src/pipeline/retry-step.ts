import { type Progress, type ReplayCounts, sumCounts, withGain } from "../core/replay-state.ts";
import { pointersToWoken } from "../store/commit.ts";
import { selectPaused } from "../store/pauses.ts";
import {
  countDueItems,
  countRetriedItems,
  makeItemsDue,
  renewWaits,
} from "../store/replay-scope.ts";
import { guardReplay } from "../store/replays.ts";
import { abortUnlessReopenable, reopenRequests } from "../store/request-repairs.ts";
import { parseRequest, selectRequestsAt } from "../store/requests.ts";
import type { Context } from "./context.ts";
import { dispatch } from "./dispatch.ts";
import { advance, nextVisits, type ReplayTurn, type StepEnd } from "./replay-turn.ts";

/**
 * A retry runs no item itself. It hands some back to the consumer, which treats them like any
 * other, and waits to see how they ended before it hands over more.
 */
export async function retryStep(context: Context, turn: ReplayTurn): Promise<StepEnd> {
  const { replay, reach, budget } = turn;
  const progress = await collect(context, replay.progress);
  if (!progress) return "wait";
  const { visits, next } = progress.next
    ? await nextVisits(context, reach, progress.next)
    : { visits: [], next: null };
  const live = visits.filter(({ isPruned }) => !isPruned);
  const seqs = live.map(({ seq }) => seq);
  const items = live.reduce((sum, visit) => sum + (visit.items ?? 0), 0);
  const prunedRequestIds = visits.filter(({ isPruned }) => isPruned).map(({ id }) => id);
  const queued =
    seqs.length > 0 ? { seqs, items, others: await others(context, turn, seqs) } : null;
  const saved = { ...withGain(progress, { prunedRequestIds }), next, queued };

  const [, reopened] = await context.db.batchReturning(
    [
      guardReplay(replay),
      abortUnlessReopenable(seqs),
      advance(context, turn, saved),
      renewWaits(seqs),
      makeItemsDue(reach, seqs),
    ],
    reopenRequests(seqs, context.now()),
  );
  replay.progress = saved;
  budget.spend(items);
  await dispatch(context, pointersToWoken(reopened));
  if (queued) return "yield";
  return next ? "more" : "finished";
}

/** The counts of these requests without the items that are about to run again. */
async function others(
  { db }: Context,
  { reach }: ReplayTurn,
  seqs: readonly number[],
): Promise<ReplayCounts> {
  const [rows, [retried]] = await db.batch([
    selectRequestsAt(seqs),
    countRetriedItems(reach, seqs),
  ]);
  const counts = rows.map((row) => parseRequest(row).counts);
  return sumCounts(counts, JSON.parse(retried?.counts ?? "{}"));
}

/** The progress with the outcomes of what was queued, or null while some of that is still to run. */
async function collect({ db }: Context, progress: Progress): Promise<Progress | null> {
  if (!progress.queued) return progress;
  const { seqs, items, others } = progress.queued;
  const [rows, paused, [due]] = await db.batch([
    selectRequestsAt(seqs),
    selectPaused("source"),
    countDueItems(seqs),
  ]);
  const requests = rows.map(parseRequest);
  // A pause or a back-off may last for hours, so those items are left as `pending`.
  const isRunning = requests.some(
    ({ status, source }) =>
      (status === "queued" || status === "processing") &&
      paused.every(({ name }) => name !== source),
  );
  if (isRunning) return null;
  const outcomes = sumCounts(
    requests.map(({ counts }) => counts),
    sumCounts([others, JSON.parse(due?.counts ?? "{}")]),
  );
  const ended = Object.values(outcomes).reduce((sum, count) => sum + count, 0);
  outcomes.pending = Math.max(items - ended, 0);
  return { ...withGain(progress, { requests: seqs.length, items, outcomes }), queued: null };
}
