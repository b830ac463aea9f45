import { sql } from "drizzle-orm";
import { z } from "zod";
import { ok, type Result, refuse } from "../../base/errors.ts";
import type { TargetTable } from "../../define/target-table.ts";
import type { Context } from "../../engine/context.ts";
import type { Tombstone } from "../../engine/rules/rebuild.ts";
import { hasKey, stored } from "../../engine/sql/read-rows.ts";
import { type Cell, rowId } from "../../formats/row-id.ts";
import { abortIf, each, type Statement } from "../../platform/database.ts";
import { changeSchema, commitChange } from "../audit/change.ts";
import { nameRow, rowNameSchema } from "./name-row.ts";
import { rowKeySchema, showRowId } from "./show-rows.ts";

export const resetStampSchema = changeSchema.extend(rowNameSchema.shape);

export const stampResetSchema = rowKeySchema.extend({
  cleared: z
    .array(
      z.object({
        column: z.string(),
        stamp: z.string().nullable(),
        tombstone: z.string().nullable(),
        mark: z
          .string()
          .nullable()
          .describe("That of the row's scope, which covers its other rows too."),
      }),
    )
    .describe("What each stamp column held."),
});

export type StampReset = z.infer<typeof stampResetSchema>;

/** Frees a row that a wrong version has frozen: the next write applies, whatever its version. */
export async function resetStamp(
  context: Context,
  { table, key, database, ...change }: z.output<typeof resetStampSchema>,
): Promise<Result<StampReset>> {
  const named = await nameRow(context, { table, key, database });
  if (!named.ok) return named;
  const { targets, state, rowId, marks, home } = named.value;
  const stamped = targets.flatMap((target) => {
    const column = target.stamp?.name ?? "";
    const stamp = state.stamps[column] ?? null;
    const tombstone = state.tombstones[column] ?? null;
    const scope = marks.find(({ stampColumn }) => stampColumn === column);
    const stamps = { column, stamp, tombstone, mark: scope?.stamp ?? null };
    return (stamp ?? tombstone ?? stamps.mark) === null ? [] : [{ target, stamps }];
  });
  if (stamped.length === 0) {
    return state.present
      ? refuse("conflict", "The row has no stamp, so the next write applies already.")
      : refuse("not_found", "No row or tombstone has this key.");
  }
  const reset = { ...showRowId(rowId), cleared: stamped.map(({ stamps }) => stamps) };
  const committed = await commitChange(
    home,
    { ...change, action: "reset_stamp", subject: `table ${reset.table}`, details: reset },
    [
      ...stamped.flatMap(({ target, stamps }) => clearStamps(target, named.value.key, stamps)),
      ...marks.flatMap(clearMark),
    ],
  );
  return committed.ok ? ok(reset) : committed;
}

/** Clears a stamp and tombstone only if they are unchanged, so the audit row has their values. */
function clearStamps(
  table: TargetTable,
  key: readonly Cell[],
  stamps: StampReset["cleared"][number],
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

function clearMark({ rowId, stampColumn, stamp }: Tombstone): Statement[] {
  const mark = sql`FROM sluice_tombstones WHERE row_id = ${rowId} AND stamp_column = ${stampColumn}`;
  return [abortIf(sql`EXISTS (SELECT 1 ${mark} AND stamp <> ${stamp})`), sql`DELETE ${mark}`];
}
