import { z } from "zod";
import { ok, type Result, refuse } from "../../base/errors.ts";
import type { Context } from "../../engine/context.ts";
import { changeSchema, commitChange } from "../audit/change.ts";
import { nameRow, rowNameSchema } from "./name-row.ts";
import { rowKeySchema, showRowId } from "./show-rows.ts";
import { clearStamps } from "./stamp-resets.ts";

export const resetStampSchema = changeSchema.extend(rowNameSchema.shape);

export const stampResetSchema = rowKeySchema.extend({
  cleared: z
    .array(
      z.object({
        column: z.string(),
        stamp: z.string().nullable(),
        tombstone: z.string().nullable(),
      }),
    )
    .describe("What each stamp column held."),
});

export type StampReset = z.infer<typeof stampResetSchema>;

/** Frees a row that a wrong version has frozen: the next write applies, whatever its version. */
export async function resetStamp(
  context: Context,
  { table, key, ...change }: z.output<typeof resetStampSchema>,
): Promise<Result<StampReset>> {
  const named = await nameRow(context, { table, key });
  if (!named.ok) return named;
  const { targets, state, rowId } = named.value;
  const stamped = targets.flatMap((target) => {
    const column = target.stamp?.name ?? "";
    const stamp = state.stamps[column] ?? null;
    const tombstone = state.tombstones[column] ?? null;
    return (stamp ?? tombstone) === null ? [] : [{ target, stamps: { column, stamp, tombstone } }];
  });
  if (stamped.length === 0) {
    return state.present
      ? refuse("conflict", "The row has no stamp, so the next write applies already.")
      : refuse("not_found", "No row or tombstone has this key.");
  }
  const reset = { ...showRowId(rowId), cleared: stamped.map(({ stamps }) => stamps) };
  const committed = await commitChange(
    context,
    { ...change, action: "reset_stamp", subject: `table ${reset.table}`, details: reset },
    stamped.flatMap(({ target, stamps }) => clearStamps(target, named.value.key, stamps)),
  );
  return committed.ok ? ok(reset) : committed;
}
