import { sql } from "drizzle-orm";
import type { Context } from "../../engine/context.ts";
import { DELIVERY_STATUSES, type DeliveryStatus } from "../../formats/delivery.ts";
import type { Place } from "../../formats/stamp.ts";
import {
  DELIVERY,
  DELIVERY_WITH_BODY,
  type DeliveryWithBody,
  type StoredDelivery,
} from "../../outbox/deliveries.ts";
import { KNOWN_DESTINATIONS } from "../../outbox/destinations.ts";
import {
  type Delivery,
  MAX_SHOWN_DELIVERIES,
  showDeliveries,
} from "../../outbox/show-deliveries.ts";
import { each, type Statement } from "../../platform/database.ts";

export function selectDelivery(key: string): Statement<DeliveryWithBody> {
  return DELIVERY_WITH_BODY.select(sql`FROM sluice_deliveries WHERE key = ${key}`);
}

export async function deliveriesOfItems(
  context: Context,
  items: readonly Place[],
): Promise<Delivery[]> {
  const places = items.map(({ requestSeq, itemIndex }) => [requestSeq, itemIndex]);
  const select = DELIVERY.select(sql`
    FROM (SELECT DISTINCT value ->> 0 AS of_request, value ->> 1 AS of_item FROM ${each(places)})
    CROSS JOIN sluice_deliveries ON request_seq = of_request AND item_index = of_item
    ORDER BY seq
    LIMIT ${MAX_SHOWN_DELIVERIES}`);
  return showDeliveries(context, await context.db.all(select));
}

interface DeliveryFilter {
  destination?: string;
  statuses?: readonly DeliveryStatus[];
  /** Created at or after. */
  from?: number;
  /** Created before. */
  to?: number;
  /** The last row of the page before. */
  after?: { createdAt: number; seq: number };
  limit: number;
}

/** Newest first. It reads at most two pages for each destination and status, and merges those. */
export function selectDeliveries(filter: DeliveryFilter): Statement<StoredDelivery> {
  const { destination, statuses = DELIVERY_STATUSES, from = 0, limit } = filter;
  const { to = Number.MAX_SAFE_INTEGER, after } = filter;
  const end = after && after.createdAt < to ? after : { createdAt: to, seq: 0 };
  const names =
    destination === undefined ? KNOWN_DESTINATIONS : sql`(SELECT ${destination} AS name)`;
  return DELIVERY.select(sql`
    FROM sluice_deliveries
    WHERE seq IN (
      SELECT found.seq
      FROM ${names} AS listed
      CROSS JOIN ${each(statuses)} AS wanted
      CROSS JOIN (SELECT 0 AS value UNION ALL SELECT 1) AS flag
      CROSS JOIN sluice_deliveries AS found ON found.seq IN (
        SELECT seq
        FROM sluice_deliveries
        WHERE destination = listed.name
          AND status = wanted.value
          AND blocked = flag.value
          AND created_at BETWEEN ${from} AND ${end.createdAt}
          AND (created_at < ${end.createdAt} OR seq < ${end.seq})
        ORDER BY created_at DESC, seq DESC
        LIMIT ${limit}
      )
    )
    ORDER BY created_at DESC, seq DESC
    LIMIT ${limit}`);
}
