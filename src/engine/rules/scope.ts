import type { ReplaceAction, WriteAction } from "../../define/actions.ts";
import { MAX_SCOPE_ROWS, scopeTooLarge } from "../../define/make-writes.ts";
import { rowId } from "../../formats/row-id.ts";
import { isOlderThanMark, newestOf } from "../../formats/stamp.ts";
import type { PlannedRows } from "./planned-rows.ts";

/**
 * The removes that take out of a scope what a `replace` does not list. `stamp` is the replace's, and
 * `isWrittenLater` tells the rows that its item goes on to write.
 */
export function removesFor(
  action: ReplaceAction,
  scopeId: string,
  stamp: string,
  rows: PlannedRows,
  isWrittenLater: (rowId: string) => boolean,
): WriteAction[] {
  const { table, version, versionTimeMs } = action;
  const listed = new Set(action.rows.map(({ key }) => rowId(table, key)));
  // Rows from before the mark were deleted when it was set. Any there now came without a stamp.
  const isNew =
    rows.before().markOf(table, scopeId) < stamp && rows.markOf(table, scopeId) <= stamp;
  // A late list matters only to merged columns, and only if a lookup has not left a row unnamed.
  const isLate = stamp < rows.markOf(table, scopeId);
  if (isLate && (!table.mergesColumns || action.rows.some(({ key }) => key.includes(null))))
    return [];
  const isAffected = (id: string): boolean => {
    const stored = newestOf(rows.get(id).stamps[table.stamp?.name ?? ""] ?? "");
    if (stored === stamp) return !isWrittenLater(id);
    // A newer row stays, but loses its older columns if they merge.
    return isOlderThanMark(stored, stamp) ? isNew : table.mergesColumns && stored > stamp;
  };
  const inScope = rows.within(table.scope, scopeId);
  if (inScope.length > MAX_SCOPE_ROWS) throw scopeTooLarge(table);
  return inScope
    .filter((row) => row.table.rowIdPrefix === table.rowIdPrefix)
    .filter(({ id }) => !listed.has(id) && isAffected(id))
    .map(({ key }) => ({ kind: "remove", table, key, values: {}, version, versionTimeMs }));
}
