import { z } from "zod";
import { ok, type Result, refuse } from "../../base/errors.ts";
import { isoTime } from "../../base/time.ts";
import type { Context } from "../../engine/context.ts";
import {
  type StoredErasure,
  selectErased,
  selectErasure,
  selectErasures,
} from "../../erasure/erasures.ts";
import {
  ERASURE_COUNTS,
  ERASURE_PHASES,
  ERASURE_STATUSES,
  type ErasureCount,
} from "../../formats/erasure.ts";
import { pageFields, pageOf, pageSchema } from "../page.ts";

const MEANINGS: Record<ErasureCount, string> = {
  rowsDeleted: "Rows of your tables, without those that a foreign key took along.",
  rowsEmptied: "Rows of your tables that lost the content of some columns.",
  itemsInDatabase: "Items blanked in payloads that D1 holds.",
  itemsInBucket: "Items blanked in payloads that the bucket holds.",
  wholeRequests: "Requests that were theirs alone, and so lost their envelope and headers too.",
  replies: "The same for destinations' replies.",
  traces: "Items whose id, type, entity and history left the trace.",
  edits: "Edits by operators.",
  errors: "Items and replays whose error texts were erased.",
  deliveries: "Deliveries that lost their path, body and answers.",
  discardedItems: "Dead letters and waiting items that now never take effect.",
  cancelledDeliveries: "Deliveries that were stuck, and now are never sent.",
};

const countsSchema = z.object(
  Object.fromEntries(
    ERASURE_COUNTS.map((name) => [name, z.int().describe(MEANINGS[name])]),
  ) as Record<ErasureCount, z.ZodInt>,
);

export const searchedSchema = z.object({
  requests: z.int(),
  items: z.int(),
  unreadableItems: z
    .int()
    .describe("Too broken to name a subject, so they stay, whoever's they are."),
  unsearchableItems: z
    .int()
    .describe(
      "They ran before their source named subjects, and their payload is pruned. Their traces and deliveries stay.",
    ),
});

export const erasureSchema = z
  .object({
    erasureId: z.uuid(),
    status: z.enum(ERASURE_STATUSES),
    phase: z.enum(ERASURE_PHASES).nullable().describe("Null once it has ended."),
    hashes: z.array(z.string()).describe("Of its subjects."),
    lifted: z
      .int()
      .optional()
      .describe("How many of them are no longer erased. A list does not have it."),
    counts: countsSchema,
    searched: searchedSchema,
    waitsFor: z.string().nullable(),
    error: z.string().nullable().describe("Why it failed, or why its latest step did."),
    actor: z.string(),
    reason: z.string(),
    createdAt: z.iso.datetime(),
    finishedAt: z.iso.datetime().nullable(),
  })
  .meta({ id: "Erasure" });

export type Erasure = z.infer<typeof erasureSchema>;

export const erasureRefSchema = z.object({ erasureId: z.string().trim().toLowerCase() });
export const erasureQuerySchema = z.object(pageFields);
export const erasurePageSchema = pageSchema({ erasures: z.array(erasureSchema) });

export function showErasure(erasure: StoredErasure): Erasure {
  const { status, progress, counts, waitsFor, error, actor, reason } = erasure;
  return {
    erasureId: erasure.id,
    status,
    phase: status === "running" ? progress.phase : null,
    hashes: erasure.subjects,
    counts: Object.fromEntries(
      ERASURE_COUNTS.map((name) => [name, counts[name] ?? 0]),
    ) as Erasure["counts"],
    searched: progress.searched,
    waitsFor,
    error,
    actor,
    reason,
    createdAt: isoTime(erasure.createdAt),
    finishedAt: isoTime(erasure.finishedAt),
  };
}

export async function getErasure(
  { db }: Context,
  { erasureId }: z.output<typeof erasureRefSchema>,
): Promise<Result<Erasure>> {
  const erasure = await db.first(selectErasure(erasureId));
  if (!erasure) return refuse("not_found", "No erasure has this id.");
  const { status, subjects } = erasure;
  // A running erasure cannot be lifted, and is the one that is read again and again.
  const erased = status === "running" ? subjects : await db.all(selectErased(subjects));
  return ok({ ...showErasure(erasure), lifted: subjects.length - erased.length });
}

export async function listErasures(
  { db }: Context,
  { cursor, limit }: z.output<typeof erasureQuerySchema>,
): Promise<Result<z.infer<typeof erasurePageSchema>>> {
  const found = await db.all(selectErasures(cursor?.[0] ?? Number.MAX_SAFE_INTEGER, limit + 1));
  const { rows, nextCursor } = pageOf(found, limit, ({ seq }) => [seq]);
  return ok({ erasures: rows.map(showErasure), nextCursor });
}
