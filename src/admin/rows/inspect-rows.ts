import { type SQL, sql } from "drizzle-orm";
import { MAX_D1_VALUE_BYTES } from "../../base/limits.ts";
import type { WriteAction } from "../../define/actions.ts";
import type { TargetColumn, TargetTable } from "../../define/target-table.ts";
import type { Tombstone } from "../../engine/rules/rebuild.ts";
import { scopeIdOf } from "../../engine/rules/related-rows.ts";
import { ABSENT, type RowState } from "../../engine/rules/row-state.ts";
import { decodeKey } from "../../engine/sql/key-range.ts";
import { cellsOf, lookUpRows, stored } from "../../engine/sql/read-rows.ts";
import { isInScope } from "../../engine/sql/scopes.ts";
import { TOMBSTONE } from "../../engine/sql/tombstones.ts";
import { type Cell, rowId } from "../../formats/row-id.ts";
import { NO_VERSION } from "../../formats/version.ts";
import { type Database, each, type Statement, unlessEmpty } from "../../platform/database.ts";

/** An inclusive limit on one key column. */
export interface Bound {
  column: TargetColumn;
  side: "from" | "to";
  cell: Cell;
}

/** What is read of a long value, unless more is needed for a comparison. */
export const SHOWN_CELL_CHARS = 500;

/** A row to read. With `cells`, only enough of a long value is read to compare it with them. */
export interface WantedRow {
  key: readonly Cell[];
  cells?: RowState["cells"];
}

/** Rows by row id, with the stamps and tombstones of each of a table's targets. */
export function readRows(
  db: Database,
  targets: readonly TargetTable[],
  wanted: readonly WantedRow[],
): Promise<Map<string, RowState>> {
  const leastChars = wanted.some(({ cells }) => cells) ? SHOWN_CELL_CHARS : MAX_D1_VALUE_BYTES;
  return lookUp(db, new Map(targets.map((table) => [table, wanted])), leastChars);
}

async function lookUp(
  db: Database,
  wanted: ReadonlyMap<TargetTable, readonly WantedRow[]>,
  leastChars: number,
): Promise<Map<string, RowState>> {
  const lookups = [...wanted].map(([table, ofTable]) => {
    const naming = ({ key, cells }: WantedRow): WriteAction => {
      const values = [...table.columns.keys()].map((name) => [name, String(cells?.[name] ?? "")]);
      return { kind: "upsert", table, key, values: Object.fromEntries(values), ...NO_VERSION };
    };
    return lookUpRows(table, ofTable.map(naming), { leastChars });
  });
  const found = await db.batch(lookups.map(({ select }) => select()));
  const rows = new Map<string, RowState>();
  for (const [position, lookup] of lookups.entries()) lookup.merge(found[position] ?? [], rows);
  return rows;
}

export interface KeyedRow {
  table: TargetTable;
  /** The targets that share this table and key: one for each stamp column. */
  targets: readonly TargetTable[];
  key: readonly Cell[];
}

export interface ReadRow extends KeyedRow {
  rowId: string;
  /** What is stored now. The row need not exist. */
  state: RowState;
  /** The marks of the scopes that its key or its cells put it in. */
  marks: Tombstone[];
}

/** Rows of any tables, in their order and in two calls. At least `leastChars` of each cell are read. */
export async function readStates(
  db: Database,
  wanted: readonly KeyedRow[],
  leastChars = MAX_D1_VALUE_BYTES,
): Promise<ReadRow[]> {
  const pairs = wanted.flatMap(({ targets, key }) => targets.map((table) => ({ table, key })));
  const byTarget = Map.groupBy(pairs, ({ table }) => table);
  const states = await lookUp(db, byTarget, leastChars);
  const rows = wanted.map((row) => {
    const id = rowId(row.table, row.key);
    const state = states.get(id) ?? ABSENT;
    return { ...row, rowId: id, state, scopes: scopesOver(row, state) };
  });
  const [marks = []] = await db.batch(
    unlessEmpty(
      rows.flatMap(({ scopes }) => scopes),
      selectMarks,
    ),
  );
  return rows.map(({ scopes, ...row }) => ({
    ...row,
    marks: scopes.flatMap(
      ({ rowId, stampColumn }) =>
        marks.find((mark) => mark.rowId === rowId && mark.stampColumn === stampColumn) ?? [],
    ),
  }));
}

