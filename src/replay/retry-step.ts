import type { Context } from "../engine/context.ts";
import { pointersToQueued } from "../engine/sql/requeue.ts";
import type { Progress } from "../formats/replay.ts";
import { sum } from "../formats/totals.ts";
import { abortUnlessReopenable, reopenRequests } from "../inbox/repairs.ts";
import { selectRequestsAt } from "../inbox/requests.ts";
import { dispatch } from "../platform/dispatch.ts";
import { selectPaused } from "../platform/pauses.ts";
import { guardReplay } from "./replays.ts";
import { countDueItems, countRetriedItems, makeItemsDue, renewWaits } from "./scope.ts";
import { addProgress, sumCounts } from "./state.ts";
import { advance, nextRequests, type ReplayTurn, type StepEnd } from "./turn.ts";

/**
 * A retry runs no item itself. It hands some back to the consumer, which treats them like any
 * other, and waits to see how they ended before it hands over more.
 */
export async function retryStep(context: Context, turn: ReplayTurn): Promise<StepEnd> {
  const { replay, scope, budget } = turn;
  const progress = await collect(context, replay.progress);
  if (!progress) return "wait";
  const { scoped, next } = progress.next
    ? await nextRequests(context, scope, progress.next)
    : { scoped: [], next: null };
  const live = scoped.filter(({ isPruned }) => !isPruned);
  const seqs = live.map(({ seq }) => seq);
  const prunedRequestIds = scoped.filter(({ isPruned }) => isPruned).map(({ id }) => id);
  const queued = seqs.length > 0 ? await countQueued(context, turn, seqs) : null;
  const saved = { ...addProgress(progress, { prunedRequestIds }), next, queued };

  const [, reopened] = await context.db.batchReturning(
    [
      guardReplay(replay),
      abortUnlessReopenable(seqs),
      advance(context, turn, saved),
      renewWaits(seqs),
      makeItemsDue(scope, seqs),
    ],
    reopenRequests(seqs, context.now()),
  );
  replay.progress = saved;
  budget.spend(queued?.items ?? 0);
  await dispatch(context, pointersToQueued(reopened));
  if (queued) return "yield";
  return next ? "more" : "finished";
}

/** Both counts come from one read, so they add up although a consumer may be at work. */
async function countQueued(
  { db }: Context,
  { scope }: ReplayTurn,
  seqs: number[],
): Promise<Progress["queued"]> {
  const [requests, [retried]] = await db.batch([
    selectRequestsAt(seqs),
    countRetriedItems(scope, seqs),
  ]);
  const others = sumCounts(
    requests.map(({ counts }) => counts),
    JSON.parse(retried?.counts ?? "{}"),
  );
  const received = requests.reduce((total, { itemCount }) => total + itemCount, 0);
  return { seqs, items: received - sum(others), others };
}

/** The progress with the outcomes of what was queued, or null while some of that is still to run. */
async function collect({ db }: Context, progress: Progress): Promise<Progress | null> {
  if (!progress.queued) return progress;
  const { seqs, items, others } = progress.queued;
  const [requests, paused, [due]] = await db.batch([
    selectRequestsAt(seqs),
    selectPaused("source"),
    countDueItems(seqs),
  ]);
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
  outcomes.pending = Math.max(items - sum(outcomes), 0);
  return { ...addProgress(progress, { requests: seqs.length, items, outcomes }), queued: null };
}
