import type { Config } from "../../define/config.ts";
import type { TargetTable } from "../../define/target-table.ts";
import type { Outcome, Rejection } from "../../formats/outcomes.ts";
import type { Place } from "../../formats/stamp.ts";
import type { Erased } from "./erased.ts";
import type { Evaluation } from "./evaluate.ts";
import type { OwedCall } from "./owed-calls.ts";
import type { RowView } from "./planned-rows.ts";
import type { RowWrite } from "./row-state.ts";

/** An item about to be decided. */
export interface Entry extends Place {
  source: string;
  tenant: string | null;
  requestId: string;
  attempt: number;
  evaluation: Evaluation;
  /** The hash of its subject. Empty if it names none, and null if its source has none. */
  subject: string | null;
  /** That subject has been erased. It is known once the view is read. */
  isErased?: true;
  /** The outcome that it had, if it runs again. */
  previous: Outcome | null;
  /** It is an operator's edit that has yet to take effect. It stays a dead letter unless it does. */
  isOpenEdit: boolean;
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
export interface View extends RowView {
  events: Map<string, LedgerEntry>;
  businessKeys: Map<string, LedgerEntry>;
  /** Set if one of the subjects that the chunk touches has been erased. */
  erased?: Erased;
}

export interface PlannedWrite extends RowWrite {
  rowId: string;
  /** The ids that the row gains under its table's other unique keys. */
  otherIds: readonly string[];
  wasPresent: boolean;
  wakes: boolean;
}

/** An item's outcome and all that must be written for it, together or not at all. */
export interface Decision {
  entry: Entry;
  outcome: Outcome;
  rejection: Rejection | null;
  waitsFor: string | null;
  /** It waits only for this chunk to commit. */
  runsNextTurn: boolean;
  /** It waits, or did until a later item of the chunk wrote its row. */
  hasWaited: boolean;
  /** Its event enters the ledger. */
  isFirstCopy: boolean;
  tie: boolean;
  flagged: string | null;
  writes: PlannedWrite[];
  /** Those of deleted rows, and the marks of replaced scopes. */
  tombstones: { rowId: string; table: TargetTable; stamp: string; isMark: boolean }[];
  businessKeys: { key: string; fingerprint: string }[];
  calls: OwedCall[];
}

export interface Planning {
  view: View;
  config: Pick<Config, "destinations" | "targets">;
  /** Takes a parent for present unless it is known to be deleted. */
  presumesParents?: boolean;
}

export function emptyView(): View {
  return {
    rows: new Map(),
    needed: new Map(),
    groups: new Map(),
    unread: new Set(),
    events: new Map(),
    businessKeys: new Map(),
  };
}

export function withoutEffects(entry: Entry, outcome: Outcome): Decision {
  return {
    entry,
    outcome,
    rejection: null,
    waitsFor: null,
    runsNextTurn: false,
    hasWaited: false,
    isFirstCopy: false,
    tie: false,
    flagged: null,
    writes: [],
    tombstones: [],
    businessKeys: [],
    calls: [],
  };
}

/** An item's outcome is that of the action whose outcome is furthest to the right here. */
const PRECEDENCE: readonly Outcome[] = ["duplicate", "unchanged", "stale", "applied"];

export function raiseOutcome(decision: Decision, outcome: Outcome): void {
  if (PRECEDENCE.indexOf(outcome) > PRECEDENCE.indexOf(decision.outcome))
    decision.outcome = outcome;
}
