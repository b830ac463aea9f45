import { columnsExcept, type RowOf } from "../../platform/columns.ts";
import { type Statement, unlessEmpty } from "../../platform/database.ts";
import { tombstones, writers } from "../../platform/schema/ledger.ts";
import type { Decision } from "../rules/plan.ts";

export const TOMBSTONE = columnsExcept(tombstones);
const WRITER = columnsExcept(writers);

/** Records what a row cannot say itself: that it was deleted, or who wrote it without a stamp. */
export function saveTombstonesAndWriters(decisions: readonly Decision[]): Statement[] {
  const removals: RowOf<typeof TOMBSTONE>[] = [];
  const unstamped: RowOf<typeof WRITER>[] = [];
  for (const { writes, entry, isFirstCopy, businessKeys } of decisions) {
    for (const { kind, action, rowId, stamp } of writes) {
      if (kind === "remove" && stamp !== null) {
        removals.push({ rowId, stampColumn: action.table.stamp?.name ?? "", stamp });
      }
      // A plain record must cost only its own row, so no writer is recorded for its `insert`.
      if (stamp === null && (isFirstCopy || businessKeys.length > 0)) {
        unstamped.push({ rowId, requestId: entry.requestId, itemIndex: entry.itemIndex });
      }
    }
  }
  return [
    ...unlessEmpty(removals, (rows) => TOMBSTONE.upsert(rows)),
    ...unlessEmpty(unstamped, (rows) => WRITER.upsert(rows)),
  ];
}
