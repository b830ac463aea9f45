import {
  type Action,
  changesTable,
  everyAction,
  isWrite,
  mapTableActions,
  needsLedger,
  type TableAction,
  type WriteAction,
} from "../../define/actions.ts";
import type { Config } from "../../define/config.ts";
import type { TargetTable } from "../../define/target-table.ts";
import { type Rejection, rejection } from "../../formats/outcomes.ts";
import { type Cell, rowId } from "../../formats/row-id.ts";
import { type Decision, type Entry, emptyView, type View } from "./decision.ts";
import { type Evaluation, rejected } from "./evaluate.ts";
import { namesRows } from "./lookups.ts";
import { plan } from "./plan.ts";
import { cellOf } from "./related-rows.ts";
import { ABSENT, type RowState } from "./row-state.ts";

/** A row that an export names. */
interface ExpectedRow {
  key: readonly Cell[];
  targets: TargetTable[];
  /** The items that wrote it, in the export's order. */
  items: number[];
}

/** An item with an `add` or a `send`. No row shows that it ran, but the ledger does. */
interface GuardedItem {
  index: number;
  eventKey: string | null;
  businessKeys: string[];
}

/**
 * What the tables would hold if they had been sent an export and nothing else. The export is
 * planned against empty tables, so that copies, versions and `once` count as in a real run.
 */
export class Expectation {
  readonly rows = new Map<string, ExpectedRow>();
  /** The ids of the scopes whose whole content the export gives. */
  readonly scopes = new Map<string, TargetTable>();
  readonly guarded: GuardedItem[] = [];
  readonly rejected: (Rejection & { index: number })[] = [];
  /** The ledger keys of the events that took effect, by item. */
  readonly eventKeys = new Map<number, string>();
  readonly #view: View = emptyView();
  readonly #config: Config;

  constructor(config: Config) {
    this.#config = config;
  }

  /** Its lookups must have been filled in from the real tables. */
  add(entry: Entry): void {
    const { evaluation } = entry;
    const actions = mapTableActions(evaluation.actions, withoutLookups);
    const comparable = unknownKeyIn(evaluation) ?? {
      ...evaluation,
      actions: mapTableActions(actions, asComparable),
    };
    const planning = { view: this.#view, config: this.#config, presumesParents: true };
    for (const decision of plan([{ ...entry, evaluation: comparable }], planning)) {
      this.#note(decision, actions);
    }
  }

  stateOf(id: string): RowState {
    return this.#view.rows.get(id) ?? ABSENT;
  }

  #note(decision: Decision, actions: readonly Action[]): void {
    const { itemIndex: index, evaluation } = decision.entry;
    if (decision.rejection) this.rejected.push({ index, ...decision.rejection });
    if (decision.rejection || decision.outcome === "duplicate") return;
    const eventKey = evaluation.event?.key ?? null;
    if (eventKey) this.eventKeys.set(index, eventKey);

    const listed = everyAction(actions.filter(changesTable)).filter(isWrite);
    // A stale write counts too: an `update` cannot be sent without the older item that makes its row.
    const writes = [...decision.writes.map(({ action }) => action), ...listed];
    for (const action of writes) this.#noteWrite(action, index);
    for (const { rowId, table, isMark } of decision.tombstones) {
      if (isMark) this.scopes.set(rowId, table);
    }

    const isGuardedByEvent = actions.some(needsLedger);
    const businessKeys = decision.businessKeys.map(({ key }) => key);
    if (!isGuardedByEvent && businessKeys.length === 0) return;
    this.guarded.push({ index, eventKey: isGuardedByEvent ? eventKey : null, businessKeys });
  }

  #noteWrite({ table, key }: WriteAction, index: number): void {
    const id = rowId(table, key);
    const row = this.rows.get(id) ?? { key, targets: [], items: [] };
    if (!row.targets.includes(table)) row.targets.push(table);
    if (row.items.at(-1) !== index) row.items.push(index);
    this.rows.set(id, row);
  }
}

/**
 * An export may start in the middle of a history. So an `update` need not wait for its row, and
 * an `add` says only that its row exists: the total also holds amounts from outside the export.
 */
function asComparable<Some extends TableAction>(action: Some): Some {
  if (action.kind === "update") return { ...action, kind: "upsert" };
  if (action.kind === "add") return { ...action, kind: "insert", values: {} };
  return action;
}

/** A lookup that finds nothing today says nothing of what it found then, so its column is not compared. */
function withoutLookups<Some extends TableAction>(action: Some): Some {
  if (!action.lookups) return action;
  const unknown = action.lookups.map(({ column }) => column.name);
  const values = Object.entries(action.values).filter(
    ([name, cell]) => cell !== null || !unknown.includes(name),
  );
  return { ...action, values: Object.fromEntries(values), lookups: undefined };
}

/** Rejects an item whose rows cannot be named, since a lookup for their key finds nothing. */
function unknownKeyIn({ event, actions }: Evaluation): Evaluation | undefined {
  for (const action of everyAction(actions).filter(changesTable)) {
    const lookup = action.lookups?.find(
      (one) => namesRows(action, one) && cellOf(action, one.column.name) === null,
    );
    if (!lookup) continue;
    const message = `${lookup.column.label} is looked up in ${lookup.from.name}, which has no such row.`;
    return rejected(event, rejection("constraint", message));
  }
  return undefined;
}
