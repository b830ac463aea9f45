import { z } from "zod";
import { ok, type Result, refuse, refuseField } from "../../base/errors.ts";
import type { Context } from "../../engine/context.ts";
import {
  insertErasure,
  type NewErasure,
  NO_PROGRESS,
  type StoredErasure,
} from "../../erasure/erasures.ts";
import { MESSAGE_GRACE_MS, pointerTo } from "../../formats/pointer.ts";
import { dispatch } from "../../platform/dispatch.ts";
import { changeSchema, commitChange, NEEDS_REASON } from "../audit/change.ts";
import { askEvery } from "../databases.ts";
import { commitParts } from "../parts.ts";
import { erasurePreviewSchema, joinErasurePreviews, previewErasure } from "./preview-erasure.ts";
import { erasureSchema, showErasure } from "./show-erasures.ts";
import {
  databasesOfSubjects,
  hashesOf,
  ownersOfSubjects,
  subjectFields,
  tenantOf,
  withoutSubjects,
} from "./subjects.ts";

export const startErasureSchema = changeSchema.extend({
  ...subjectFields,
  dryRun: z.boolean().optional().describe("Only preview it."),
  reason: changeSchema.shape.reason.optional().describe("Required, except for a dry run."),
});

export const startedErasureSchema = z.object({
  preview: erasurePreviewSchema,
  erasure: erasureSchema.nullable().describe("Null for a dry run."),
});

const ALL_NEEDED = "An erasure must reach every database, so nothing was started.";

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
  const databases = await databasesOfSubjects(context, named);
  if (!databases.ok) return databases;
  const tenant = tenantOf(named) ?? null;
  const previews = await askEvery(
    databases.value,
    (own) => previewErasure(own, hashes.value, tenant),
    ALL_NEEDED,
  );
  if (!previews.ok) return previews;
  const preview = joinErasurePreviews(previews.value.map(({ value }) => value));
  if (dryRun) return ok({ preview, erasure: null });

  const numbers = databases.value.map(({ db }) => db.number);
  const erasure = {
    id: context.newId(),
    subjects: hashes.value,
    tenant,
    databases: numbers.length > 1 ? numbers : null,
    reason: withoutSubjects(given, named),
    actor: withoutSubjects(who, named),
    createdAt: context.now(),
  };
  const started = await commitParts(
    databases.value,
    (own) => commitPart(own, erasure),
    `Erasure ${erasure.id} runs in every other database. Erase again once all answer.`,
  );
  return started.ok ? ok({ preview, erasure: showErasure(started.value) }) : started;
}

async function commitPart(
  context: Context,
  erasure: Omit<NewErasure, "progress" | "dueAt">,
): Promise<Result<StoredErasure[]>> {
  const { id, subjects: hashes, tenant, reason, actor, createdAt } = erasure;
  const details = { hashes, ...(tenant && { tenant }) };
  const committed = await commitChange<StoredErasure>(
    context,
    { reason, actor, action: "erase", subject: `erasure ${id}`, details },
    insertErasure({ ...erasure, progress: NO_PROGRESS, dueAt: createdAt + MESSAGE_GRACE_MS }),
  );
  if (!committed.ok) return committed;
  // A restore of D1 forgets the erasure, and this line does not.
  context.log({ event: "erasure_started", erasureId: id, hashes });
  await dispatch(context, [pointerTo("erasure", { id, generation: 0 })]);
  return committed;
}

export function checkErasable({ config }: Context): Result<void> {
  if (ownersOfSubjects(config).size > 0) return ok(undefined);
  return refuse(
    "conflict",
    "No source or target has `subject`, so nothing says whose data is whose. Set it, and deploy.",
  );
}
