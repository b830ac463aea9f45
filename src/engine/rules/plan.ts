import { type Action, effectsFingerprint, type OnceAction } from "../../define/actions.ts";
import type { Config } from "../../define/config.ts";
import { ItemError, type Outcome, type Rejection, rejection } from "../../formats/outcomes.ts";
import { describeRowId, rowId } from "../../formats/row-id.ts";
import type { Place } from "../../formats/stamp.ts";
import { conflictOf } from "./conflict.ts";
import type { Evaluation } from "./evaluate.ts";
import { type AskedCall, type OwedCall, owedCalls } from "./owed-calls.ts";
import { ABSENT, changeRow, type RowState, type RowWrite } from "./row-change.ts";
import { checkVersionKind } from "./version-kinds.ts";

/** An item about to be decided. */
export interface Entry extends Place {
  source: string;
  requestId: string;
  attempt: number;
  evaluation: Evaluation;
  /** The outcome that it had, if it runs again. */
  previous: Outcome | null;
  /** The row that it waited for, if it was woken. */
  waitedFor: string | null;
  /** Until when it waits at least, should its row be missing. Null once its wait is over. */
  deadlineAt: number | null;
}

export interface LedgerEntry {
  fingerprint: string;
  /** JSON of an event's `ContextReads`, if its handler read any. */
  reads?: string | null;
  requestId: string;
  itemIndex: number;
}

/** The part of the database that a chunk's items touch. What is not in it does not exist. */
export interface Snapshot {
  rows: Map<string, RowState>;
  events: Map<string, LedgerEntry>;
  businessKeys: Map<string, LedgerEntry>;
}

/** An item's outcome and all that must be written for it, together or not at all. */
export interface Decision {
  entry: Entry;
  outcome: Outcome;
  rejection: Rejection | null;
  waitsFor: string | null;
  /** It waits, or did until a later item of the chunk wrote its row. */
  hasWaited: boolean;
  /** Its event enters the ledger. */
  isFirstCopy: boolean;
  tie: boolean;
  flagged: string | null;
  writes: (RowWrite & { rowId: string; wasPresent: boolean; wakes: boolean })[];
  businessKeys: { key: string; fingerprint: string }[];
  calls: OwedCall[];
}

interface Planning {
  snapshot: Snapshot;
  config: Pick<Config, "destinations" | "targets">;
}

/**
 * Decides the items of one source in turn, each against the snapshot as those before it left it,
 * so that a chunk ends as its items would one by one. The snapshot is changed in place. Decisions
 * come in the order of their effects: an item that waited follows the one that wrote its row.
 */
export function plan(entries: readonly Entry[], planning: Planning): Decision[] {
  const decisions: Decision[] = [];
  const parked = new Map<string, Decision[]>();
  for (const entry of entries) {
    const runnable = [entry];
    for (const next of runnable) {
      const decision = decideItem(next, planning);
      const { waitsFor } = decision;
      decision.hasWaited = waitsFor !== null || next !== entry;
      if (waitsFor) parked.set(waitsFor, [...(parked.get(waitsFor) ?? []), decision]);
      else decisions.push(decision);
      if (parked.size === 0) continue;
      for (const { rowId } of decision.writes) {
        runnable.push(...(parked.get(rowId) ?? []).map((woken) => woken.entry));
        parked.delete(rowId);
      }
    }
  }
  return decisions.concat(...parked.values());
}

function decideItem(entry: Entry, planning: Planning): Decision {
  const { event, actions, rejection: reason } = entry.evaluation;
  // The ledger comes first: a copy of a finished event is a duplicate, whatever the schema says.
  const done = event?.key ? planning.snapshot.events.get(event.key) : undefined;
  if (event && done) {
    const conflict = conflictOf(event, done);
    return conflict
      ? refused(entry, rejection("conflict", conflict))
      : withoutEffects(entry, "duplicate");
  }
  if (reason) return refused(entry, reason);
  if (actions.length === 0) return withoutEffects(entry, "ignored");
  try {
    return new ItemPlan(entry, planning).decide();
  } catch (error) {
    if (error instanceof ItemError) return refused(entry, rejection(error.code, error.message));
    throw error;
  }
}

function withoutEffects(entry: Entry, outcome: Outcome): Decision {
  return {
    entry,
    outcome,
    rejection: null,
    waitsFor: null,
    hasWaited: false,
    isFirstCopy: false,
    tie: false,
    flagged: null,
    writes: [],
    businessKeys: [],
    calls: [],
  };
}

