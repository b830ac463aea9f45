import { z } from "zod";
import { ok, type Result, refuse } from "../../base/errors.ts";
import { isoTime } from "../../base/time.ts";
import type { Context } from "../../engine/context.ts";
import {
  type StoredErasure,
  selectErased,
  selectErasures,
  selectErasuresWithIds,
} from "../../erasure/erasures.ts";
import {
  ERASURE_COUNTS,
  ERASURE_PHASES,
  ERASURE_STATUSES,
  type ErasureCount,
} from "../../formats/erasure.ts";
import { addUp } from "../../formats/totals.ts";
import { askEvery } from "../databases.ts";
import { pageFields, pageSchema } from "../page.ts";
import { findParts, listParts, type Parts, type PartTable, statusOf } from "../parts.ts";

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
    tenant: z.string().optional(),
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

export const ERASURE_TABLE: PartTable<StoredErasure> = {
  selectWithIds: selectErasuresWithIds,
  selectNewest: selectErasures,
  databasesOf: ({ databases }) => databases ?? undefined,
};

export function showErasure(parts: Parts<StoredErasure>): Erasure {
  const all = parts.found.map(({ row }) => row);
  const { id, subjects, tenant, actor, reason, createdAt } = parts.found[0].row;
  const status = statusOf(parts, ["running", "failed", "finished"]);
  const running = all.filter((part) => part.status === "running");
  const phase = ERASURE_PHASES.find((one) =>
    running.some(({ progress }) => progress.phase === one),
  );
  const counts = addUp(all.map((part) => part.counts as Erasure["counts"]));
  const endedAt = Math.max(...all.map(({ finishedAt }) => finishedAt ?? 0));
  return {
    erasureId: id,
    status,
    phase: status === "running" ? (phase ?? ERASURE_PHASES[0]) : null,
    hashes: subjects,
    ...(tenant && { tenant }),
    counts: Object.fromEntries(
      ERASURE_COUNTS.map((name) => [name, counts[name] ?? 0]),
    ) as Erasure["counts"],
    searched: addUp(all.map(({ progress }) => progress.searched)),
    waitsFor: all.find(({ waitsFor }) => waitsFor)?.waitsFor ?? null,
    error: parts.gap?.error ?? all.find(({ error }) => error)?.error ?? null,
    actor,
    reason,
    createdAt: isoTime(createdAt),
    finishedAt: status === "running" ? null : isoTime(endedAt),
  };
}

export async function getErasure(
  context: Context,
  { erasureId }: z.output<typeof erasureRefSchema>,
): Promise<Result<Erasure>> {
  const parts = await findParts(context, ERASURE_TABLE, erasureId);
  if (!parts.ok) return parts;
  if (!parts.value) return refuse("not_found", "No erasure has this id.");
  const erasure = showErasure(parts.value);
  const { status, hashes } = erasure;
  // A running erasure cannot be lifted, and is the one that is read again and again.
  if (status === "running") return ok({ ...erasure, lifted: 0 });
  const databases = parts.value.found.map((part) => part.context);
  const erased = await askEvery(databases, ({ db }) => db.all(selectErased(hashes)));
  if (!erased.ok) return erased;
  const fewest = Math.min(...erased.value.map(({ value }) => value.length));
  return ok({ ...erasure, lifted: hashes.length - fewest });
}

export async function listErasures(
  context: Context,
  query: z.output<typeof erasureQuerySchema>,
): Promise<Result<z.infer<typeof erasurePageSchema>>> {
  const listed = await listParts(context, ERASURE_TABLE, query);
  if (!listed.ok) return listed;
  return ok({ erasures: listed.value.entries.map(showErasure), ...listed.value.page });
}
