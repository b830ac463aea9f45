import { sql } from "drizzle-orm";
import type { TargetTable } from "../../define/target-table.ts";
import { hasKey, stored } from "../../engine/sql/read-rows.ts";
import type { Cell } from "../../formats/row-id.ts";
import { rowId } from "../../formats/row-id.ts";
import { abortIf, each, type Statement } from "../../platform/database.ts";

interface StoredStamps {
  column: string;
  stamp: string | null;
  tombstone: string | null;
}

/** Clears a stamp and tombstone only if they are unchanged, so the audit row has their values. */
export function clearStamps(
  table: TargetTable,
  key: readonly Cell[],
  stamps: StoredStamps,
): Statement[] {
  const name = sql.identifier(table.name);
  const stamp = sql`
    SELECT ${stored(stamps.column)}
    FROM ${each([key])} AS wanted
    CROSS JOIN ${name} AS stored ON ${hasKey(table, "wanted")}`;
  const tombstone = sql`
    FROM sluice_tombstones
    WHERE row_id = ${rowId(table, key)} AND stamp_column = ${stamps.column}`;
  return [
    abortIf(sql`
      (${stamp}) IS NOT ${stamps.stamp} OR (SELECT stamp ${tombstone}) IS NOT ${stamps.tombstone}`),
    sql`
      UPDATE ${name} AS stored
      SET ${sql.identifier(stamps.column)} = NULL
      FROM ${each([key])} AS wanted
      WHERE ${hasKey(table, "wanted")}`,
    sql`DELETE ${tombstone}`,
  ];
}
