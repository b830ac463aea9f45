import { z } from "zod";
import { ok, type Result, refuse } from "../../base/errors.ts";
import type { Context } from "../../engine/context.ts";
import { DELIVERY_STATUSES } from "../../formats/delivery.ts";
import { deliverySchema, showDeliveries } from "../../outbox/show-deliveries.ts";
import { nameSchema, pageFields, pageOf, pageSchema, periodFields, wordsSchema } from "../page.ts";
import { selectDeliveries, selectDelivery } from "./queries.ts";

export const deliveryQuerySchema = z.object({
  destination: nameSchema.optional(),
  source: nameSchema
    .optional()
    .describe("Thins each page, so a short or empty page may still have a `nextCursor`."),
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
  { source, status, cursor, limit, ...filter }: z.output<typeof deliveryQuerySchema>,
): Promise<Result<z.infer<typeof deliveryPageSchema>>> {
  const after = cursor && { createdAt: cursor[0] ?? 0, seq: cursor[1] ?? 0 };
  const found = await context.db.all(
    selectDeliveries({ ...filter, statuses: status, after, limit: limit + 1 }),
  );
  const { rows, nextCursor } = pageOf(found, limit, ({ createdAt, seq }) => [createdAt, seq]);
  // No index has the source, so a search for it in SQL could read all of history.
  const wanted = rows.filter((row) => source === undefined || row.source === source);
  return ok({ deliveries: await showDeliveries(context, wanted), nextCursor });
}

export async function getDelivery(
  context: Context,
  { key }: z.output<typeof deliveryKeySchema>,
): Promise<Result<FullDelivery>> {
  const row = await context.db.first(selectDelivery(key));
  const [delivery] = await showDeliveries(context, row ? [row] : []);
  return row && delivery ? ok({ ...delivery, body: row.body }) : NO_DELIVERY;
}
