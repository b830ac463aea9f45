import { type SQL, sql } from "drizzle-orm";
import { FINISHED_DELIVERY_STATUSES } from "../formats/delivery.ts";
import { KNOWN_DESTINATIONS } from "../outbox/destinations.ts";
import { each, type Statement } from "../platform/database.ts";

// A replay may reopen a request between a select and its delete, so each delete checks again.

function payloadExpired(cutoff: number): SQL {
  return sql`request.payload_pruned = 0 AND request.settled_at <= ${cutoff}`;
}

/** The oldest first, up to and including the one that passes `maxBytes`. */
export function selectExpiredPayloads(
  cutoff: number,
  maxRows: number,
  maxBytes: number,
): Statement<{ seq: number; sizeBytes: number }> {
  return sql`
    SELECT seq, size_bytes AS sizeBytes
    FROM (
      SELECT seq, size_bytes, sum(size_bytes) OVER (ROWS UNBOUNDED PRECEDING) AS bytes_so_far
      FROM (
        SELECT seq, size_bytes
        FROM sluice_requests AS request
        WHERE ${payloadExpired(cutoff)}
        ORDER BY settled_at
        LIMIT ${maxRows}
      )
    )
    WHERE bytes_so_far - size_bytes < ${maxBytes}`;
}

/** Raising the revision makes a replay lose its race if it read the request before the pruning. */
export function deletePayloads(
  seqs: readonly number[],
  cutoff: number,
): [Statement, Statement<{ seq: number }>] {
  const stillExpired = sql`
    SELECT request.seq
    FROM ${each(seqs)} AS chosen
    CROSS JOIN sluice_requests AS request ON request.seq = chosen.value
    WHERE ${payloadExpired(cutoff)}`;
  return [
    sql`
      DELETE FROM sluice_payloads
      WHERE request_seq IN (${stillExpired})`,
    sql`
      UPDATE sluice_requests
      SET payload_pruned = 1, revision = revision + 1
      WHERE seq IN (${stillExpired})
      RETURNING seq`,
  ];
}

function receiptExpired(cutoff: number): SQL {
  return sql`
    request.payload_pruned = 1 AND request.settled_at <= ${cutoff} AND NOT EXISTS (
      SELECT 1
      FROM sluice_deliveries
      WHERE request_seq = request.seq AND status NOT IN ${FINISHED_DELIVERY_STATUSES}
    )`;
}

/** A request's stored items up to an index. A large request is deleted in several slices. */
interface ReceiptSlice {
  seq: number;
  /** Null if it has none left. */
  lastIndex: number | null;
  rows: number;
}

export function selectExpiredReceipts(cutoff: number, maxRows: number): Statement<ReceiptSlice> {
  return sql`
    SELECT seq, max(item_index) AS lastIndex, count(*) AS rows
    FROM (
      SELECT request.seq, item.item_index
      FROM sluice_requests AS request
      LEFT JOIN sluice_items AS item ON item.request_seq = request.seq
      WHERE ${receiptExpired(cutoff)}
      ORDER BY request.settled_at, request.seq, item.item_index
      LIMIT ${maxRows}
    )
    GROUP BY seq`;
}

/** An event id is deleted with the item that first recorded it, never with a duplicate of it. */
export function deleteReceipts(
  slices: readonly ReceiptSlice[],
  cutoff: number,
): [Statement, Statement, Statement<{ seq: number }>] {
  const requests = sql`
    ${each(slices)} AS slice
    CROSS JOIN sluice_requests AS request ON request.seq = slice.value ->> 'seq'`;
  const items = sql`
    ${requests}
    CROSS JOIN sluice_items AS item
      ON item.request_seq = request.seq AND item.item_index <= slice.value ->> 'lastIndex'`;
  return [
    sql`
      DELETE FROM sluice_events
      WHERE (source, event_key) IN (
        SELECT event.source, event.event_key
        FROM ${items}
        CROSS JOIN sluice_events AS event
          ON event.source = item.source AND event.event_key = item.event_key
        WHERE ${receiptExpired(cutoff)}
          AND event.request_id = request.id
          AND event.item_index = item.item_index
          AND NOT event.permanent
      )`,
    sql`
      DELETE FROM sluice_items
      WHERE (request_seq, item_index) IN (
        SELECT item.request_seq, item.item_index
        FROM ${items}
        WHERE ${receiptExpired(cutoff)}
      )`,
    sql`
      DELETE FROM sluice_requests
      WHERE seq IN (
        SELECT request.seq
        FROM ${requests}
        WHERE ${receiptExpired(cutoff)}
          AND NOT EXISTS (SELECT 1 FROM sluice_items WHERE request_seq = request.seq)
      )
      RETURNING seq`,
  ];
}

/** Deletes up to `limit` deliveries that finished before the time. Dead letters stay. */
export function pruneDeliveries(before: number, limit: number): Statement<{ seq: number }> {
  return sql`
    DELETE FROM sluice_deliveries
    WHERE seq IN (
      SELECT seq
      FROM sluice_deliveries
      WHERE destination IN ${KNOWN_DESTINATIONS}
        AND status IN (SELECT value FROM ${each(FINISHED_DELIVERY_STATUSES)})
        AND created_at < ${before}
        AND finished_at < ${before}
      LIMIT ${limit}
    )
    RETURNING seq`;
}
