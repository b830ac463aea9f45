import type { Action, WriteAction } from "./actions.ts";
import type { Entry, Snapshot } from "./plan.ts";
import { ABSENT } from "./row-change.ts";
import { rowId } from "./row-id.ts";
import { stampOf } from "./stamp.ts";

/**
 * An item as a rebuild runs it: only the writes that a stamp orders, since only those end the same
 * however often they run. `addedTo` holds the ids of rows that an `add` may have changed.
 */
export function forRebuild(entry: Entry, snapshot: Snapshot, addedTo: ReadonlySet<string>): Entry {
  const keep = (action: Action): WriteAction[] => {
    if (action.kind === "once") {
      const first = snapshot.businessKeys.get(action.key);
      const isOwn = first?.requestId === entry.requestId && first.itemIndex === entry.itemIndex;
      return isOwn ? action.actions.flatMap(keep) : [];
    }
    if (action.kind === "send" || action.kind === "add" || action.kind === "insert") return [];

    const id = rowId(action.table, action.key);
    const row = snapshot.rows.get(id) ?? ABSENT;
    if (!row.present) return [action];
    // What an `insert` or `add` did since leaves no newer stamp, and could not be done again.
    const column = action.table.stamp?.name ?? "";
    const stamp = stampOf(action.version, entry);
    const isPutBack = row.tombstones[column] === stamp && row.stamps[column] !== stamp;
    if (isPutBack) return [];
    if (!addedTo.has(id)) return [action];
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
