import { sql } from "drizzle-orm";
import { z } from "zod";
import { erasedNamesOf } from "../../define/erase-options.ts";
import type { Context } from "../../engine/context.ts";
import { isAmong, NO_PROGRESS, selectErased } from "../../erasure/erasures.ts";
import { decideItems } from "../../erasure/read-copies.ts";
import { type FoundRows, findRows } from "../../erasure/rows.ts";
import { addSearched, search } from "../../erasure/search.ts";
import type { Place } from "../../formats/stamp.ts";
import { addUp } from "../../formats/totals.ts";
import { needsConsumer } from "../../inbox/state.ts";
import { Budget } from "../../platform/budget.ts";
import type { Statement } from "../../platform/database.ts";
import { searchedSchema } from "./show-erasures.ts";

/** The items that it looks into. */
const MAX_ITEMS = 2000;

export const erasurePreviewSchema = z
  .object({
    subjects: z.int(),
    alreadyErased: z.int().describe("Those of the subjects that have been erased before."),
    rows: z.array(
      z.object({
        table: z.string(),
        erase: z.union([z.literal("row"), z.array(z.string())]),
        count: z.int(),
      }),
    ),
    requests: z.int(),
    items: z.int(),
    deliveries: z.int(),
    runningItems: z.int().describe("They run first, and the erasure waits for that."),
    discardedItems: z
      .int()
      .describe("Dead letters and waiting items that would never take effect."),
    cancelledDeliveries: z.int().describe("Deliveries that are stuck, and would never be sent."),
    searched: searchedSchema,
    isLowerBound: z.boolean().describe("The preview stopped at its limit. The erasure covers all."),
  })
  .meta({ id: "ErasurePreview" });

export type ErasurePreview = z.infer<typeof erasurePreviewSchema>;

/** What an erasure would touch. It takes the erasure's own steps, of each kind in turn, and writes nothing. */
export async function previewErasure(
  context: Context,
  hashes: readonly string[],
  tenant: string | null,
): Promise<ErasurePreview> {
  const sought = { hashes, tenant, lastSeq: Number.MAX_SAFE_INTEGER };
  const budget = new Budget(context, "erasurePreview");
  const rows = new Map<FoundRows["table"], number>();
  const places: Place[] = [];
  let searched = NO_PROGRESS.searched;
  let rowProgress: FoundRows["progress"] | undefined = NO_PROGRESS;
  let next: Place | null = NO_PROGRESS.next;

  while ((rowProgress || next) && places.length <= MAX_ITEMS && !budget.isSpent()) {
    if (rowProgress) {
      const found: FoundRows | undefined = await findRows(context, new Set(hashes), rowProgress);
      if (found) rows.set(found.table, (rows.get(found.table) ?? 0) + found.count);
      rowProgress = found?.progress;
    }
    if (next) {
      const step = await search(context, sought, next);
      places.push(...step.found);
      searched = addSearched(searched, step.searched);
      budget.spend(step.searched.items);
      next = step.next;
    }
    budget.spend(1);
  }

  const [erased, listed] = await context.db.batch([selectErased(hashes), selectListed(hashes)]);
  const all = new Map(
    [...places, ...listed].map((one) => [`${one.requestSeq} ${one.itemIndex}`, one]),
  );
  const marks = [...all.values()].slice(0, MAX_ITEMS).map((place) => ({ ...place, erasureSeq: 0 }));
  const items = await decideItems(context, marks, { isPreview: true });
  return {
    subjects: hashes.length,
    alreadyErased: erased.length,
    rows: [...rows].map(([{ name, erase }, count]) => ({
      table: name,
      erase: erasedNamesOf(erase),
      count,
    })),
    requests: new Set(places.map(({ requestSeq }) => requestSeq)).size,
    items: places.length,
    deliveries: items.flatMap(({ deliveries }) => deliveries).length,
    runningItems: items.filter(({ request }) => needsConsumer(request)).length,
    discardedItems: items.filter(({ isGivenUp }) => isGivenUp).length,
    cancelledDeliveries: items.flatMap(({ cancelled }) => cancelled).length,
    searched,
    isLowerBound: Boolean(rowProgress || next) || all.size > MAX_ITEMS,
  };
}

export function joinErasurePreviews(parts: readonly ErasurePreview[]): ErasurePreview {
  const counts = addUp(
    parts.map(({ subjects, alreadyErased, rows, searched, isLowerBound, ...own }) => own),
  );
  const byRule = Map.groupBy(
    parts.flatMap(({ rows }) => rows),
    ({ table, erase }) => `${table} ${erase}`,
  );
  return {
    subjects: parts[0]?.subjects ?? 0,
    alreadyErased: Math.max(...parts.map(({ alreadyErased }) => alreadyErased)),
    rows: [...byRule.values()].flatMap(([first, ...others]) =>
      first ? { ...first, count: others.reduce((sum, { count }) => sum + count, first.count) } : [],
    ),
    ...counts,
    searched: addUp(parts.map(({ searched }) => searched)),
    isLowerBound: parts.some(({ isLowerBound }) => isLowerBound),
  };
}

/** An item that is blank already escapes the search, but the erasure takes over its unfinished calls. */
function selectListed(hashes: readonly string[]): Statement<Place> {
  return sql`
    SELECT request_seq AS requestSeq, item_index AS itemIndex
    FROM sluice_to_blank
    WHERE subject ${isAmong(hashes)}
    LIMIT ${MAX_ITEMS + 1}`;
}
