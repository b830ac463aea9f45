import { z } from "zod";
import { ok, type Result, refuseField } from "../../base/errors.ts";
import { MAX_IDENTIFIER_CHARS, MAX_SUBJECTS } from "../../base/limits.ts";
import { hashOfSubject } from "../../formats/erasure.ts";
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

/** The audit log is kept for good, so an operator's words must not name the subject. */
export function withoutSubjects(text: string, named: NamedSubjects): string {
  const asWord = (subject: string): RegExp =>
    new RegExp(
      `(?<![\\p{L}\\p{N}])${subject.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&")}(?![\\p{L}\\p{N}])`,
      "giu",
    );
  // A subject that is given as a hash is recognised where it stands as a word of its own.
  const words = text.split(/[\s,;:!?"'()<>]+/).map((word) => word.replace(/\.+$/, ""));
  const hashed = words.filter((word) => named.hashes?.includes(hashOfSubject(word)));
  return [...textsOf(named), ...hashed]
    .filter(Boolean)
    .reduce((left, subject) => left.replace(asWord(subject), "[subject]"), text);
}
