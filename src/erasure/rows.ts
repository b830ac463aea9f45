import { type SQL, sql } from "drizzle-orm";
import { MAX_IDENTIFIER_CHARS } from "../base/limits.ts";
import {
  type ErasableTable,
  emptyCellOf,
  erasableTables,
  erasedNamesOf,
} from "../define/erase-options.ts";
import type { Context } from "../engine/context.ts";
import { compareCells, decodeKey } from "../engine/sql/key-range.ts";
import { cellsOf, stored } from "../engine/sql/read-rows.ts";
import { type ErasureProgress, hashOfSubject } from "../formats/erasure.ts";
import type { Cell } from "../formats/row-id.ts";
import { withTenant } from "../formats/tenant.ts";
import type { Statement } from "../platform/database.ts";
import { addToCounts, isAmong } from "./erasures.ts";
import type { Phase, Step } from "./step.ts";

/** Rows that one step looks at, and so the most that it changes. */
const PAGE_ROWS = 5000;

/** Some rows of a table that are the subjects', and have something left to erase. */
export interface FoundRows {
  table: ErasableTable;
  count: number;
  /** The condition that picks them, where the table is called `stored`. */
  condition: SQL;
  /** The progress after their page. */
  progress: Pick<ErasureProgress, "doneColumns" | "rowCursor">;
}

/** Deletes or empties the subjects' rows, a page of each table at a time. */
export const rowsPhase: Phase = async (context, { seq, subjects, progress }, budget) => {
  const found = await findRows(context, new Set(subjects), progress);
  if (!found) return { isLast: true };
  budget.spend(PAGE_ROWS);
  const ifRefused = (reason: string): Step => {
    const refusal =
      `Some rows of ${found.table.name} could not be erased: ${reason}. Deal with the rows that ` +
      "refer to them, or with the constraint, and then erase again.";
    return { progress: { ...found.progress, refusal } };
  };
  return {
    progress: found.progress,
    statements: found.count > 0 ? eraseRows(seq, found) : [],
    ifRefused,
  };
};

/**
 * Reads the next page. Only the subjects' hashes are kept, so no index can lead to their rows: each
 * value of the column is hashed. Undefined once every table is done.
 */
export async function findRows(
  { db, config }: Context,
  hashes: ReadonlySet<string>,
  { doneColumns, rowCursor }: FoundRows["progress"],
): Promise<FoundRows | undefined> {
  const table = nextTable(
    erasableTables(config.targets).filter((one) => !doneColumns.includes(nameOf(one))),
  );
  if (!table) return undefined;
  const column = nameOf(table);
  const cursor = rowCursor?.column === column ? rowCursor.key : null;
  const keys = table.keyOrder.map(({ name }) => stored(name));
  const page = sql`
    FROM ${sql.identifier(table.name)} AS stored
    WHERE ${isWithin(table, cursor, null)}
    ORDER BY ${sql.join(keys, sql`, `)}`;
  const subject = sql`CAST(${stored(table.erase.subject.name)} AS text) COLLATE BINARY`;
  const tenant = table.erase.tenant
    ? sql`CAST(${stored(table.erase.tenant.name)} AS text) COLLATE BINARY`
    : sql`NULL`;
  const [owners, [end]] = await db.batch([
    sql<{ subject: string; tenant: string | null; count: number }>`
      SELECT subject, tenant, count(*) AS count
      FROM (
        SELECT ${subject} AS subject, ${tenant} AS tenant, ${holdsData(table)} AS holds_data
        ${page}
        LIMIT ${PAGE_ROWS}
      )
      WHERE holds_data AND length(subject) <= ${MAX_IDENTIFIER_CHARS}
      GROUP BY subject, tenant`,
    sql<{ key: string }>`SELECT ${cellsOf(keys)} AS key ${page} LIMIT 1 OFFSET ${PAGE_ROWS - 1}`,
  ]);
  const last = decodeKey(end?.key ?? null);
  const theirs = owners.filter((one) => hashes.has(hashOfSubject(one.subject, one.tenant)));
  const owner = sql`coalesce(${tenant} || char(10), '') || ${subject}`;
  const isTheirs = sql`(${owner}) ${isAmong(theirs.map((one) => withTenant(one.subject, one.tenant)))}`;
  return {
    table,
    count: theirs.reduce((sum, { count }) => sum + count, 0),
    condition: sql`${isWithin(table, cursor, last)} AND ${isTheirs} AND ${holdsData(table)}`,
    progress: last
      ? { doneColumns, rowCursor: { column, key: last } }
      : { doneColumns: [...doneColumns, column], rowCursor: null },
  };
}

/** Two targets with the same rule need one pass. */
function nameOf({ erase }: ErasableTable): string {
  return `${erase.subject.label}: ${erasedNamesOf(erase)}`;
}

/** Children go ahead of their parents, which a foreign key would otherwise keep. */
function nextTable(left: readonly ErasableTable[]): ErasableTable | undefined {
  const isParent = ({ name }: ErasableTable): boolean =>
    left.some(
      (child) => child.name !== name && child.references.some(({ parent }) => parent.name === name),
    );
  return left.find((table) => !isParent(table)) ?? left[0];
}

function isWithin({ keyOrder }: ErasableTable, after: Cell[] | null, last: Cell[] | null): SQL {
  const conditions = [
    ...keyOrder.map(({ name }) => sql`${stored(name)} IS NOT NULL`),
    ...(after ? [compareCells(keyOrder, ">", after)] : []),
    ...(last ? [compareCells(keyOrder, "<=", last)] : []),
  ];
  return sql.join(conditions, sql` AND `);
}

function holdsData({ erase: { columns } }: ErasableTable): SQL {
  if (columns === "row") return sql`true`;
  const isSet = columns.map((column) => sql`${stored(column.name)} IS NOT ${emptyCellOf(column)}`);
  return sql`(${sql.join(isSet, sql` OR `)})`;
}

function eraseRows(erasureSeq: number, { table, condition }: FoundRows): Statement[] {
  const { columns } = table.erase;
  const name = sql`${sql.identifier(table.name)} AS stored`;
  const count = sql`SELECT count(*) FROM ${name} WHERE ${condition}`;
  if (columns !== "row") {
    const changes = columns.map(
      (column) => sql`${sql.identifier(column.name)} = ${emptyCellOf(column)}`,
    );
    return [
      addToCounts(erasureSeq, { rowsEmptied: count }),
      sql`UPDATE ${name} SET ${sql.join(changes, sql`, `)} WHERE ${condition}`,
    ];
  }
  // The record of a row's last writer spells out the row's key.
  const key = sql`(${cellsOf(table.key.map((column) => stored(column.name)))} -> 0)`;
  return [
    addToCounts(erasureSeq, { rowsDeleted: count }),
    sql`
      DELETE FROM sluice_writers
      WHERE row_id IN (SELECT ${table.rowIdPrefix} || ${key} || ']' FROM ${name} WHERE ${condition})`,
    sql`DELETE FROM ${name} WHERE ${condition}`,
  ];
}
