import { z } from "zod";
import { ok, type Result, refuse } from "../../base/errors.ts";
import type { Context } from "../../engine/context.ts";
import { DELIVERY_STATUSES } from "../../formats/delivery.ts";
import type { DeliveryWithBody } from "../../outbox/deliveries.ts";
import { deliverySchema, showDeliveries } from "../../outbox/show-deliveries.ts";
import { everyDatabase } from "../../tenants/databases.ts";
import { databasesFor, findIn } from "../databases.ts";
import { listingOf, mergePages } from "../merge-pages.ts";
import {
  nameSchema,
  pageFields,
  pageSchema,
  periodFields,
  tenantSchema,
  wordsSchema,
} from "../page.ts";
import { selectDeliveries, selectDelivery } from "./queries.ts";

export const deliveryQuerySchema = z.object({
  destination: nameSchema.optional(),
  source: nameSchema
    .optional()
    .describe("Thins each page, so a short or empty page may still have a `nextCursor`."),
  tenant: tenantSchema.optional().describe("Thins each page too."),
  status: wordsSchema(DELIVERY_STATUSES).optional(),
  ...periodFields,
  ...pageFields,
});

export const deliveryPageSchema = pageSchema({ deliveries: z.array(deliverySchema) });

export const deliveryKeySchema = z.object({ key: z.string() });

export const fullDeliverySchema = deliverySchema.extend({
  body: z.string().describe("The bytes of every call."),
});

export type FullDelivery = z.infer<typeof fullDeliverySchema>;

export const NO_DELIVERY = refuse("not_found", "No delivery has this key. Old ones are pruned.");

/** Newest first. */
export async function listDeliveries(
  context: Context,
  { source, tenant, status, cursor, limit, ...filter }: z.output<typeof deliveryQuerySchema>,
): Promise<Result<z.infer<typeof deliveryPageSchema>>> {
  const databases = await databasesFor(context, { tenant });
  if (!databases.ok) return databases;
  const merged = await mergePages(databases.value, { cursor, limit }, async (own, sortKey) => {
    const after = sortKey && { createdAt: sortKey[0] ?? 0, seq: sortKey[1] ?? 0 };
    const found = await own.db.all(
      selectDeliveries({ ...filter, statuses: status, after, limit: limit + 1 }),
    );
    // No index has either, so a search for them in SQL could read all of history.
    const wanted = found
      .slice(0, limit)
      .filter(
        (row) => row.source === (source ?? row.source) && row.tenant === (tenant ?? row.tenant),
      );
    const shown = await showDeliveries(own, wanted);
    return listingOf(found, limit, (row) => ({
      entry: shown[wanted.indexOf(row)],
      sortKey: [row.createdAt, row.seq],
      rank: -row.createdAt,
    }));
  });
  return merged.ok ? ok({ deliveries: merged.value.entries, ...merged.value.page }) : merged;
}

/** A key is made from data alone, so it does not say which database has it. */
export async function locateDelivery(
  context: Context,
  key: string,
): Promise<Result<{ home: Context; delivery: DeliveryWithBody }>> {
  const found = await findIn(everyDatabase(context), ({ db }) => db.first(selectDelivery(key)));
  if (!found.ok) return found;
  return found.value ? ok({ home: found.value.context, delivery: found.value.value }) : NO_DELIVERY;
}

export async function getDelivery(
  context: Context,
  { key }: z.output<typeof deliveryKeySchema>,
): Promise<Result<FullDelivery>> {
  const found = await locateDelivery(context, key);
  if (!found.ok) return found;
  const { home, delivery: row } = found.value;
  const [delivery] = await showDeliveries(home, [row]);
  return delivery ? ok({ ...delivery, body: row.body }) : NO_DELIVERY;
}
