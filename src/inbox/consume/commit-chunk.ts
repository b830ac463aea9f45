import type { Context } from "../../engine/context.ts";
import type { Decided } from "../../engine/decide.ts";
import type { KnownRules } from "../../engine/rules/constraints.ts";
import type { Decision } from "../../engine/rules/plan.ts";
import { type Committed, commit } from "../../engine/sql/commit.ts";
import { pointerTo } from "../../formats/pointer.ts";
import { isFinal } from "../../formats/request.ts";
import { addToCounters } from "../../platform/counters.ts";
import { addDeadLetters } from "../../platform/dead-letter-counts.ts";
import { saveItems } from "../items.ts";
import { guardRevisions, type StoredRequest, saveRequests, settleRequests } from "../requests.ts";
import { advanced, type Slice } from "./chunk.ts";
import { logAttempt, logEvents } from "./log-work.ts";

/** Commits a chunk with its requests' progress, then moves its jobs on. */
export async function commitChunk(
  context: Context,
  source: string,
  slices: readonly Slice[],
  decided: Decided,
  known: KnownRules,
): Promise<Committed> {
  const { decisions, guards } = decided;
  const now = context.now();
  const bySeq = Map.groupBy(decisions, ({ entry }) => entry.requestSeq);
  const steps = slices.map((slice) => {
    const own = bySeq.get(slice.job.request.seq) ?? [];
    return { slice, own, next: advanced(slice, own, now) };
  });
  const requests = steps.map(({ next }) => next);
  const withRejections = requests
    .filter(({ status }) => status === "partial" || status === "failed")
    .map(({ seq }) => seq);

  const committed = await commit(context.db, {
    ...decided,
    guards: [guardRevisions(requests), ...guards],
    known,
    progress: [
      ...saveItems(decisions, now),
      saveRequests(requests),
      ...(withRejections.length > 0 ? [settleRequests(withRejections, now)] : []),
      addToCounters({ kind: "source", name: source }, tally(decisions, requests)),
      ...addDeadLetters("rejected_items", source, netRejections(decisions)),
    ],
    now,
  });

  logEvents(context, decisions);
  for (const { slice, own, next } of steps) {
    slice.job.request = { ...next, revision: next.revision + 1 };
    slice.job.due.splice(0, slice.dueTaken);
    slice.job.firstRejection ??= own.find(({ rejection }) => rejection)?.rejection ?? undefined;
    if (next.status === "queued") committed.pointers.push(pointerTo("request", next));
    if (next.status !== "processing") logAttempt(context, next, slice.job.firstRejection);
  }
  return committed;
}

function tally(
  decisions: readonly Decision[],
  requests: readonly StoredRequest[],
): Record<string, number> {
  const attempts = requests.filter(({ status }) => isFinal(status)).length;
  const totals = { attempts, ties: 0, flagged: 0 };
  const outcomes: Record<string, number> = {};
  for (const { outcome, tie, flagged } of decisions) {
    outcomes[outcome] = (outcomes[outcome] ?? 0) + 1;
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
