import type { Context } from "../../engine/context.ts";
import type { Decided } from "../../engine/decide.ts";
import type { KnownRules } from "../../engine/rules/constraints.ts";
import type { Decision } from "../../engine/rules/decision.ts";
import { type Committed, commit } from "../../engine/sql/commit.ts";
import { pointersToQueued, type RequeuedRequest } from "../../engine/sql/requeue.ts";
import { pointerTo } from "../../formats/pointer.ts";
import { isFinal } from "../../formats/request.ts";
import { addToCounters } from "../../platform/counters.ts";
import type { Statement } from "../../platform/database.ts";
import { addDeadLetters } from "../../platform/dead-letter-counts.ts";
import { hasEnded, saveItems } from "../items.ts";
import { guardRevisions, type StoredRequest, saveRequests, settleRequests } from "../requests.ts";
import type { SnapshotStep } from "../snapshot/step.ts";
import { BLANKING_POINTER, markToBlank } from "../to-blank.ts";
import { advanced, type Job, type Slice, withSnapshot } from "./chunk.ts";
import { logAttempt, logEvents } from "./log-work.ts";

/** What a transaction makes of one job. */
interface Move {
  job: Job;
  next: StoredRequest;
}

/** Commits a chunk with its requests' progress, then moves its jobs on. */
export async function commitChunk(
  context: Context,
  slices: readonly Slice[],
  decided: Decided,
  known: KnownRules,
): Promise<Committed> {
  const { decisions, guards } = decided;
  const now = context.now();
  const bySeq = Map.groupBy(decisions, ({ entry }) => entry.requestSeq);
  const moves = slices.map((slice) => {
    const own = bySeq.get(slice.job.request.seq) ?? [];
    return { ...slice, own, next: advanced(slice, own, now) };
  });
  const requests = moves.map(({ next }) => next);
  const erased = decisions.filter(({ entry }) => entry.isErased).map(({ entry }) => entry);
  const committed = await commit(context.db, {
    ...decided,
    guards: [guardRevisions(requests), ...guards],
    known,
    progress: [
      ...saveProgress(requests, decisions, new Set(moves.flatMap(rerunsIn)), now),
      ...markToBlank(erased, null, now),
    ],
    now,
  });

  if (erased.length > 0) committed.pointers.push(BLANKING_POINTER);
  logEvents(context, decisions);
  for (const { job, own, dueTaken } of moves) {
    job.due.splice(0, dueTaken);
    job.firstRejection ??= own.find(({ rejection }) => rejection)?.rejection ?? undefined;
  }
  return moveOn(context, moves, committed);
}

/** The same for one step of a snapshot's scan. */
export async function commitSnapshotStep(
  context: Context,
  job: Job,
  step: SnapshotStep,
): Promise<Committed> {
  const now = context.now();
  const next = withSnapshot(job.request, step.snapshot, now);
  const writes = [
    guardRevisions([next]),
    ...step.statements,
    ...saveProgress([next], [], new Set(), now),
  ];
  const woken = (await context.db.batchReturning(writes, step.wakes)).flat() as RequeuedRequest[];
  return moveOn(context, [{ job, next }], { pointers: pointersToQueued(woken), durationMs: 0 });
}

/** The decisions on items that have ended before, and that an operator has run again. */
function rerunsIn({ job, own }: { job: Job; own: readonly Decision[] }): Decision[] {
  if (job.due.length === 0) return [];
  const ended = new Set(job.due.filter(hasEnded).map(({ itemIndex }) => itemIndex));
  return own.filter(({ entry }) => ended.has(entry.itemIndex));
}

function saveProgress(
  requests: readonly StoredRequest[],
  decisions: readonly Decision[],
  reruns: ReadonlySet<Decision>,
  now: number,
): Statement[] {
  const source = requests[0]?.source ?? "";
  const withRejections = requests
    .filter(({ status }) => status === "partial" || status === "failed")
    .map(({ seq }) => seq);
  return [
    ...saveItems(decisions, now),
    saveRequests(requests),
    ...(withRejections.length > 0 ? [settleRequests(withRejections, now)] : []),
    addToCounters({ kind: "source", name: source }, tally(decisions, reruns, requests), now),
    ...addDeadLetters("rejected_items", source, netRejections(decisions)),
  ];
}

function moveOn(context: Context, moves: readonly Move[], committed: Committed): Committed {
  for (const { job, next } of moves) {
    job.request = { ...next, revision: next.revision + 1 };
    if (next.status === "queued") committed.pointers.push(pointerTo("request", next));
    if (next.status !== "processing") logAttempt(context, next, job.firstRejection);
  }
  return committed;
}

/** An item counts under the outcome with which it first ends. No counter ever falls. */
function tally(
  decisions: readonly Decision[],
  reruns: ReadonlySet<Decision>,
  requests: readonly StoredRequest[],
): Record<string, number> {
  const attempts = requests.filter(({ status }) => isFinal(status)).length;
  const totals = { attempts, ties: 0, flagged: 0 };
  const outcomes: Record<string, number> = {};
  for (const decision of decisions) {
    const { outcome, tie, flagged } = decision;
    const counter = reruns.has(decision) ? "reruns" : outcome;
    outcomes[counter] = (outcomes[counter] ?? 0) + 1;
    if (tie) totals.ties += 1;
    if (flagged) totals.flagged += 1;
  }
  return { ...outcomes, ...totals };
}

/** An item that runs again after a rejection was a dead letter, since a discarded one is never due. */
function netRejections(decisions: readonly Decision[]): number {
  const made = decisions.filter(({ outcome }) => outcome === "rejected");
  const resolved = decisions.filter(({ entry }) => entry.previous === "rejected");
  return made.length - resolved.length;
}
