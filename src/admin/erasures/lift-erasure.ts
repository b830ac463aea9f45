import { z } from "zod";
import { ok, type Result, refuse } from "../../base/errors.ts";
import type { Context } from "../../engine/context.ts";
import { liftSubjects, runningErasuresOf, selectErased } from "../../erasure/erasures.ts";
import { type Change, changeSchema, commitChange } from "../audit/change.ts";
import { askEvery } from "../databases.ts";
import { databasesOfSubjects, hashesOf, subjectFields, withoutSubjects } from "./subjects.ts";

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
  const databases = await databasesOfSubjects(context, named);
  if (!databases.ok) return databases;
  const found = await askEvery(
    databases.value,
    ({ db }) => db.batch([selectErased(given.value), runningErasuresOf(given.value)]),
    "Nothing was lifted.",
  );
  if (!found.ok) return found;
  const [running] = found.value.flatMap(({ value: [, erasures] }) => erasures);
  if (running) {
    return refuse("conflict", `Erasure ${running.id} is still running. Wait for its end.`);
  }
  const erasedIn = new Map(
    found.value
      .map(({ context, value: [erased] }) => [context, erased.map(({ hash }) => hash)] as const)
      .filter(([, hashes]) => hashes.length > 0),
  );
  const change = { reason: withoutSubjects(reason, named), actor: withoutSubjects(actor, named) };
  const commits = await askEvery(
    [...erasedIn.keys()],
    (own) => liftIn(own, erasedIn.get(own) ?? [], change),
    "They are lifted in every other database. Lift them again once all answer.",
  );
  if (!commits.ok) return commits;
  for (const { value } of commits.value) if (!value.ok) return value;
  return ok({ lifted: new Set([...erasedIn.values()].flat()).size });
}

async function liftIn(
  context: Context,
  hashes: readonly string[],
  change: Change,
): Promise<Result<unknown>> {
  const committed = await commitChange(
    context,
    { ...change, action: "lift_erasure", subject: "subjects", details: { hashes } },
    liftSubjects(hashes),
  );
  if (committed.ok) context.log({ event: "erasure_lifted", hashes });
  return committed;
}
