import { z } from "zod";
import { readTypedTime } from "../base/typed-time.ts";
import { isTenant, TENANT_RULE } from "../formats/tenant.ts";
import { unreachableFields } from "./databases.ts";

/** A row may carry twenty attempts with their replies, and a D1 call holds only a few MB. */
const MAX_PAGE_ROWS = 200;
const DEFAULT_PAGE_ROWS = 50;

const SORT_KEY = "\\d{1,16}(-\\d{1,16})?";
const AS_GIVEN = "Pass it back exactly as it was given.";

const sortKeyIn = (text: string): number[] => text.split("-").map(Number);

/** Opaque to callers. It holds the sort key of the last row shown. */
export const cursorSchema = z
  .string()
  .regex(new RegExp(`^${SORT_KEY}$`), AS_GIVEN)
  .transform(sortKeyIn);

/** The same for each database, by its number. One that has shown no row yet has none. */
export type Cursors = readonly (readonly number[] | undefined)[];

export const cursorsSchema = z
  .string()
  .regex(new RegExp(`^(?:(?:${SORT_KEY})?_){0,99}${SORT_KEY}$`), AS_GIVEN)
  .transform(
    (text): Cursors => text.split("_").map((part) => (part ? sortKeyIn(part) : undefined)),
  );

export function showCursors(cursors: Cursors): string {
  return Array.from(cursors, (key) => key?.join("-") ?? "")
    .join("_")
    .replace(/_+$/, "");
}

export const pageFields = {
  limit: z.coerce.number().int().min(1).max(MAX_PAGE_ROWS).default(DEFAULT_PAGE_ROWS),
  cursor: cursorsSchema.optional().describe("The `nextCursor` of the page before."),
};

/** An answer with a list, and the way to its next page. */
export function pageSchema<Shape extends z.ZodRawShape>(
  list: Shape,
): z.ZodObject<Shape & { nextCursor: z.ZodNullable<z.ZodString> } & typeof unreachableFields> {
  return z.object({
    ...list,
    nextCursor: z.string().nullable().describe("Null on the last page."),
    ...unreachableFields,
  });
}

const EXPECTED_TIME =
  "Expected a date, such as 2026-03-01, or a time with its zone, such as 2026-03-01T10:00Z.";

export const timeSchema = z
  .unknown()
  .meta({ type: "string", format: "date-time" })
  .transform((input, context) => {
    const at = typeof input === "string" ? readTypedTime(input) : undefined;
    if (at === undefined) context.issues.push({ code: "custom", message: EXPECTED_TIME, input });
    return at ?? z.NEVER;
  });

export const periodFields = {
  from: timeSchema.optional().describe("Received at or after this time."),
  to: timeSchema.optional().describe("Received before this time."),
};

/** A source's or destination's name, which ignores case as it does in a URL. */
export const nameSchema = z.string().trim().toLowerCase().min(1);

/** Unlike a name, a tenant keeps its case. */
export const tenantSchema = z.string().trim().refine(isTenant, TENANT_RULE);

/** One or more of these words: as a list, or with commas between. */
export function wordsSchema<const Word extends string>(
  words: readonly Word[],
): z.ZodType<Word[], unknown> {
  const split = (input: unknown): string[] =>
    String(input)
      .trim()
      .toLowerCase()
      .split(/\s*,\s*/);
  return z.preprocess(split, z.array(z.enum(words)));
}
