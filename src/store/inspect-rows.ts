import { type SQL, sql } from "drizzle-orm";
import type { WriteAction } from "../core/actions.ts";
import { parseJson } from "../core/json.ts";
import type { RowState } from "../core/row-change.ts";
import type { Cell, TargetColumn, TargetTable } from "../core/target-table.ts";
import { NO_VERSION } from "../core/version.ts";
import type { Database, Statement } from "./database.ts";
import { cellsOf, lookUpRows, stored } from "./read-rows.ts";

/** An inclusive limit on one key column. */
export interface Bound {
  column: TargetColumn;
  side: "from" | "to";
  cell: Cell;
}

/** Whole rows by row id, with the stamps and tombstones of each of a table's targets. */
export async function readRows(
  db: Database,
  targets: readonly TargetTable[],
  keys: readonly (readonly Cell[])[],
): Promise<Map<string, RowState>> {
  const lookups = targets.map((table) => {
    const values = Object.fromEntries([...table.columns.keys()].map((name) => [name, null]));
    const naming = (key: readonly Cell[]): WriteAction => {
      return { kind: "upsert", table, key, values, ...NO_VERSION };
    };
    return lookUpRows(table, keys.map(naming));
  });
  const found = await db.batch(lookups.map(({ select }) => select));
  const rows = new Map<string, RowState>();
  for (const [position, lookup] of lookups.entries()) lookup.merge(found[position] ?? [], rows);
  return rows;
}

/** Any one value of a column, to show how its values are spelled. */
export function selectSample(table: TargetTable, column: TargetColumn): Statement<{ cell: Cell }> {
  return sql`
    SELECT ${stored(column.name)} AS cell
    FROM ${sql.identifier(table.name)} AS stored
    LIMIT 1`;
}

/** The keys of the rows within bounds. */
export async function readKeys(
  db: Database,
  table: TargetTable,
  bounds: readonly Bound[],
  limit: number,
): Promise<Cell[][]> {
  const rows = await db.all<{ cells: string }>(sql`
    SELECT ${cellsOf(table.key.map(({ name }) => name))} AS cells
    FROM ${sql.identifier(table.name)} AS stored
    WHERE ${sql.join([sql`true`, ...bounds.map(isWithin)], sql` AND `)}
    LIMIT ${limit}`);
  return rows.map(({ cells }) =>
    (parseJson(cells) as (Cell | bigint)[][])
      .flat()
      .map((cell) => (typeof cell === "bigint" ? String(cell) : cell)),
  );
}

function isWithin({ column, side, cell }: Bound): SQL {
  const limit = column.affinity === "blob" ? sql`unhex(${cell})` : sql`${cell}`;
  return sql`${stored(column.name)} ${sql.raw(side === "from" ? ">=" : "<=")} ${limit}`;
}
