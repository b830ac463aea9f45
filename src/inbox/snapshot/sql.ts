import { type SQL, sql } from "drizzle-orm";
import type { TargetColumn, TargetTable } from "../../define/target-table.ts";
import { compareCells, decodeKey } from "../../engine/sql/key-range.ts";
import { cellsOf, stored } from "../../engine/sql/read-rows.ts";
import { selectMark } from "../../engine/sql/scopes.ts";
import { type Cell, parseRowId } from "../../formats/row-id.ts";
import type { SnapshotState } from "../../formats/snapshot.ts";
import { INSERTED } from "../../formats/stamp.ts";
import { abortIf, failIf, type Statement } from "../../platform/database.ts";
import type { Page } from "./state.ts";

/** The rows of a scope after a key, and the stamp that those which a snapshot lacks are older than. */
export interface Scan {
  table: TargetTable;
  scopeId: string;
  stamp: string;
  cursor: readonly Cell[] | null;
}

export function selectPage(scan: Scan, size: number): Statement<Page> {
  const columns = orderOf(scan.table).map(({ name }) => stored(name));
  const inOrder = sql`${rowsOf(scan, null)} ORDER BY ${sql.join(columns, sql`, `)}`;
  const statement = sql<Page>`
    SELECT
      count(*) AS "rows",
      count(*) FILTER (WHERE isLacking) AS lacking,
      (SELECT ${cellsOf(columns)} ${inOrder} LIMIT 1 OFFSET ${size - 1}) AS "last"
    FROM (SELECT ${isLacking(scan)} AS isLacking ${inOrder} LIMIT ${size})`;
  const decode = (row: unknown): Page => {
    const { last, ...counts } = row as Omit<Page, "last"> & { last: string | null };
    return { ...counts, last: decodeKey(last) };
  };
  return Object.assign(statement, { decode });
}

/** Aborts unless the page still lacks as many rows, so that the receipt counts what was deleted. */
export function deleteLacking(scan: Scan, { lacking, last }: Page): Statement[] {
  const rows = sql`${rowsOf(scan, last)} AND ${isLacking(scan)}`;
  const { name, references } = scan.table;
  // In a tree, the delete would cascade to a row that the snapshot has.
  const keepsChildren = references
    .filter(({ parent, onDelete }) => parent.name === name && onDelete === "cascade")
    .map(({ columns, parent }) => {
      const isChild = columns.map(
        (column, at) =>
          sql`${stored(column.name, "child")} = ${stored(parent.key[at]?.name ?? "")}`,
      );
      const hasChild = sql`EXISTS (
        SELECT 1 FROM ${sql.identifier(name)} AS child
        WHERE ${sql.join(isChild, sql` AND `)} AND NOT ${isLacking(scan, "child")}
      )`;
      return failIf(
        sql`EXISTS (SELECT 1 ${rows} AND ${hasChild})`,
        "a row that it has refers to that one",
      );
    });
  return [
    abortIf(sql`(SELECT count(*) ${rows}) <> ${lacking}`),
    ...keepsChildren,
    sql`DELETE ${rows}`,
  ];
}

/** FROM and WHERE, for the requests whose snapshot is held, or was until it was dismissed. */
const WITH_HOLD = sql.raw(`
  FROM sluice_requests INDEXED BY sluice_requests_held
  WHERE snapshot ->> 'hold' IS NOT NULL`);

export const HELD_SNAPSHOTS: SQL = sql`${WITH_HOLD} AND snapshot ->> 'status' = 'held'`;

/** The rows that held and dismissed snapshots have made in a scope since it got its mark. */
export function selectAddedByHeld(
  source: string,
  { table, scopeId }: Scan,
): Statement<{ addedByHeld: number }> {
  return sql`
    SELECT total(snapshot ->> 'added') AS addedByHeld ${WITH_HOLD} AND source = ${source}
      AND snapshot ->> 'scopeId' = ${scopeId}
      AND snapshot ->> 'stamp' > coalesce((${selectMark(table, scopeId)}), '')`;
}

/** The held snapshots that one with this mark makes needless. */
export function heldSnapshotsOf(
  source: string,
  scopeId: string,
  stamp: string,
  limit: number,
): SQL {
  return sql`
    SELECT seq ${HELD_SNAPSHOTS} AND source = ${source}
      AND snapshot ->> 'scopeId' = ${scopeId} AND snapshot ->> 'stamp' < ${stamp}
    LIMIT ${limit}`;
}

export function saveSnapshot(seq: number, snapshot: SnapshotState): Statement {
  return sql`UPDATE sluice_requests SET snapshot = ${JSON.stringify(snapshot)} WHERE seq = ${seq}`;
}

/** As `isOlderThanMark`. */
function isLacking({ table, stamp }: Scan, alias = "stored"): SQL {
  return sql`ltrim(coalesce(${stored(table.stamp?.name ?? "", alias)}, ''), ${INSERTED}) < ${stamp}`;
}

function rowsOf({ table, scopeId, cursor }: Scan, last: readonly Cell[] | null): SQL {
  const order = orderOf(table);
  const cells = parseRowId(scopeId).key;
  const conditions = [
    ...table.key.map(({ name }) => sql`${stored(name)} IS NOT NULL`),
    ...(table.scope?.key ?? []).map((column, at) =>
      compareCells([column], "=", [cells[at] ?? null]),
    ),
    ...(cursor ? [compareCells(order, ">", cursor)] : []),
    ...(last ? [compareCells(order, "<=", last)] : []),
  ];
  return sql`FROM ${sql.identifier(table.name)} AS stored WHERE ${sql.join(conditions, sql` AND `)}`;
}

/** The order in which an index gives a scope's rows. */
function orderOf({ keyOrder, scope }: TargetTable): readonly TargetColumn[] {
  const rest = keyOrder.filter((column) => !scope?.key.includes(column));
  return rest.length > 0 ? rest : keyOrder;
}