function refused(entry: Entry, reason: Rejection): Decision {
  return { ...withoutEffects(entry, "rejected"), rejection: reason };
}

/** An item's outcome is that of the action whose outcome is furthest to the right here. */
const PRECEDENCE: readonly Outcome[] = ["duplicate", "unchanged", "stale", "applied"];

/** Decides one item. Its changes reach the snapshot only if every one of its actions can be done. */
class ItemPlan {
  readonly #entry: Entry;
  readonly #planning: Planning;
  readonly #decision: Decision;
  readonly #rows = new Map<string, RowState>();
  readonly #sends: AskedCall[] = [];
  readonly #overtaken = new Set<Action>();

  constructor(entry: Entry, planning: Planning) {
    this.#entry = entry;
    this.#planning = planning;
    this.#decision = withoutEffects(entry, "duplicate");
  }

  decide(): Decision {
    const missingRow = this.#run(this.#entry.evaluation.actions, null);
    if (missingRow) return this.#wait(missingRow);
    // Sends come last, since any write of the item may show it to be stale.
    if (this.#sends.length > 0) this.#oweCalls();
    this.#applyToSnapshot();
    return this.#decision;
  }

  /** Returns the id of the first row that must exist and does not. */
  #run(actions: readonly Action[], businessKey: string | null): string | null {
    for (const action of actions) {
      if (action.kind === "send") {
        this.#sends.push({ action, businessKey });
      } else if (action.kind === "once") {
        const missingRow = this.#isFirstTime(action) && this.#run(action.actions, action.key);
        if (missingRow) return missingRow;
      } else {
        const id = rowId(action.table, action.key);
        const row = this.#rows.get(id) ?? this.#planning.snapshot.rows.get(id) ?? ABSENT;
        checkVersionKind(action, row, this.#planning.config.targets);
        const change = changeRow(action, row, this.#entry);
        if (change.outcome === "waiting") return id;
        this.#rows.set(id, change.after);
        this.#raiseOutcome(change.outcome);
        if (change.outcome === "stale") this.#overtaken.add(action);
        this.#decision.tie ||= change.tie;
        if (!change.write) continue;
        const { kind, stamp } = change.write;
        this.#decision.writes.push({
          kind,
          action,
          stamp,
          rowId: id,
          wasPresent: row.present,
          wakes: row.awaited,
        });
      }
    }
    return null;
  }

  #isFirstTime(action: OnceAction): boolean {
    const effects = effectsFingerprint(action);
    const done =
      this.#planning.snapshot.businessKeys.get(action.key) ??
      this.#decision.businessKeys.find(({ key }) => key === action.key);
    if (done) {
      if (done.fingerprint !== effects) this.#decision.flagged = action.key;
      return false;
    }
    this.#decision.businessKeys.push({ key: action.key, fingerprint: effects });
    this.#raiseOutcome("unchanged");
    return true;
  }

  #oweCalls(): void {
    const { source, evaluation } = this.#entry;
    const item = { source, evaluation, overtaken: this.#overtaken };
    this.#decision.calls = owedCalls(this.#sends, item, this.#planning.config);
    if (this.#decision.calls.length > 0) this.#raiseOutcome("applied");
  }

  #wait(id: string): Decision {
    if (this.#entry.deadlineAt === null) {
      const message = `Its row of ${describeRowId(id)} did not appear in time.`;
      return refused(this.#entry, rejection("wait_expired", message));
    }
    return { ...withoutEffects(this.#entry, "waiting"), waitsFor: id };
  }

  #raiseOutcome(outcome: Outcome): void {
    if (PRECEDENCE.indexOf(outcome) > PRECEDENCE.indexOf(this.#decision.outcome)) {
      this.#decision.outcome = outcome;
    }
  }

  #applyToSnapshot(): void {
    const { rows, events, businessKeys } = this.#planning.snapshot;
    const { requestId, itemIndex, evaluation } = this.#entry;
    for (const [id, row] of this.#rows) rows.set(id, row);
    for (const { key, fingerprint } of this.#decision.businessKeys) {
      businessKeys.set(key, { fingerprint, requestId, itemIndex });
    }
    if (!evaluation.event?.key) return;
    const { key, fingerprint, context, reads } = evaluation.event;
    events.set(key, { fingerprint, reads: context.serialise(reads), requestId, itemIndex });
    this.#decision.isFirstCopy = true;
  }
}
