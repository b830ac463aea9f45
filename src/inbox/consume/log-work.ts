import type { Context } from "../../engine/context.ts";
import type { Decision } from "../../engine/rules/decision.ts";
import type { Rejection } from "../../formats/outcomes.ts";
import { describeRowId } from "../../formats/row-id.ts";
import { attemptNumber, type RequestState } from "../state.ts";

export function logAttempt(context: Context, request: RequestState, rejection?: Rejection): void {
  context.log({
    event: "attempt",
    requestId: request.id,
    source: request.source,
    attempt: attemptNumber(request),
    counts: { received: request.itemCount, ...request.counts },
    outcome: request.status === "queued" ? "yielded" : request.status,
    reason: request.attempts.at(-1)?.error ?? rejection?.code ?? null,
  });
}

export function logEvents(context: Context, decisions: readonly Decision[]): void {
  for (const decision of decisions) {
    const { evaluation, requestId, source, itemIndex, attempt, isErased } = decision.entry;
    if (!evaluation.event) continue;
    const line = {
      event: "event",
      requestId,
      source,
      index: itemIndex,
      eventId: isErased ? null : evaluation.event.id,
      entity: isErased ? null : evaluation.event.entity,
      attempt,
      outcome: decision.outcome,
      reason: reasonOf(decision),
    };
    context.logItem(line, decision.rejection ? "failure" : "routine");
  }
}

/** Only a rejection's code: its message and pointer may quote the payload. */
function reasonOf({ rejection, waitsFor, flagged, tie }: Decision): string | null {
  if (rejection) return rejection.code;
  if (waitsFor) return `no row in ${describeRowId(waitsFor)}`;
  if (flagged) return "flagged";
  return tie ? "tie" : null;
}
