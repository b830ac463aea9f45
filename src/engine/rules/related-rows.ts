import type { LookupCell, WriteAction } from "../../define/actions.ts";
import type {
  KeyColumns,
  Reference,
  TargetColumn,
  TargetTable,
} from "../../define/target-table.ts";
import { asParentCell } from "../../define/to-cell.ts";
import { asCell, type Cell, rowId, type StoredCell } from "../../formats/row-id.ts";
import type { Cells } from "./row-state.ts";

// The ids by which a row is tied to others: its scope, its other keys and its parents.

/** A row as far as it is known. A write is one. */
export interface KnownRow {
  table: TargetTable;
  key: readonly Cell[];
  values: Cells;
}

/** A row that a write needs, by any unique key of its table. */
export interface NeededRow {
  from: KeyColumns;
  key: readonly Cell[];
}

/** Undefined if it is not known. */
export function cellOf({ table, key, values }: KnownRow, name: string): StoredCell | undefined {
  const position = table.key.findIndex((column) => column.name === name);
  return position < 0 ? values[name] : key[position];
}

/** Undefined if one is null or not known, since the cells then name nothing. */
export function cellsIn(row: KnownRow, columns: readonly TargetColumn[]): Cell[] | undefined {
  const cells = columns.map(({ name }) => asCell(cellOf(row, name)));
  return cells.includes(null) ? undefined : cells;
}

export function idIn(row: KnownRow, columns: KeyColumns | undefined): string | undefined {
  const cells = columns && cellsIn(row, columns.key);
  return cells && rowId(columns, cells);
}

export function scopeIdOf(row: KnownRow): string | undefined {
  return idIn(row, row.table.scope);
}

export function otherIdsOf(row: KnownRow): string[] {
  return row.table.otherKeys.flatMap((key) => idIn(row, key) ?? []);
}

export function idsOf(row: KnownRow): string[] {
  return [rowId(row.table, row.key), ...otherIdsOf(row)];
}

export function parentOf(row: KnownRow, { columns, parent }: Reference): NeededRow | undefined {
  const cells = cellsIn(row, columns);
  const key = cells && parent.key.map((column, at) => asParentCell(column, cells[at] ?? null));
  return key && { from: parent, key };
}

export function parentIdOf(row: KnownRow, reference: Reference): string | undefined {
  const parent = parentOf(row, reference);
  return parent && rowId(parent.from, parent.key);
}

/** The foreign keys that the plan checks. */
export function checkedReferences({ kind, table, lookups }: WriteAction): readonly Reference[] {
  if (kind === "remove") return [];
  if (!lookups) return table.references;
  return table.references.filter((one) => !lookups.some((lookup) => findsParent(lookup, one)));
}

/** Whether a lookup fills a foreign key from the parent itself, which is then sure to exist. */
export function findsParent({ column, take }: LookupCell, { columns, parent }: Reference): boolean {
  return (
    columns.length === 1 && columns[0] === column && parent.key[0]?.definition === take.definition
  );
}

/** The scopes that a needed row would be in, where its key says so. */
export function scopesOver(
  { from, key }: NeededRow,
  targets: readonly TargetTable[],
): { table: TargetTable; id: string }[] {
  return targets.flatMap((table) => {
    const id = table.rowIdPrefix === from.rowIdPrefix && scopeIdOf({ table, key, values: {} });
    return id ? { table, id } : [];
  });
}

export function cascades({ onDelete }: Pick<Reference, "onDelete">): boolean {
  return onDelete === "cascade" || onDelete === "set null" || onDelete === "set default";
}

/** Whether its rows refer to each other. */
export function isTree({ name, references }: TargetTable): boolean {
  return references.some(({ parent }) => parent.name === name);
}

export function isRelated({ scope, otherKeys, references }: TargetTable): boolean {
  return scope !== undefined || otherKeys.length + references.length > 0;
}

/** The columns outside the key from which these ids are made. */
export function relatingColumns({ scope, otherKeys, references }: TargetTable): string[] {
  const keys = [...(scope ? [scope] : []), ...otherKeys].map(({ key }) => key);
  return [...keys, ...references.map(({ columns }) => columns)]
    .flat()
    .flatMap(({ name, isKey }) => (isKey ? [] : name));
}
