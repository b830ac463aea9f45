import { MAX_KEY_BYTES } from "../../base/limits.ts";
import type { LookupCell, TableAction } from "../../define/actions.ts";
import { checkNullable } from "../../define/make-writes.ts";
import type { Reference } from "../../define/target-table.ts";
import { copyCell } from "../../define/to-cell.ts";
import { ItemError } from "../../formats/outcomes.ts";
import { asCell, type Cell, rowId } from "../../formats/row-id.ts";
import { columnStampsOf } from "./merge-columns.ts";
import type { PlannedRows } from "./planned-rows.ts";
import { cellOf, findsParent } from "./related-rows.ts";

/** A lookup that gives no value yet. */
export interface UnmetLookup {
  lookup: LookupCell;
  rowId: string;
  /** Its row is there, but an earlier item of the chunk must commit before the value can be used. */
  needsCommit: boolean;
}

/** Whether it says which row or scope an action is about. */
export function namesRows({ table }: TableAction, { column }: LookupCell): boolean {
  return column.isKey || table.scope?.key.includes(column) === true;
}

/** Whether its value names a row that must be read, and so must be known before that read. */
export function isReadFirst(action: TableAction, lookup: LookupCell): boolean {
  const namesParent = (reference: Reference): boolean =>
    reference.columns.includes(lookup.column) && !findsParent(lookup, reference);
  return namesRows(action, lookup) || action.table.references.some(namesParent);
}

/** The action with the cells of the rows that are found. The others stay null. */
export function withFoundCells<Some extends TableAction>(
  action: Some,
  lookups: readonly LookupCell[],
  rows: PlannedRows,
): Some {
  let filled = action;
  for (const lookup of lookups) {
    const found = rows.find(lookup)?.(lookup.take.name) ?? null;
    filled = withCell(filled, lookup, copyCell(lookup.take, lookup.column, found));
  }
  return filled;
}

/** Fills in an action's lookups from the rows as the plan has them now. `stamp` is the action's. */
export function lookUp<Some extends TableAction>(
  given: Some,
  rows: PlannedRows,
  stamp: string,
): { action: Some; unmet: UnmetLookup[] } {
  let action = given;
  const unmet: UnmetLookup[] = [];
  for (const lookup of given.lookups ?? []) {
    const cell = cellFor(given, lookup, rows, stamp);
    if (typeof cell === "object" && cell !== null) {
      unmet.push({ ...cell, lookup, rowId: rowId(lookup.from, lookup.key) });
      continue;
    }
    if (cell === null) checkNullable(lookup.column);
    action = withCell(action, lookup, cell);
  }
  return { action, unmet };
}

function cellFor(
  action: TableAction,
  lookup: LookupCell,
  rows: PlannedRows,
  stamp: string,
): Cell | { needsCommit: boolean } {
  const { column, take } = lookup;
  const row = rows.find(lookup);
  if (!row) {
    const kept = cellOfFirstRun(action, lookup, rows, stamp);
    if (kept !== undefined) return kept;
    if (lookup.ifMissing === "null") return null;
    // The sweep would find the row and wake the item, which would delete it again.
    if (rows.before().find(lookup)) throw setByOwnItem(lookup);
    return { needsCommit: false };
  }
  const found = row(take.name);
  if (String(found).length > MAX_KEY_BYTES) {
    const message = `A lookup takes up to ${MAX_KEY_BYTES} characters, and ${take.label} has more.`;
    throw new ItemError("too_large", message);
  }
  const cell = found === undefined ? undefined : copyCell(take, column, found);
  // The rows that the action names were read by the cell that it holds already.
  const isRead = !isReadFirst(action, lookup) || cell === cellOf(action, column.name);
  if (cell !== undefined && isRead) return cell;
  const earlier = rows.before().find(lookup);
  if (earlier && earlier(take.name) === found) return { needsCommit: true };
  throw setByOwnItem(lookup);
}

function setByOwnItem({ column, take }: LookupCell): ItemError {
  return new ItemError(
    "invalid_action",
    `${column.label} is looked up in ${take.label}, which this same item changes, too late for that. ` +
      "Give the value itself, or write that row in an earlier item.",
  );
}

/** A rebuild keeps what this very item found then, if that row has gone since. */
function cellOfFirstRun(
  { table, key }: TableAction,
  { column }: LookupCell,
  rows: PlannedRows,
  stamp: string,
): Cell | undefined {
  const row = rows.before().get(rowId(table, key));
  const writer = columnStampsOf(table, row).byColumn.get(column.name);
  return writer === stamp && !column.isKey ? asCell(row.cells[column.name]) : undefined;
}

function withCell<Some extends TableAction>(
  action: Some,
  { column }: LookupCell,
  cell: Cell,
): Some {
  const { table, key, values } = action;
  if (column.isKey) return { ...action, key: key.with(table.key.indexOf(column), cell) };
  // A rebuild may have taken the column out.
  return column.name in values ? { ...action, values: { ...values, [column.name]: cell } } : action;
}
