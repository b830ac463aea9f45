import { type Action, GUARDED_BY, isWrite, type WriteAction } from "../../define/actions.ts";
import type { TargetTable } from "../../define/target-table.ts";
import { rowId } from "../../formats/row-id.ts";
import { isReceivedAfter, newestOf, stampOf } from "../../formats/stamp.ts";
import type { Entry, View } from "./decision.ts";
import { scopeIdOf } from "./related-rows.ts";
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
  /** By the id of a row or a scope, those of every target on the table. */
  tombstones: ReadonlyMap<string, readonly Tombstone[]>;
  targets: readonly TargetTable[];
}

/**
 * An item as a rebuild runs it: only the writes that a stamp orders, since only those end the same
 * however often they run.
 */
export function forRebuild(entry: Entry, view: View, history: RowHistory): Entry {
  const keep = (action: Action): Action[] => {
    if (action.kind === "once") {
      const first = view.businessKeys.get(action.key);
      const isOwn = first?.requestId === entry.requestId && first.itemIndex === entry.itemIndex;
      return isOwn ? action.actions.flatMap(keep) : [];
    }
    if (action.kind === "replace") return [{ ...action, rows: action.rows.flatMap(keepWrite) }];
    return isWrite(action) && GUARDED_BY[action.kind] === "stamp" ? keepWrite(action) : [];
  };
  const keepWrite = (action: WriteAction): WriteAction[] => {
    const id = rowId(action.table, action.key);
    const row = view.rows.get(id) ?? ABSENT;
    const column = action.table.stamp?.name ?? "";
    const stamp = stampOf(action.version, entry);
    const wroteLast = newestOf(row.stamps[column] ?? "") === stamp;
    // A later `remove` through another target deleted the row. It left no tombstone for this
    // target's stamp column, so this write would bring the row back. The versions of two
    // targets do not compare, so later means by receipt.
    const isRemovedSince = (removedId: string): boolean | undefined =>
      history.tombstones
        .get(removedId)
        ?.some((other) => other.stampColumn !== column && isReceivedAfter(other.stamp, entry));
    if (isRemovedSince(id) && !wroteLast) return [];
    if (!row.present) {
      // A later list may have dropped the row or not, so it is left to that list to make it.
      const isListed =
        action.kind === "upsert" && otherScopesOf(action, history.targets).some(isRemovedSince);
      return [isListed ? { ...action, kind: "update" } : action];
    }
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

/** The ids of the scopes in which other targets on its table have a write's row. */
export function otherScopesOf(write: WriteAction, targets: readonly TargetTable[]): string[] {
  return targets
    .filter(
      (table) =>
        table.scope && table !== write.table && table.rowIdPrefix === write.table.rowIdPrefix,
    )
    .flatMap((table) => scopeIdOf({ ...write, table }) ?? []);
}

function isNumber(cell: unknown): boolean {
  return typeof cell === "number" || typeof cell === "bigint";
}
