import { type SQL, sql } from "drizzle-orm";
import { DELIVERY_STATUSES, type DeliveryStatus } from "../formats/delivery.ts";
import { each, type Statement } from "../platform/database.ts";
import { KNOWN_DESTINATIONS } from "./destinations.ts";
import type { DeliveryState } from "./rules/state.ts";

/** All of a delivery but its body. */
export interface StoredDelivery extends DeliveryState {
  seq: number;
  destination: string;
  name: string | null;
  source: string | null;
  requestId: string | null;
  itemIndex: number | null;
  createdAt: number;
}

export type DeliveryRow = Omit<StoredDelivery, "attempts"> & { attempts: string };

export const DELIVERY_COLUMNS: SQL = sql`
  seq, key, destination, name, source, status, generation, attempts, failures,
  request_id AS requestId,
  item_index AS itemIndex,
  created_at AS createdAt,
  not_before AS notBefore,
  finished_at AS finishedAt`;

export function deliveryOf(row: DeliveryRow): StoredDelivery {
  return { ...row, attempts: JSON.parse(row.attempts) };
}

export function selectDelivery(key: string): Statement<DeliveryRow & { body: string }> {
  return sql`
    SELECT ${DELIVERY_COLUMNS}, body
    FROM sluice_deliveries
    WHERE key = ${key}`;
}

export function selectDeliveriesOfRequest(
  requestSeq: number,
  limit: number,
): Statement<DeliveryRow> {
  return sql`
    SELECT ${DELIVERY_COLUMNS}
    FROM sluice_deliveries
    WHERE request_seq = ${requestSeq}
    ORDER BY item_index, seq
    LIMIT ${limit}`;
}

export function selectDeliveriesOfItems(
  items: readonly { requestSeq: number; itemIndex: number }[],
  limit: number,
): Statement<DeliveryRow> {
  const places = items.map(({ requestSeq, itemIndex }) => [requestSeq, itemIndex]);
  return sql`
    SELECT ${DELIVERY_COLUMNS}
    FROM (SELECT DISTINCT value ->> 0 AS of_request, value ->> 1 AS of_item FROM ${each(places)})
    CROSS JOIN sluice_deliveries ON request_seq = of_request AND item_index = of_item
    ORDER BY seq
    LIMIT ${limit}`;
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

/** Newest first. It reads at most a page for each destination and status, and merges those. */
export function selectDeliveries(filter: DeliveryFilter): Statement<DeliveryRow> {
  const { destination, statuses = DELIVERY_STATUSES, from = 0, limit } = filter;
  const { to = Number.MAX_SAFE_INTEGER, after } = filter;
  const end = after && after.createdAt < to ? after : { createdAt: to, seq: 0 };
  const names =
    destination === undefined ? KNOWN_DESTINATIONS : sql`(SELECT ${destination} AS name)`;
  return sql`
    SELECT ${DELIVERY_COLUMNS}
    FROM sluice_deliveries
    WHERE seq IN (
      SELECT found.seq
      FROM ${names} AS listed
      CROSS JOIN ${each(statuses)} AS wanted
      CROSS JOIN sluice_deliveries AS found ON found.seq IN (
        SELECT seq
        FROM sluice_deliveries
        WHERE destination = listed.name
          AND status = wanted.value
          AND created_at BETWEEN ${from} AND ${end.createdAt}
          AND (created_at < ${end.createdAt} OR seq < ${end.seq})
        ORDER BY created_at DESC, seq DESC
        LIMIT ${limit}
      )
    )
    ORDER BY created_at DESC, seq DESC
    LIMIT ${limit}`;
}
