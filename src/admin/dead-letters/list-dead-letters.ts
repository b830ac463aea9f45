import { z } from "zod";
import { ok, type Result } from "../../base/errors.ts";
import { isoTime } from "../../base/time.ts";
import type { Context } from "../../engine/context.ts";
import { askAll, databasesFor, sourcesIn, unreachableIn } from "../databases.ts";
import { listingOf, mergePages } from "../merge-pages.ts";
import { nameSchema, pageFields, pageSchema, periodFields, tenantSchema } from "../page.ts";
import { databasesOfGroup, joinGroups } from "./groups.ts";
import { DEAD_LETTER_KINDS, type DeadLetterRow, selectDeadLetters, selectGroups } from "./sql.ts";

/** The groups that are read from each of several databases. A smaller part is left out of its group's count. */
const MAX_JOINED_GROUPS = 500;

/** The three fields that name a group. */
export const groupSchema = z.object({
  kind: z.enum(DEAD_LETTER_KINDS),
  name: nameSchema.describe("The source, or the destination of a delivery."),
  cause: z.string(),
});

export const groupQuerySchema = z.object({
  kind: groupSchema.shape.kind.optional(),
  source: nameSchema.optional(),
  destination: nameSchema.optional(),
  tenant: tenantSchema.optional(),
  ...periodFields,
  ...pageFields,
});

const countedGroupSchema = groupSchema.extend({
  count: z.int(),
  queued: z.int().describe("How many of them are items that are queued to run again."),
  oldestAt: z.iso.datetime(),
  newestAt: z.iso.datetime(),
  lastFailedAt: z.iso.datetime().describe("When the latest of them became a dead letter."),
});

export const groupPageSchema = pageSchema({ groups: z.array(countedGroupSchema) });

export const deadLetterQuerySchema = groupSchema.extend({
  tenant: tenantSchema.optional(),
  ...periodFields,
  ...pageFields,
});

const deadLetterSchema = groupSchema.extend({
  receivedAt: z.iso.datetime().describe("For a delivery, when it was created."),
  tenant: z.string().optional(),
  requestId: z.string().nullable(),
  index: z.int().nullable().describe("The item's position in its request."),
  eventId: z.string().nullable(),
  key: z.string().nullable().describe("A delivery's key."),
  pointer: z.string().nullable(),
  message: z.string().nullable(),
});

export const deadLetterPageSchema = pageSchema({ deadLetters: z.array(deadLetterSchema) });

export type GroupPage = z.infer<typeof groupPageSchema>;
export type DeadLetterPage = z.infer<typeof deadLetterPageSchema>;

/** Dead letters by cause, the largest group first. */
export async function listDeadLetterGroups(
  context: Context,
  { cursor, limit, ...filter }: z.output<typeof groupQuerySchema>,
): Promise<Result<GroupPage>> {
  const databases = await databasesFor(context, filter);
  if (!databases.ok) return databases;
  const offset = cursor?.[0]?.[0] ?? 0;
  const end = offset + limit;
  // One database's order is the whole order. Several must each give their largest.
  const skipped = databases.value.length === 1 ? offset : 0;
  const page = {
    offset: skipped,
    limit: end + 1 - skipped + (databases.value.length === 1 ? 0 : MAX_JOINED_GROUPS),
  };
  const answers = await askAll(databases.value, async (own) =>
    own.db.all(selectGroups(await sourcesIn(own, filter.source), filter, page)),
  );
  if (!answers.ok) return answers;
  const found = joinGroups(answers.value.answered.flatMap(({ value }) => value)).slice(
    offset - skipped,
  );
  const rows = found.slice(0, limit);
  const nextCursor = found.length > limit ? String(end) : null;
  const groups = rows.map((group) => ({
    ...group,
    oldestAt: isoTime(group.oldestAt),
    newestAt: isoTime(group.newestAt),
    lastFailedAt: isoTime(group.lastFailedAt),
  }));
  return ok({ groups, nextCursor, ...unreachableIn(answers.value) });
}

/** The dead letters of one group, oldest first. */
export async function listDeadLetters(
  context: Context,
  { cursor, limit, ...group }: z.output<typeof deadLetterQuerySchema>,
): Promise<Result<DeadLetterPage>> {
  const databases = await databasesOfGroup(context, group);
  if (!databases.ok) return databases;
  const merged = await mergePages(
    databases.value,
    { cursor, limit },
    async ({ db }, after = []) => {
      const found = await db.all(selectDeadLetters(group, { after, limit: limit + 1 }));
      return listingOf(found, limit, (row) => ({
        entry: showDeadLetter(row),
        sortKey: [row.seq, row.part],
        rank: row.receivedAt,
      }));
    },
  );
  return merged.ok ? ok({ deadLetters: merged.value.entries, ...merged.value.page }) : merged;
}

function showDeadLetter(row: DeadLetterRow): z.infer<typeof deadLetterSchema> {
  return {
    kind: row.kind,
    name: row.name,
    cause: row.cause,
    receivedAt: isoTime(row.receivedAt),
    ...(row.tenant && { tenant: row.tenant }),
    requestId: row.requestId,
    index: row.itemIndex,
    eventId: row.eventId,
    key: row.key,
    pointer: row.pointer,
    message: row.message,
  };
}
