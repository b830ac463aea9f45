import { messageOf } from "../base/errors.ts";
import { MINUTE_MS, SECOND_MS } from "../base/time.ts";
import type { Context } from "../engine/context.ts";
import { Pace } from "../engine/pace.ts";
import {
  ACK,
  MESSAGE_GRACE_MS,
  type Pointer,
  pointerTo,
  type Verdict,
} from "../formats/pointer.ts";
import { listSources } from "../inbox/requests.ts";
import { RETRY_DELAYS_MS } from "../inbox/state.ts";
import { Budget } from "../platform/budget.ts";
import { dispatch } from "../platform/dispatch.ts";
import { classify } from "../platform/failures.ts";
import { rebuildStep } from "./rebuild-step.ts";
import {
  claimOverdueReplays,
  claimReplay,
  endReplay,
  guardReplay,
  type ReplayState,
  releaseReplay,
  selectHeldReplays,
} from "./replays.ts";
import { retryStep } from "./retry-step.ts";
import { REPLAY_LEASE_MS, type StepEnd } from "./turn.ts";

/** Between looks at the requests that a retry has queued, and while those cannot run. */
const POLL_MS = SECOND_MS;
const HELD_POLL_MS = MINUTE_MS;

/** A replay looks no further than this past its start, so a busy source cannot keep it running. */
const CLOCK_SLACK_MS = 10 * SECOND_MS;

const STEPS = { retry: retryStep, rebuild: rebuildStep };

/** Gives each replay a turn. The claim voids its message, so a turn ends by sending the next. */
export async function runReplays(
  context: Context,
  pointers: readonly Pointer[],
): Promise<Verdict[]> {
  const budget = new Budget(context, "replays");
  for (const pointer of pointers) {
    if (budget.isSpent()) {
      await dispatch(context, [pointer]);
      continue;
    }
    const row = await context.db.first(claimReplay(pointer, context.now() + REPLAY_LEASE_MS));
    if (row) await takeReplayTurn(context, row, budget);
  }
  return pointers.map(() => ACK);
}

/** Sends a new message for each replay whose last one, or whose consumer, was lost. */
export async function sweepReplays(context: Context): Promise<Record<string, number>> {
  const now = context.now();
  const overdue = await context.db.all(claimOverdueReplays(now, now + MESSAGE_GRACE_MS));
  const pointers = overdue.map((replay) => pointerTo("replay", replay));
  await dispatch(context, pointers);
  return { resent: overdue.length };
}

/** For when a pause or a back-off is ended by hand, so that no retry still says that it waits. */
export async function wakeHeldReplays(context: Context): Promise<void> {
  const held = await context.db.all(selectHeldReplays());
  const pointers = held.map((replay) => pointerTo("replay", replay));
  await dispatch(context, pointers);
}

async function takeReplayTurn(
  context: Context,
  replay: ReplayState,
  budget: Budget,
): Promise<void> {
  const { scope, failures } = replay;
  // `failures` already counts this turn. Past this number, the replay has had a request's four tries.
  if (failures > RETRY_DELAYS_MS.length + 1) return end(context, replay, "failed");
  const before = replay.progress;
  try {
    const sources = scope.source === undefined ? await listSources(context.db) : [scope.source];
    const to = Math.min(scope.to ?? Number.POSITIVE_INFINITY, replay.createdAt + CLOCK_SLACK_MS);
    const turn = { replay, scope: { ...scope, sources, to }, budget, pace: new Pace() };
    let step: StepEnd = "more";
    while (step === "more" && !budget.isSpent()) step = await STEPS[scope.mode](context, turn);
    if (step === "finished") await end(context, replay, "finished");
    else await handBack(context, replay, delayAfter(step, replay, context.now()));
  } catch (error) {
    if (classify(error) === "lost_race") return handBack(context, replay, 0);
    const failuresInARow = replay.progress === before ? failures : 1;
    const reason = messageOf(error);
    context.log({ event: "replay_step_failed", replayId: replay.id, reason });
    await handBack(context, replay, RETRY_DELAYS_MS[failuresInARow - 1] ?? 0, reason);
  }
}

function delayAfter(step: StepEnd, { progress }: ReplayState, now: number): number {
  if (step !== "held") return step === "wait" ? POLL_MS : 0;
  const backOffs = (progress.waits ?? []).flatMap(({ until }) =>
    until && until > now ? until - now + POLL_MS : [],
  );
  return Math.min(HELD_POLL_MS, ...backOffs);
}

/** It sends nothing if the replay was cancelled or taken over. */
async function handBack(
  context: Context,
  replay: ReplayState,
  delayMs: number,
  error: string | null = null,
): Promise<void> {
  const dueAt = context.now() + delayMs + MESSAGE_GRACE_MS;
  const held = await context.db.first(releaseReplay(replay, error, dueAt));
  if (held) await dispatch(context, [pointerTo("replay", held)], delayMs);
}

async function end(
  context: Context,
  replay: ReplayState,
  status: "finished" | "failed",
): Promise<void> {
  await context.db.batch([guardReplay(replay), ...endReplay(replay, status, context.now())]);
  const { id, scope, progress } = replay;
  context.log({ event: "replay", replayId: id, mode: scope.mode, status, ...progress.done });
}
