import { z } from "zod";
import { ok, type Result } from "../../base/errors.ts";
import { isoTime } from "../../base/time.ts";
import type { Context } from "../../engine/context.ts";
import { nameSchema, pageFields, pageOf, pageSchema, periodFields, sourcesNamed } from "../page.ts";
import { DEAD_LETTER_KINDS, selectDeadLetters, selectGroups } from "./sql.ts";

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

export const deadLetterQuerySchema = groupSchema.extend({ ...periodFields, ...pageFields });

const deadLetterSchema = groupSchema.extend({
  receivedAt: z.iso.datetime().describe("For a delivery, when it was created."),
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
  const sources = await sourcesNamed(context, filter.source);
  if (!sources.ok) return sources;
  const offset = cursor?.[0] ?? 0;
  const page = { offset, limit: limit + 1 };
  const found = await context.db.all(selectGroups(sources.value, filter, page));
  const { rows, nextCursor } = pageOf(found, limit, () => [offset + limit]);
  const groups = rows.map((group) => ({
    ...group,
    oldestAt: isoTime(group.oldestAt),
    newestAt: isoTime(group.newestAt),
    lastFailedAt: isoTime(group.lastFailedAt),
  }));
  return ok({ groups, nextCursor });
}

/** The dead letters of one group, oldest first. */
export async function listDeadLetters(
  { db }: Context,
  { cursor, limit, ...group }: z.output<typeof deadLetterQuerySchema>,
): Promise<Result<DeadLetterPage>> {
  const page = { after: cursor ?? [], limit: limit + 1 };
  const found = await db.all(selectDeadLetters(group, page));
  const { rows, nextCursor } = pageOf(found, limit, ({ seq, part }) => [seq, part]);
  const deadLetters = rows.map((row) => ({
    kind: row.kind,
    name: row.name,
    cause: row.cause,
    receivedAt: isoTime(row.receivedAt),
    requestId: row.requestId,
    index: row.itemIndex,
    eventId: row.eventId,
    key: row.key,
    pointer: row.pointer,
    message: row.message,
  }));
  return ok({ deadLetters, nextCursor });
}
