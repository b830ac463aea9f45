import { type Action, GUARDED_BY, isWrite, type WriteAction } from "../../define/actions.ts";
import { rowId } from "../../formats/row-id.ts";
import { isReceivedAfter, newestOf, stampOf } from "../../formats/stamp.ts";
import type { Entry, Snapshot } from "./decision.ts";
import { ABSENT } from "./row-state.ts";

export interface Tombstone {
  rowId: string;
  stampColumn: string;
  stamp: string;
}

/** What has happened to rows that a target's own stamp and tombstone do not show. */
interface RowHistory {
  /** The ids of rows that an `add` may have changed. */
  addedTo: ReadonlySet<string>;
  /** By row id, those of every target on the table. */
  tombstones: ReadonlyMap<string, readonly Tombstone[]>;
}

/**
 * An item as a rebuild runs it: only the writes that a stamp orders, since only those end the same
 * however often they run.
 */
export function forRebuild(entry: Entry, snapshot: Snapshot, history: RowHistory): Entry {
  const keep = (action: Action): Action[] => {
    if (action.kind === "once") {
      const first = snapshot.businessKeys.get(action.key);
      const isOwn = first?.requestId === entry.requestId && first.itemIndex === entry.itemIndex;
      return isOwn ? action.actions.flatMap(keep) : [];
    }
    if (action.kind === "replace") return [{ ...action, rows: action.rows.flatMap(keepWrite) }];
    return isWrite(action) && GUARDED_BY[action.kind] === "stamp" ? keepWrite(action) : [];
  };
  const keepWrite = (action: WriteAction): WriteAction[] => {
    const id = rowId(action.table, action.key);
    const row = snapshot.rows.get(id) ?? ABSENT;
    const column = action.table.stamp?.name ?? "";
    const stamp = stampOf(action.version, entry);
    const wroteLast = newestOf(row.stamps[column] ?? "") === stamp;
    // A later `remove` through another target deleted the row. It left no tombstone for this
    // target's stamp column, so this write would bring the row back. The versions of two
    // targets do not compare, so later means by receipt.
    const isRemovedSince = history.tombstones
      .get(id)
      ?.some(
        (tombstone) => tombstone.stampColumn !== column && isReceivedAfter(tombstone.stamp, entry),
      );
    if (isRemovedSince && !wroteLast) return [];
    if (!row.present) return [action];
    // An `insert` or `add` has made the row again since this `remove`. A rebuild does not repeat
    // those, so it must not repeat the `remove` either.
    const isPutBack = row.tombstones[column] === stamp && !wroteLast;
    if (isPutBack) return [];
    if (!history.addedTo.has(id)) return [action];
    if (action.kind === "remove") return [];
    const values = Object.entries(action.values).filter(([name]) => !isNumber(row.cells[name]));
    return [{ ...action, values: Object.fromEntries(values) }];
  };
  const actions = entry.evaluation.actions.flatMap(keep);
  return { ...entry, evaluation: { ...entry.evaluation, actions } };
}

function isNumber(cell: unknown): boolean {
  return typeof cell === "number" || typeof cell === "bigint";
}
