import { type SQL, sql } from "drizzle-orm";
import { columnsExcept, type RowOf } from "../platform/columns.ts";
import type { Statement } from "../platform/database.ts";
import { cursors } from "../platform/schema/control.ts";

const CURSOR = columnsExcept(cursors);

export type Cursor = RowOf<typeof CURSOR>;

/** A place in an index that ends in a time. */
export type Position = Omit<Cursor, "scan">;

export const OLDEST: Position = { at: -1, seq: 0 };

export function selectCursors(): Statement<Cursor> {
  return CURSOR.select(sql`FROM sluice_cursors`);
}

export function saveCursor(scan: string, { at, seq }: Position): Statement {
  return at === OLDEST.at
    ? sql`DELETE FROM sluice_cursors WHERE scan = ${scan}`
    : CURSOR.upsert([{ scan, at, seq }]);
}

/**
 * The next rows from a position up to a cutoff. `rows` selects `at` and `seq`, and ends in a
 * condition. It takes two seeks, as with one SQLite would step over every row of the same time.
 */
export function pageOf<Row>(
  rows: SQL,
  from: Position,
  cutoff: number,
  limit: number,
): Statement<Row> {
  return sql`
    ${rows} AND at = ${from.at} AND seq >= ${from.seq} AND ${from.at} <= ${cutoff}
    UNION ALL
    ${rows} AND at > ${from.at} AND at <= ${cutoff}
    ORDER BY at, seq
    LIMIT ${limit}`;
}
