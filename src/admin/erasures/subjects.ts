import { z } from "zod";
import { ok, type Result, refuseField } from "../../base/errors.ts";
import { MAX_IDENTIFIER_CHARS, MAX_SUBJECTS } from "../../base/limits.ts";
import { type Config, hasTenants } from "../../define/config.ts";
import { erasableTables } from "../../define/erase-options.ts";
import type { Context } from "../../engine/context.ts";
import { hashOfSubject } from "../../formats/erasure.ts";
import { databasesFor } from "../databases.ts";
import { tenantSchema } from "../page.ts";

const subjectSchema = z.union([z.string().min(1).max(MAX_IDENTIFIER_CHARS), z.int()]);

export const subjectFields = {
  tenant: tenantSchema.optional().describe("Whose subjects they are, for sources with tenants."),
  subject: subjectSchema.optional().describe("Exactly as the sources' `subject` reads it."),
  subjects: z.array(subjectSchema).max(MAX_SUBJECTS).optional().describe("Several, in one pass."),
  hashes: z
    .array(
      z
        .string()
        .trim()
        .toLowerCase()
        .regex(/^[\da-f]{32}$/, "A hash has 32 hex digits."),
    )
    .max(MAX_SUBJECTS)
    .optional()
    .describe("Subjects as an earlier erasure shows them, to repeat it after a restore."),
};

export type NamedSubjects = z.output<z.ZodObject<typeof subjectFields>>;

function textsOf({ subject, subjects = [] }: NamedSubjects): string[] {
  return [subject ?? [], subjects].flat().map(String);
}

export function hashesOf(named: NamedSubjects): Result<string[]> {
  const hashes = [
    ...new Set([
      ...textsOf(named).map((text) => hashOfSubject(text, named.tenant)),
      ...(named.hashes ?? []),
    ]),
  ];
  if (hashes.length > 0 && hashes.length <= MAX_SUBJECTS) return ok(hashes);
  return refuseField("invalid_request", "subject", `Name from 1 to ${MAX_SUBJECTS} subjects.`);
}

/** The tenant to which an erasure can keep. A hash does not tell whose subject it is. */
export function tenantOf({ tenant, hashes = [] }: NamedSubjects): string | undefined {
  return hashes.length > 0 ? undefined : tenant;
}

/** Whether the subjects that the code names are tenants', or the deployment's own, or both. */
export function ownersOfSubjects({ sources, targets }: Config): Set<"tenants" | "deployment"> {
  const haveTenants = [
    // A reply is its call's tenant's, if there is one.
    ...[...sources.values()].flatMap(({ subject, auth, takesReplies }) => {
      if (!subject) return [];
      return takesReplies ? [false, hasTenants({ sources })] : auth.tenantOf !== undefined;
    }),
    ...erasableTables(targets).map(({ erase }) => erase.tenant !== undefined),
  ];
  return new Set(haveTenants.map((has) => (has ? "tenants" : "deployment")));
}

/** Refuses a wrong or missing tenant, with which an erasure would find nothing and look successful. */
export async function databasesOfSubjects(
  context: Context,
  named: NamedSubjects,
): Promise<Result<Context[]>> {
  const owner = named.tenant === undefined ? "deployment" : "tenants";
  if (textsOf(named).length > 0 && !ownersOfSubjects(context.config).has(owner)) {
    const fault =
      owner === "tenants"
        ? "Leave it out: no source with tenants names subjects."
        : "Name the tenant whose subjects they are.";
    return refuseField("invalid_request", "tenant", fault);
  }
  return databasesFor(context, { tenant: tenantOf(named) });
}

/** The audit log is kept for good, so an operator's words must not name the subject. */
export function withoutSubjects(text: string, named: NamedSubjects): string {
  const asWord = (subject: string): RegExp =>
    new RegExp(
      `(?<![\\p{L}\\p{N}])${subject.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&")}(?![\\p{L}\\p{N}])`,
      "giu",
    );
  // A subject that is given as a hash is recognised where it stands as a word of its own.
  const words = text.split(/[\s,;:!?"'()<>]+/).map((word) => word.replace(/\.+$/, ""));
  const hashed = words.filter((word) => named.hashes?.includes(hashOfSubject(word, named.tenant)));
  return [...textsOf(named), ...hashed]
    .filter(Boolean)
    .reduce((left, subject) => left.replace(asWord(subject), "[subject]"), text);
}
