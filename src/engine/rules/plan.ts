import {
  type Action,
  effectsFingerprint,
  type OnceAction,
  type TableAction,
} from "../../define/actions.ts";
import { ItemError, type Rejection, rejection } from "../../formats/outcomes.ts";
import { describeRowId } from "../../formats/row-id.ts";
import { conflictOf } from "./conflict.ts";
import {
  type Decision,
  type Entry,
  type Planning,
  raiseOutcome,
  type View,
  withoutEffects,
} from "./decision.ts";
import { withoutText } from "./erased.ts";
import { ItemWrites, type MissingRow } from "./item-writes.ts";
import { type AskedCall, owedCalls } from "./owed-calls.ts";

/**
 * Decides the items of one source in turn, each against the view as those before it left it,
 * so that a chunk ends as its items would one by one. The view is changed in place. Decisions
 * come in the order of their effects: an item that waited follows the one that wrote its row.
 */
export function plan(entries: readonly Entry[], planning: Planning): Decision[] {
  const decisions: Decision[] = [];
  const parked = new Map<string, Decision[]>();
  for (const entry of entries) {
    const runnable = [entry];
    for (const next of runnable) {
      const hasWaited = next !== entry || next.waitedFor !== null;
      const decision = decideItem(next, hasWaited, planning);
      const { waitsFor } = decision;
      decision.hasWaited = waitsFor !== null || next !== entry;
      if (!waitsFor) decisions.push(decision);
      else if (parked.has(waitsFor)) parked.get(waitsFor)?.push(decision);
      else parked.set(waitsFor, [decision]);
      if (parked.size === 0) continue;
      for (const id of decision.writes.flatMap(({ rowId, otherIds }) => [rowId, ...otherIds])) {
        runnable.push(...(parked.get(id) ?? []).map((woken) => woken.entry));
        parked.delete(id);
      }
    }
  }
  return decisions.concat(...parked.values());
}

function decideItem(entry: Entry, hasWaited: boolean, planning: Planning): Decision {
  const { event, actions, rejection: reason } = entry.evaluation;
  // The ledger comes first: a copy of a finished event is a duplicate, whatever the schema says.
  const done = event?.key ? planning.view.events.get(event.key) : undefined;
  if (event && done) {
    const conflict = conflictOf(event, done);
    return conflict
      ? refused(entry, rejection("conflict", conflict))
      : withoutEffects(entry, "duplicate");
  }
  if (reason) return refused(entry, reason);
  if (actions.length === 0) return withoutEffects(entry, "ignored");
  try {
    return decideActions(entry, hasWaited, planning);
  } catch (error) {
    if (error instanceof ItemError) return refused(entry, rejection(error.code, error.message));
    throw error;
  }
}

/** An item's changes reach the view only if every one of its actions can be done. */
function decideActions(entry: Entry, hasWaited: boolean, planning: Planning): Decision {
  const { source, evaluation } = entry;
  const decision = withoutEffects(entry, "duplicate");
  const asked: Asked = { changes: [], calls: [] };
  gather(evaluation.actions, null, asked, decision, planning.view);

  const writes = new ItemWrites(asked.changes, decision, hasWaited, planning);
  const missing = writes.run();
  if (missing) return waiting(entry, missing);
  // Sends come last, since any write of the item may show it to be stale.
  if (asked.calls.length > 0) {
    const item = { source, evaluation, overtaken: new Set(writes.overtaken) };
    decision.calls = owedCalls(asked.calls, item, planning.config);
    if (decision.calls.length > 0) raiseOutcome(decision, "applied");
  }
  writes.rows.apply();
  enterInLedger(decision, planning.view);
  return decision;
}

interface Asked {
  changes: TableAction[];
  calls: AskedCall[];
}

/** Adds to `asked` the actions that are due, which leaves out those of a `once` that has run. */
function gather(
  actions: readonly Action[],
  businessKey: string | null,
  asked: Asked,
  decision: Decision,
  view: View,
): void {
  for (const action of actions) {
    if (action.kind === "send") asked.calls.push({ action, businessKey });
    else if (action.kind !== "once") asked.changes.push(action);
    else if (claimKey(action, decision, view))
      gather(action.actions, action.key, asked, decision, view);
  }
}

/** Whether this is the first time for the key. If not, and it would now do otherwise, that is flagged. */
function claimKey(action: OnceAction, decision: Decision, view: View): boolean {
  const effects = effectsFingerprint(action);
  const done =
    view.businessKeys.get(action.key) ??
    decision.businessKeys.find(({ key }) => key === action.key);
  if (done) {
    if (done.fingerprint !== effects) decision.flagged = action.key;
    return false;
  }
  decision.businessKeys.push({ key: action.key, fingerprint: effects });
  raiseOutcome(decision, "unchanged");
  return true;
}

function enterInLedger(decision: Decision, { events, businessKeys }: View): void {
  const { requestId, itemIndex, evaluation } = decision.entry;
  for (const { key, fingerprint } of decision.businessKeys) {
    businessKeys.set(key, { fingerprint, requestId, itemIndex });
  }
  if (!evaluation.event?.key) return;
  const { key, fingerprint, context, reads } = evaluation.event;
  events.set(key, { fingerprint, reads: context.serialise(reads), requestId, itemIndex });
  decision.isFirstCopy = true;
}

function waiting(entry: Entry, { rowId, needsCommit = false }: MissingRow): Decision {
  // While it waited it could not be edited again, and a mistyped key would wait in vain.
  if (entry.isOpenEdit && !needsCommit) {
    const message = `The edit needs a row of ${describeRowId(rowId)} that is not there.`;
    return refused(entry, rejection("edit_without_effect", message));
  }
  if (entry.deadlineAt === null) {
    const message = `Its row of ${describeRowId(rowId)} did not appear in time.`;
    return refused(entry, rejection("wait_expired", message));
  }
  return { ...withoutEffects(entry, "waiting"), waitsFor: rowId, runsNextTurn: needsCommit };
}

function refused(entry: Entry, reason: Rejection): Decision {
  return {
    ...withoutEffects(entry, "rejected"),
    rejection: entry.isErased ? withoutText(reason) : reason,
  };
}
