import { is, SQL } from "drizzle-orm";
import type { WriteAction } from "../../define/actions.ts";
import type { TargetColumn, TargetTable } from "../../define/target-table.ts";
import { toCell } from "../../define/to-cell.ts";
import type { Cell } from "../../formats/row-id.ts";
import {
  type ColumnStamps,
  formatColumnStamps,
  INSERTED,
  isReceivedAfter,
  laterOf,
  type Place,
  parseColumnStamps,
  versionOf,
} from "../../formats/stamp.ts";
import { isSameCell, type RowChange, type RowState, untouched, written } from "./row-state.ts";

// The ordering rules for a row whose stamp lists its columns.

/**
 * Whether a target's stamps say which write set which column. A child's do even if it does not merge,
 * so that a write which waited for its parent can tell what the writes that passed it have set.
 */
export function listsColumns({ mergesColumns, references }: TargetTable): boolean {
  return mergesColumns || references.length > 0;
}

export function columnStampsOf(table: TargetTable, row: RowState): ColumnStamps {
  return parseColumnStamps(row.stamps[table.stamp?.name ?? ""] ?? "", table.columns.keys());
}

/** The stamp to store for a write that is its row's newest. */
export function stampAfter(
  { table, values }: WriteAction,
  row: RowState,
  stamp: string,
  deleted: string,
): string {
  if (!listsColumns(table)) return stamp;
  const names = Object.keys(values);
  // A plain stamp says as much.
  if (!table.mergesColumns && names.length === table.columns.size) return stamp;
  const before = row.present ? columnStampsOf(table, row) : { deleted, byColumn: new Map() };
  for (const name of names) before.byColumn.set(name, stamp);
  return formatColumnStamps({ ...before, newest: stamp });
}

/** Sets the columns that no newer write has. `floor` is the newest delete known beside the row. */
export function mergeColumns(
  action: WriteAction,
  row: RowState,
  stamp: string,
  floor: string,
): RowChange {
  const { newest, deleted, byColumn } = columnStampsOf(action.table, row);
  if (stamp < laterOf(deleted, floor)) return untouched("stale", row);
  const cells = Object.entries(action.values);
  const tie = cells.some(([name, cell]) => {
    const rival = byColumn.get(name) ?? stamp;
    const isEqual = action.version !== "" && rival !== stamp && versionOf(rival) === action.version;
    return isEqual && !isSameCell(row.cells[name], cell);
  });
  const won = cells.filter(([name]) => stamp >= (byColumn.get(name) ?? ""));
  if (won.length === 0 && stamp < newest) return untouched("stale", row, tie);

  for (const [name] of won) byColumn.set(name, stamp);
  const stamps = { newest: laterOf(newest, stamp), deleted, byColumn };
  if (won.length < cells.length)
    return { ...setting(won, action, row, stamps), tie, lostColumns: true };
  return written(row, { kind: action.kind, action, stamp: formatColumnStamps(stamps) }, tie);
}

/**
 * A delete that is older than its row's newest write. In order, it would have deleted the row and
 * that write made it again. So the row stays, and loses what was written before the delete.
 */
export function outliveDelete(
  action: WriteAction,
  row: RowState,
  stamp: string,
  floor: string,
): RowChange {
  const { newest, deleted, byColumn } = columnStampsOf(action.table, row);
  const older = [...action.table.columns.values()].filter(
    ({ name }) => byColumn.has(name) && (byColumn.get(name) ?? "") <= stamp,
  );
  if (stamp <= laterOf(deleted, floor) && older.length === 0) return untouched("stale", row);
  for (const { name } of older) byColumn.delete(name);
  const stamps = { newest, deleted: laterOf(deleted, stamp), byColumn };
  const change = setting(older.flatMap(emptied), action, row, stamps);
  return { ...change, outcome: older.length > 0 ? "applied" : "stale", lostColumns: true };
}

/** A column's name with what a new row would hold in it. None if that needs SQL, or a value. */
function emptied(column: TargetColumn): [string, Cell][] {
  const { default: fixed, defaultFn, notNull } = column.definition;
  const value = fixed ?? defaultFn?.() ?? null;
  return is(value, SQL) || (value === null && notNull)
    ? []
    : [[column.name, toCell(column, value)]];
}

/** An `insert` that waited undoes a later `insert`, and sets the columns that no other write has. */
export function fillColumns(
  action: WriteAction,
  row: RowState,
  stamp: string,
  place: Place,
): RowChange {
  const { table, values } = action;
  const { newest, deleted, byColumn } = columnStampsOf(table, row);
  const cameFirst = [...byColumn.values()].every((other) => isReceivedAfter(other, place));
  if (!cameFirst || isReceivedAfter(deleted, place)) return untouched("unchanged", row);
  const isOpen = (other = INSERTED): boolean => other.startsWith(INSERTED);
  // Only where stamps list columns is it known which of them the later one set.
  const undone = [...(listsColumns(table) ? table.columns.values() : [])].filter(
    ({ name }) => byColumn.has(name) && isOpen(byColumn.get(name)) && !(name in values),
  );
  const own = Object.entries(values).filter(([name]) => isOpen(byColumn.get(name)));
  for (const { name } of undone) byColumn.delete(name);
  for (const [name] of own) byColumn.set(name, stamp);
  const stamps = { newest: isOpen(newest) ? stamp : newest, deleted, byColumn };
  return setting([...own, ...undone.flatMap(emptied)], action, row, stamps);
}

/** As an `update`, since an upsert would have to name every required column. */
function setting(
  cells: readonly (readonly [string, Cell])[],
  action: WriteAction,
  row: RowState,
  stamps: ColumnStamps,
): RowChange {
  const some: WriteAction = { ...action, kind: "update", values: Object.fromEntries(cells) };
  return written(row, { kind: "update", action: some, stamp: formatColumnStamps(stamps) });
}
