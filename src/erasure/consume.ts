import { messageOf } from "../base/errors.ts";
import { MINUTE_MS } from "../base/time.ts";
import type { Context } from "../engine/context.ts";
import { ERASURE_PHASES, type ErasureProgress } from "../formats/erasure.ts";
import {
  ACK,
  MESSAGE_GRACE_MS,
  type Pointer,
  pointerTo,
  type Verdict,
} from "../formats/pointer.ts";
import { BLANKING_POINTER } from "../inbox/to-blank.ts";
import { Budget } from "../platform/budget.ts";
import { dispatch } from "../platform/dispatch.ts";
import { classify, reasonOf } from "../platform/failures.ts";
import { blankDueItems, blankingPhase, nextLookMs } from "./blanking.ts";
import {
  claimOverdueErasures,
  guardErasure,
  noteError,
  type StoredErasure,
  saveErasure,
  selectErasure,
} from "./erasures.ts";
import { selectNextDue } from "./marks.ts";
import { replaysPhase } from "./replay-errors.ts";
import { rowsPhase } from "./rows.ts";
import { searchPhase } from "./search.ts";
import type { Phase, Step } from "./step.ts";

const PHASES: Record<ErasureProgress["phase"], Phase> = {
  rows: rowsPhase,
  search: searchPhase,
  blanking: blankingPhase,
  replays: replaysPhase,
};

/** Gives each erasure a turn, and blanks the later items of erased subjects. No message is retried. */
export async function runErasures(
  context: Context,
  pointers: readonly Pointer[],
): Promise<Verdict[]> {
  const budget = new Budget(context, "erasures");
  for (const pointer of pointers.filter(({ id }) => id !== BLANKING_POINTER.id)) {
    const erasure = await context.db.first(selectErasure(pointer.id));
    if (erasure?.status === "running" && erasure.revision === pointer.generation) {
      await takeTurn(context, erasure, budget);
    }
  }
  if (pointers.some(({ id }) => id === BLANKING_POINTER.id)) await blankLaterItems(context, budget);
  return pointers.map(() => ACK);
}

/** Sends a message for each erasure whose last one was lost or failed, and for items that are due. */
export async function sweepErasures(context: Context): Promise<Record<string, number>> {
  const now = context.now();
  const [overdue, [next]] = await context.db.batch([
    claimOverdueErasures(now, now + MESSAGE_GRACE_MS),
    selectNextDue(),
  ]);
  const isDue = (next?.dueAt ?? Number.POSITIVE_INFINITY) <= now;
  await dispatch(context, [
    ...overdue.map((one) => pointerTo("erasure", one)),
    ...(isDue ? [BLANKING_POINTER] : []),
  ]);
  return { resent: overdue.length };
}

/** An erasure never gives up. After a failure it shows the cause, and the sweep sends it on. */
async function takeTurn(context: Context, first: StoredErasure, budget: Budget): Promise<void> {
  let erasure = first;
  let delayMs = 0;
  try {
    while (erasure.status === "running" && delayMs === 0 && !budget.isSpent()) {
      const step = await PHASES[erasure.progress.phase](context, erasure, budget);
      if (step.waitsFor)
        delayMs = Math.min(nextLookMs(erasure.createdAt, context.now()), MINUTE_MS);
      erasure = await commitStep(context, erasure, step, delayMs);
      budget.spend(1);
      if (context.config.processing.pauseMs > 0)
        await context.sleep(context.config.processing.pauseMs);
    }
  } catch (error) {
    if (classify(error) === "lost_race") return;
    const reason = messageOf(error);
    context.log({ event: "erasure_step_failed", erasureId: erasure.id, reason });
    await context.db.all(noteError(erasure, reason)).catch(() => {});
    return;
  }
  const { id, status, revision } = erasure;
  if (status !== "running") return context.log({ event: "erasure", erasureId: id, status });
  await dispatch(context, [pointerTo("erasure", { id, generation: revision })], delayMs);
}

async function commitStep(
  context: Context,
  before: StoredErasure,
  step: Step,
  delayMs: number,
): Promise<StoredErasure> {
  const now = context.now();
  const after = advanced(before, step, now);
  const dueAt = after.status === "running" ? now + delayMs + MESSAGE_GRACE_MS : null;
  try {
    await context.db.batch([
      guardErasure(before),
      ...(step.statements ?? []),
      saveErasure(after, dueAt),
    ]);
    return after;
  } catch (error) {
    if (!step.ifRefused || classify(error) !== "constraint") throw error;
    return commitStep(context, before, step.ifRefused(reasonOf(error)), delayMs);
  }
}

function advanced(erasure: StoredErasure, step: Step, now: number): StoredErasure {
  const progress = { ...erasure.progress, ...step.progress };
  const next = {
    ...erasure,
    revision: erasure.revision + 1,
    progress,
    waitsFor: step.waitsFor ?? null,
  };
  if (!step.isLast) return next;
  const phase = ERASURE_PHASES[ERASURE_PHASES.indexOf(progress.phase) + 1];
  if (phase) return { ...next, progress: { ...progress, phase } };
  return { ...next, status: progress.refusal ? "failed" : "finished", finishedAt: now };
}

/** Only a pass that found something asks for another, so copies of the message die out. */
async function blankLaterItems(context: Context, budget: Budget): Promise<void> {
  try {
    if (!budget.isSpent() && (await blankDueItems(context, budget)).count === 0) return;
    const { dueAt = null } = (await context.db.first(selectNextDue())) ?? {};
    const delayMs = dueAt === null ? Number.POSITIVE_INFINITY : dueAt - context.now();
    if (delayMs < MESSAGE_GRACE_MS) await dispatch(context, [BLANKING_POINTER], delayMs);
  } catch (error) {
    context.log({ event: "blanking_failed", reason: messageOf(error) });
  }
}
