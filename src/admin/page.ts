import { z } from "zod";
import { ok, type Result, refuseField } from "../base/errors.ts";
import { readTypedTime } from "../base/typed-time.ts";
import type { Context } from "../engine/context.ts";
import { isTenant, TENANT_RULE } from "../formats/tenant.ts";
import { listSources } from "../inbox/requests.ts";

/** A row may carry twenty attempts with their replies, and a D1 call holds only a few MB. */
const MAX_PAGE_ROWS = 200;
const DEFAULT_PAGE_ROWS = 50;

/** Opaque to callers. It holds the sort key of the last row shown. */
export const cursorSchema = z
  .string()
  .regex(/^\d{1,16}(-\d{1,16})?$/, "Pass it back exactly as it was given.")
  .transform((text) => text.split("-").map(Number));

export const pageFields = {
  limit: z.coerce.number().int().min(1).max(MAX_PAGE_ROWS).default(DEFAULT_PAGE_ROWS),
  cursor: cursorSchema.optional().describe("The `nextCursor` of the page before."),
};

/** An answer with a list, and the way to its next page. */
export function pageSchema<Shape extends z.ZodRawShape>(
  list: Shape,
): z.ZodObject<Shape & { nextCursor: z.ZodNullable<z.ZodString> }> {
  return z.object({
    ...list,
    nextCursor: z.string().nullable().describe("Null on the last page."),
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

/** Takes up to `limit + 1` rows. The extra row only shows that another page follows. */
export function pageOf<Row>(
  rows: readonly Row[],
  limit: number,
  sortKeyOf: (row: Row) => number[],
): { rows: Row[]; nextCursor: string | null } {
  const last = rows.length > limit ? rows[limit - 1] : undefined;
  return { rows: rows.slice(0, limit), nextCursor: last ? sortKeyOf(last).join("-") : null };
}

/** All sources, or the one named. One that is no longer configured still has its requests. */
export async function sourcesNamed(context: Context, name?: string): Promise<Result<string[]>> {
  if (name !== undefined && context.config.sources.has(name)) return ok([name]);
  const stored = await listSources(context.db);
  if (name === undefined) return ok(stored);
  if (stored.includes(name)) return ok([name]);
  const known = [...context.config.sources.keys()].join(", ");
  const fault = `No source has this name. There are: ${known}.`;
  return refuseField("unknown_source", "source", fault, fault);
}
