import type { Context } from "../engine/context.ts";
import { pointersToQueued } from "../engine/sql/requeue.ts";
import type { Position, Progress, Wait } from "../formats/replay.ts";
import { abortUnlessReopenable, reopenRequests } from "../inbox/repairs.ts";
import { selectRequestsAt } from "../inbox/requests.ts";
import { dispatch } from "../platform/dispatch.ts";
import { selectPaused } from "../platform/pauses.ts";
import { collect, joinQueued, queuedOf, type Reading, waitsOf } from "./queued.ts";
import { guardReplay } from "./replays.ts";
import { makeItemsDue, renewWaits, selectAnyRunning, tallyItems } from "./scope.ts";
import { addProgress } from "./state.ts";
import { advance, nextRequests, type ReplayTurn, type StepEnd } from "./turn.ts";

/**
 * A pause or a back-off may last for hours, so a retry goes on past the requests that it holds up.
 * It reads them all at each step, and so queues no more once it has this many.
 */
const MAX_HELD_REQUESTS = 1000;

/**
 * A retry runs no item itself. It hands some back to the consumer, which treats them like any
 * other, and waits to see how they ended before it hands over more.
 */
export async function retryStep(context: Context, turn: ReplayTurn): Promise<StepEnd> {
  const { waits: earlierWaits, ...before } = turn.replay.progress;
  const { queued } = before;
  if (queued && (await context.db.first(selectAnyRunning(queued.seqs)))) {
    if (earlierWaits) await save(context, turn, before);
    return "wait";
  }
  const reading = await read(context, turn, queued?.seqs ?? []);
  const progress = queued ? collect(before, queued, reading) : before;
  if (progress.next && (progress.queued?.seqs.length ?? 0) < MAX_HELD_REQUESTS) {
    return queueNext(context, turn, progress, progress.next);
  }
  const { waits } = reading;
  await save(context, turn, waits.length > 0 ? { ...progress, waits } : progress);
  if (!progress.queued) return "finished";
  return waits.length > 0 ? "held" : "wait";
}

async function queueNext(
  context: Context,
  turn: ReplayTurn,
  progress: Progress,
  start: Position,
): Promise<StepEnd> {
  const { replay, scope, budget } = turn;
  const { scoped, next } = await nextRequests(context, scope, start);
  const seqs = scoped.filter(({ isPruned }) => !isPruned).map(({ seq }) => seq);
  const prunedRequestIds = scoped.filter(({ isPruned }) => isPruned).map(({ id }) => id);
  const added = queuedOf(await read(context, turn, seqs), "counted");
  const queued = joinQueued(progress.queued, added);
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
  budget.spend(added?.items ?? 0);
  await dispatch(context, pointersToQueued(reopened));
  if (added) return "yield";
  return next || queued ? "more" : "finished";
}

async function read(
  { db }: Context,
  { replay, scope }: ReplayTurn,
  seqs: readonly number[],
): Promise<Reading & { waits: Wait[] }> {
  if (seqs.length === 0) return { requests: [], tallies: [], waits: [] };
  const [requests, tallies, paused] = await db.batch([
    selectRequestsAt(seqs),
    tallyItems(scope, seqs, replay.createdAt),
    selectPaused("source"),
  ]);
  return { requests, tallies, waits: waitsOf(requests, paused) };
}

async function save(context: Context, turn: ReplayTurn, progress: Progress): Promise<void> {
  await context.db.batch([guardReplay(turn.replay), advance(context, turn, progress)]);
  turn.replay.progress = progress;
}
