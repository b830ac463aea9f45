import { sql } from "drizzle-orm";
import { type Statement, unlessEmpty } from "../../platform/database.ts";
import type { Decision } from "../rules/plan.ts";

/** Records what a row cannot say itself: that it was deleted, or who wrote it without a stamp. */
export function markRows(decisions: readonly Decision[]): Statement[] {
  const tombstones: unknown[] = [];
  const writers: unknown[] = [];
  for (const { writes, entry, isFirstCopy, businessKeys } of decisions) {
    for (const { kind, action, rowId, stamp } of writes) {
      if (kind === "remove") tombstones.push([rowId, action.table.stamp?.name, stamp]);
      // A plain record must cost only its row, so its `insert` into a bare table goes unnamed.
      if (stamp === null && (isFirstCopy || businessKeys.length > 0)) {
        writers.push([rowId, entry.requestId, entry.itemIndex]);
      }
    }
  }
  return [
    ...unlessEmpty(
      tombstones,
      (rows) => sql`
        INSERT INTO sluice_tombstones (row_id, stamp_column, stamp)
        SELECT value ->> 0, value ->> 1, value ->> 2
        FROM ${rows}
        WHERE true
        ON CONFLICT DO UPDATE SET stamp = excluded.stamp`,
    ),
    ...unlessEmpty(
      writers,
      (rows) => sql`
        INSERT INTO sluice_writers (row_id, request_id, item_index)
        SELECT value ->> 0, value ->> 1, value ->> 2
        FROM ${rows}
        WHERE true
        ON CONFLICT DO UPDATE SET request_id = excluded.request_id, item_index = excluded.item_index`,
    ),
  ];
}
