import { sql } from "drizzle-orm";
import { z } from "zod";
import type { StoredRequest } from "../../inbox/requests.ts";
import { type Database, each } from "../../platform/database.ts";

export const replyOriginSchema = z
  .object({
    key: z.string().describe("Of the delivery. The other fields are null once that is pruned."),
    destination: z.string().nullable(),
    requestId: z.string().nullable().describe("With `index`, the item that asked for the call."),
    index: z.int().nullable(),
    eventId: z.string().nullable(),
  })
  .nullable()
  .describe("The call that it answers, if it is a destination's reply.");

export type ReplyOrigin = NonNullable<z.infer<typeof replyOriginSchema>>;

/** The call and the item behind each of these requests that is a reply, by the request's id. */
export async function readReplyOrigins(
  db: Database,
  requests: readonly StoredRequest[],
): Promise<Map<string, ReplyOrigin>> {
  const replies = requests.flatMap(({ id, layout }) =>
    layout.replyTo ? [[id, layout.replyTo]] : [],
  );
  if (replies.length === 0) return new Map();
  const rows = await db.all<ReplyOrigin & { id: string }>(sql`
    SELECT
      reply.value ->> 0 AS id, reply.value ->> 1 AS key, delivery.destination,
      delivery.request_id AS requestId, delivery.item_index AS "index", item.event_id AS eventId
    FROM ${each(replies)} AS reply
    LEFT JOIN sluice_deliveries AS delivery ON delivery.key = reply.value ->> 1
    LEFT JOIN sluice_items AS item
      ON item.request_seq = delivery.request_seq AND item.item_index = delivery.item_index`);
  return new Map(rows.map(({ id, ...origin }) => [id, origin]));
}
