/**
 * A row id names one row of a user's table in tombstones and in waiting items. It is JSON, so no
 * two keys share one: `["readings",["at","device_id"],["2026-03-01T10:00:00Z","pump-1"]]`. A scope's
 * id has the same form, with the scope's columns in the place of the key's.
 */

/** A value on its way to D1, inside JSON. A blob is hex and an integer past 2^53 is text. */
export type Cell = string | number | null;

export interface RowName {
  table: string;
  columns: string[];
  key: Cell[];
}

/** All of an id but the key and the last bracket, so that SQL can finish it for many keys. */
export function rowIdPrefix(table: string, columns: readonly string[]): string {
  return `[${JSON.stringify(table)},${JSON.stringify(columns)},`;
}

export function rowId(table: { rowIdPrefix: string }, key: readonly Cell[]): string {
  return `${table.rowIdPrefix}${JSON.stringify(key)}]`;
}

export function parseRowId(id: string): RowName {
  const [table, columns, key] = JSON.parse(id) as [string, string[], Cell[]];
  return { table, columns, key };
}

/** For people: `purchases (id)`. It leaves out the key, so it may be logged and grouped by. */
export function describeRowId(id: string): string {
  const { table, columns } = parseRowId(id);
  return `${table} (${columns.join(", ")})`;
}

/** A cell as it was read. An integer past 2^53 is then a bigint. */
export type StoredCell = Cell | bigint;

export function asCell(stored: StoredCell | undefined): Cell {
  return typeof stored === "bigint" ? String(stored) : (stored ?? null);
}
