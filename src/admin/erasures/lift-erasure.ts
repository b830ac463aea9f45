import { z } from "zod";
import { ok, type Result, refuse } from "../../base/errors.ts";
import type { Context } from "../../engine/context.ts";
import { liftSubjects, runningErasuresOf, selectErased } from "../../erasure/erasures.ts";
import { changeSchema, commitChange } from "../audit/change.ts";
import { hashesOf, subjectFields, withoutSubjects } from "./subjects.ts";

export const liftSchema = changeSchema.extend(subjectFields);

export const liftedSchema = z.object({
  lifted: z.int().describe("Those of the subjects that were erased, and now are not."),
});

/** Lets new items about some subjects be stored in full again. What was erased stays erased. */
export async function liftErasure(
  context: Context,
  { reason, actor, ...named }: z.output<typeof liftSchema>,
): Promise<Result<z.infer<typeof liftedSchema>>> {
  const given = hashesOf(named);
  if (!given.ok) return given;
  const [erased, [running]] = await context.db.batch([
    selectErased(given.value),
    runningErasuresOf(given.value),
  ]);
  if (running)
    return refuse("conflict", `Erasure ${running.id} is still running. Wait for its end.`);
  const hashes = erased.map(({ hash }) => hash);
  if (hashes.length === 0) return ok({ lifted: 0 });
  const change = { reason: withoutSubjects(reason, named), actor: withoutSubjects(actor, named) };
  const committed = await commitChange(
    context,
    { ...change, action: "lift_erasure", subject: "subjects", details: { hashes } },
    liftSubjects(hashes),
  );
  if (!committed.ok) return committed;
  context.log({ event: "erasure_lifted", hashes });
  return ok({ lifted: hashes.length });
}
