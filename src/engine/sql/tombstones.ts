import { sql } from "drizzle-orm";
import { columnsExcept, type RowOf } from "../../platform/columns.ts";
import { each, type Statement, unlessEmpty } from "../../platform/database.ts";
import { tombstones, writers } from "../../platform/schema/ledger.ts";
import type { Decision } from "../rules/decision.ts";
import type { RowView } from "../rules/planned-rows.ts";
import { type GuardedRead, guardedRead } from "./guarded-read.ts";

export const TOMBSTONE = columnsExcept(tombstones);
const WRITER = columnsExcept(writers);

/** Records what a row cannot say itself: that it was deleted, or who wrote it without a stamp. */
export function saveTombstonesAndWriters(decisions: readonly Decision[]): Statement[] {
  const removals: RowOf<typeof TOMBSTONE>[] = [];
  const unstamped: RowOf<typeof WRITER>[] = [];
  for (const { writes, tombstones, entry, isFirstCopy, businessKeys } of decisions) {
    for (const { rowId, table, stamp } of tombstones) {
      removals.push({ rowId, stampColumn: table.stamp?.name ?? "", stamp });
    }
    // A plain record must cost only its own row, so no writer is recorded for its `insert`.
    if (!isFirstCopy && businessKeys.length === 0) continue;
    for (const { rowId, stamp } of writes) {
      if (stamp === null)
        unstamped.push({ rowId, requestId: entry.requestId, itemIndex: entry.itemIndex });
    }
  }
  return [
    ...unlessEmpty(removals, (rows) => TOMBSTONE.upsert(rows)),
    ...unlessEmpty(unstamped, (rows) => WRITER.upsert(rows)),
  ];
}

/** Notes which of these rows no `add` has changed. Those must be in the view already. */
export function readAdds(rowIds: readonly string[], { rows }: RowView): GuardedRead[] {
  if (rowIds.length === 0) return [];
  const read = guardedRead<number>(
    sql`wanted.key || ' '`,
    sql`
      FROM ${each(rowIds)} AS wanted
      WHERE wanted.value NOT IN (SELECT row_id FROM sluice_writers)`,
    (positions) => {
      for (const id of positions.map((position) => rowIds[position] ?? "")) {
        const row = rows.get(id);
        if (row) rows.set(id, { ...row, hasNoAdds: true });
      }
    },
  );
  return [read];
}