function scopesOver({ targets, key }: KeyedRow, { cells }: RowState): Tombstone[] {
  return targets.flatMap((table) => {
    const rowId = scopeIdOf({ table, key, values: cells });
    return rowId ? { rowId, stampColumn: table.stamp?.name ?? "", stamp: "" } : [];
  });
}

function selectMarks(scopes: readonly Tombstone[]): Statement<Tombstone> {
  return TOMBSTONE.select(sql`
    FROM ${TOMBSTONE.given(scopes)}
    CROSS JOIN sluice_tombstones ON ${TOMBSTONE.matches(["rowId", "stampColumn"])}`);
}

/** The keys of the rows in some scopes. */
export async function readKeysIn(
  db: Database,
  table: TargetTable,
  scopes: readonly (readonly Cell[])[],
  limit: number,
): Promise<Cell[][]> {
  return keysFrom(
    db,
    table,
    sql`
      FROM ${each(scopes)} AS wanted
      CROSS JOIN ${sql.identifier(table.name)} AS stored ON ${isInScope(table, "wanted")}
      LIMIT ${limit}`,
  );
}

/** Any one value of a column, to show how its values are spelled. */
export function selectAnyValue(
  table: TargetTable,
  column: TargetColumn,
): Statement<{ cell: Cell }> {
  return sql`
    SELECT ${stored(column.name)} AS cell
    FROM ${sql.identifier(table.name)} AS stored
    LIMIT 1`;
}

/** Rows and tombstones whose stamps the doctor looks at. */
const MAX_CHECKED_STAMPS = 10_000;

/** A stamp of each form among a target's first rows and tombstones. */
export function selectStampForms(table: TargetTable, column: string): Statement<{ stamp: string }> {
  return sql`
    SELECT min(stamp) AS stamp
    FROM (
      SELECT * FROM (
        SELECT ${stored(column)} AS stamp
        FROM ${sql.identifier(table.name)} AS stored
        LIMIT ${MAX_CHECKED_STAMPS}
      )
      UNION ALL
      SELECT * FROM (
        SELECT iif(stamp_column = ${column}, stamp, NULL)
        FROM sluice_tombstones
        WHERE row_id BETWEEN ${table.rowIdPrefix} AND ${`${table.rowIdPrefix}]`}
        LIMIT ${MAX_CHECKED_STAMPS}
      )
    )
    WHERE stamp IS NOT NULL
    GROUP BY substr(stamp, 1, 1), instr(stamp, 'T'), instr(stamp, ',p'), length(stamp)
    LIMIT 1000`;
}

/** The keys of the rows within bounds. */
export async function readKeys(
  db: Database,
  table: TargetTable,
  bounds: readonly Bound[],
  limit: number,
): Promise<Cell[][]> {
  return keysFrom(
    db,
    table,
    sql`
      FROM ${sql.identifier(table.name)} AS stored
      WHERE ${sql.join([sql`true`, ...bounds.map(isWithin)], sql` AND `)}
      LIMIT ${limit}`,
  );
}

async function keysFrom(db: Database, table: TargetTable, clauses: SQL): Promise<Cell[][]> {
  const key = cellsOf(table.key.map(({ name }) => stored(name)));
  const rows = await db.all<{ cells: string }>(sql`SELECT ${key} AS cells ${clauses}`);
  return rows.map(({ cells }) => decodeKey(cells) ?? []);
}

function isWithin({ column, side, cell }: Bound): SQL {
  const limit = column.affinity === "blob" ? sql`unhex(${cell})` : sql`${cell}`;
  return sql`${stored(column.name)} ${sql.raw(side === "from" ? ">=" : "<=")} ${limit}`;
}
