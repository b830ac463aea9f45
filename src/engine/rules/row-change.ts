import type { WriteAction } from "../../define/actions.ts";
import { ItemError } from "../../formats/outcomes.ts";
import type { StoredCell } from "../../formats/row-id.ts";
import {
  INSERTED,
  isReceivedAfter,
  laterOf,
  newestOf,
  type Place,
  stampOf,
  versionOf,
} from "../../formats/stamp.ts";
import {
  fillColumns,
  listsColumns,
  mergeColumns,
  outliveDelete,
  stampAfter,
} from "./merge-columns.ts";
import { ABSENT, holds, type RowChange, type RowState, untouched, written } from "./row-state.ts";

/**
 * What one action does to one row, or null if it must wait for the row. These are the ordering rules.
 * `mark` is the stamp of the newest `replace` or snapshot of the row's scope, if there is one.
 */
export function changeRow(
  action: WriteAction,
  row: RowState,
  place: Place,
  mark = "",
): RowChange | null {
  if (action.kind === "add") return add(action, row);
  const column = action.table.stamp?.name ?? "";
  const tombstone = row.tombstones[column] ?? "";
  const deleted = laterOf(tombstone, mark);
  if (action.kind === "insert") return insert(action, row, place, deleted);

  const stamp = stampOf(action.version, place);
  const stored = newestOf(row.stamps[column] ?? "");
  if (action.table.mergesColumns && row.present) {
    // A mark has not deleted a row that is as new as itself.
    const floor = stored < mark ? deleted : tombstone;
    if (action.kind !== "remove") return mergeColumns(action, row, stamp, floor);
    if (stamp < stored) return outliveDelete(action, row, stamp, floor);
  }

  const newest = laterOf(stored, deleted);
  const tie =
    action.version !== "" &&
    stamp !== newest &&
    action.version === versionOf(newest) &&
    (action.kind === "remove" ? row.present : !holds(row, action));
  // An equal stamp is this same item: its own earlier action, or its first run before a rebuild.
  if (stamp < newest) return untouched("stale", row, tie);
  if (action.kind === "remove") {
    const after = { ...ABSENT, tombstones: { ...row.tombstones, [column]: stamp } };
    const outcome = row.present || !tombstone ? "applied" : "unchanged";
    return { outcome, tie, write: { kind: "remove", action, stamp }, after };
  }
  if (action.kind === "update" && !row.present) {
    return stamp === deleted ? untouched("stale", row) : null;
  }
  const write = { kind: action.kind, action, stamp: stampAfter(action, row, stamp, deleted) };
  return written(row, write, tie);
}

function insert(action: WriteAction, row: RowState, place: Place, deleted: string): RowChange {
  if (row.present) return untouched("unchanged", row);
  if (stampOf("", place) < deleted) return untouched("stale", row);
  const stamp = action.table.stamp
    ? stampAfter(action, row, stampOf(INSERTED, place), deleted)
    : null;
  return written(row, { kind: "insert", action, stamp });
}

/**
 * The same for an item that has waited. Items that were received after it may have written its row
 * meanwhile, and it takes the place that it would have had without the wait.
 */
export function changeAfterWait(
  action: WriteAction,
  row: RowState,
  place: Place,
  mark: string,
): RowChange | null {
  const change = changeRow(action, row, place, mark);
  if (!row.present || change?.write) return change;
  if (action.kind === "insert") return insertAfterWait(action, row, place);
  const { table, kind, version } = action;
  if (table.mergesColumns || !listsColumns(table) || kind === "add" || kind === "remove")
    return change;
  const deleted = laterOf(row.tombstones[table.stamp?.name ?? ""] ?? "", mark);
  return mergeColumns(action, row, stampOf(version, place), deleted);
}

/** Where it cannot tell who made the row, or would undo an `add`, other content shows as a tie. */
function insertAfterWait(action: WriteAction, row: RowState, place: Place): RowChange {
  const column = action.table.stamp?.name ?? "";
  const stored = row.stamps[column] ?? "";
  const wasDeleted = stampOf("", place) < (row.tombstones[column] ?? "");
  if (wasDeleted || (stored && !isReceivedAfter(stored, place))) return untouched("unchanged", row);
  if (row.hasNoAdds && (listsColumns(action.table) ? stored : stored.startsWith(INSERTED))) {
    return fillColumns(action, row, stampOf(INSERTED, place), place);
  }
  return untouched("unchanged", row, !holds(row, action));
}

function add(action: WriteAction, row: RowState): RowChange | null {
  if (!row.present) {
    const columns = [...action.table.columns.values()];
    // Making the row would mean inventing what its other required columns hold.
    if (columns.some(({ name, required }) => required && !(name in action.values))) return null;
    return written(row, { kind: "insert", action, stamp: null });
  }
  const amounts = Object.entries(action.values);
  if (amounts.every(([, amount]) => amount === 0)) return untouched("unchanged", row);
  const sums = amounts.map(([name, amount]) => [
    name,
    sumOf(action, name, row.cells[name], Number(amount)),
  ]);
  const after = { ...row, cells: { ...row.cells, ...Object.fromEntries(sums) }, hasNoAdds: false };
  return { outcome: "applied", tie: false, write: { kind: "add", action, stamp: null }, after };
}

/** SQLite would silently turn an integer past 64 bits into a real, and a real into Infinity. */
function sumOf(
  { table }: WriteAction,
  name: string,
  stored: StoredCell | undefined,
  amount: number,
): number | bigint {
  const isInteger = table.columns.get(name)?.isInteger;
  const isExact = isInteger && Number.isInteger(amount) && /^-?\d+$/.test(String(stored ?? 0));
  const sum = isExact ? BigInt(stored ?? 0) + BigInt(amount) : (Number(stored) || 0) + amount;
  const fits = isInteger ? sum >= -(2n ** 63n) && sum < 2n ** 63n : Number.isFinite(sum);
  if (fits) return Number.isSafeInteger(Number(sum)) ? Number(sum) : sum;
  const range = isInteger ? "a 64-bit integer" : "a real number";
  const message = `Adding ${amount} would take ${table.name}.${name} past the range of ${range}.`;
  throw new ItemError("invalid_action", message);
}
