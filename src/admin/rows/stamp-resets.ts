import { sql } from "drizzle-orm";
import type { TargetTable } from "../../define/target-table.ts";
import { hasKey, stored } from "../../engine/sql/read-rows.ts";
import type { Cell } from "../../formats/row-id.ts";
import { rowId } from "../../formats/row-id.ts";
import { abortIf, each, type Statement } from "../../platform/database.ts";

interface Marks {
  column: string;
  stamp: string | null;
  tombstone: string | null;
}

/** Clears a row's marks if they are still as read, so that the audit log has what was lost. */
export function clearMarks(table: TargetTable, key: readonly Cell[], marks: Marks): Statement[] {
  const name = sql.identifier(table.name);
  const stamp = sql`
    SELECT ${stored(marks.column)}
    FROM ${each([key])} AS wanted
    CROSS JOIN ${name} AS stored ON ${hasKey(table, "wanted")}`;
  const tombstone = sql`
    FROM sluice_tombstones
    WHERE row_id = ${rowId(table, key)} AND stamp_column = ${marks.column}`;
  return [
    abortIf(sql`
      (${stamp}) IS NOT ${marks.stamp} OR (SELECT stamp ${tombstone}) IS NOT ${marks.tombstone}`),
    sql`
      UPDATE ${name} AS stored
      SET ${sql.identifier(marks.column)} = NULL
      FROM ${each([key])} AS wanted
      WHERE ${hasKey(table, "wanted")}`,
    sql`DELETE ${tombstone}`,
  ];
}
