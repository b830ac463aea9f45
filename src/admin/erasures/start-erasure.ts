import { z } from "zod";
import { ok, type Result, refuse, refuseField } from "../../base/errors.ts";
import { erasableTables } from "../../define/erase-options.ts";
import type { Context } from "../../engine/context.ts";
import { insertErasure, NO_PROGRESS, type StoredErasure } from "../../erasure/erasures.ts";
import { MESSAGE_GRACE_MS, pointerTo } from "../../formats/pointer.ts";
import { dispatch } from "../../platform/dispatch.ts";
import { changeSchema, commitChange, NEEDS_REASON } from "../audit/change.ts";
import { erasurePreviewSchema, previewErasure } from "./preview-erasure.ts";
import { erasureSchema, showErasure } from "./show-erasures.ts";
import { hashesOf, subjectFields, withoutSubjects } from "./subjects.ts";

export const startErasureSchema = changeSchema.extend({
  ...subjectFields,
  dryRun: z.boolean().optional().describe("Only preview it."),
  reason: changeSchema.shape.reason.optional().describe("Required, except for a dry run."),
});

export const startedErasureSchema = z.object({
  preview: erasurePreviewSchema,
  erasure: erasureSchema.nullable().describe("Null for a dry run."),
});

/** Previews an erasure and, unless it is a dry run, starts it in the background. */
export async function startErasure(
  context: Context,
  { dryRun, reason: given = "", actor: who, ...named }: z.output<typeof startErasureSchema>,
): Promise<Result<z.infer<typeof startedErasureSchema>>> {
  const possible = checkErasable(context);
  if (!possible.ok) return possible;
  const hashes = hashesOf(named);
  if (!hashes.ok) return hashes;
  if (!dryRun && !given) return refuseField("invalid_request", "reason", NEEDS_REASON);
  const preview = await previewErasure(context, hashes.value);
  if (dryRun) return ok({ preview, erasure: null });

  const change = { reason: withoutSubjects(given, named), actor: withoutSubjects(who, named) };
  const id = context.newId();
  const createdAt = context.now();
  const erasure = {
    ...change,
    id,
    subjects: hashes.value,
    progress: NO_PROGRESS,
    createdAt,
    dueAt: createdAt + MESSAGE_GRACE_MS,
  };
  const committed = await commitChange<StoredErasure>(
    context,
    { ...change, action: "erase", subject: `erasure ${id}`, details: { hashes: hashes.value } },
    insertErasure(erasure),
  );
  if (!committed.ok) return committed;
  // A restore of D1 forgets the erasure, and this line does not.
  context.log({ event: "erasure_started", erasureId: id, hashes: hashes.value });
  await dispatch(context, [pointerTo("erasure", { id, generation: 0 })]);
  return ok({ preview, erasure: committed.value.map(showErasure)[0] ?? null });
}

export function checkErasable({ config: { sources, targets } }: Context): Result<void> {
  if (sources.values().some(({ subject }) => subject) || erasableTables(targets).length > 0) {
    return ok(undefined);
  }
  return refuse(
    "conflict",
    "No source or target has `subject`, so nothing says whose data is whose. Set it, and deploy.",
  );
}
