import { type SQL, sql } from "drizzle-orm";
import { FINISHED_DELIVERY_STATUSES } from "../formats/delivery.ts";
import { KNOWN_DESTINATIONS } from "../outbox/destinations.ts";
import { each, type Statement } from "../platform/database.ts";
import { type Position, pageOf } from "./cursors.ts";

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
): [Statement<{ objects: string | null }>, Statement<{ seq: number }>] {
  const stillExpired = sql`
    SELECT request.seq
    FROM ${each(seqs)} AS chosen
    CROSS JOIN sluice_requests AS request ON request.seq = chosen.value
    WHERE ${payloadExpired(cutoff)}`;
  return [
    sql`
      DELETE FROM sluice_payloads
      WHERE request_seq IN (${stillExpired})
      RETURNING objects`,
    sql`
      UPDATE sluice_requests
      SET payload_pruned = 1, revision = revision + 1
      WHERE seq IN (${stillExpired})
      RETURNING seq`,
  ];
}

/** A row that is old enough to prune, in the order of its scan. */
export interface Candidate extends Position {
  isKept: number;
}

/**
 * Of a request: one of its deliveries is unfinished, or a dead letter. So is one that has a subject,
 * as long as it is stored, since an erasure finds it by its item.
 */
const IS_HELD = sql`EXISTS (
  SELECT 1
  FROM sluice_deliveries
  WHERE request_seq = request.seq AND (status NOT IN ${FINISHED_DELIVERY_STATUSES} OR subject <> '')
)`;

function receiptExpired(cutoff: number): SQL {
  return sql`request.payload_pruned = 1 AND request.settled_at <= ${cutoff} AND NOT ${IS_HELD}`;
}

export function selectOldReceipts(
  from: Position,
  cutoff: number,
  limit: number,
): Statement<Candidate> {
  const rows = sql`
    SELECT settled_at AS at, seq, ${IS_HELD} AS isKept
    FROM sluice_requests AS request INDEXED BY sluice_requests_settled
    WHERE payload_pruned = 1`;
  return pageOf(rows, from, cutoff, limit);
}

/** A request's stored items up to an index. A large request is deleted in several slices. */
interface ReceiptSlice {
  seq: number;
  /** Null if it has none left. */
  lastIndex: number | null;
  rows: number;
}

/** It has no ORDER BY, which would read every item first. The join keeps the order of `seqs`. */
export function selectReceiptSlices(
  seqs: readonly number[],
  maxRows: number,
): Statement<ReceiptSlice> {
  return sql`
    SELECT seq, max(item_index) AS lastIndex, count(*) AS rows
    FROM (
      SELECT chosen.value AS seq, item.item_index
      FROM ${each(seqs)} AS chosen
      LEFT JOIN sluice_items AS item ON item.request_seq = chosen.value
      LIMIT ${maxRows}
    )
    GROUP BY seq`;
}

/** An event id is deleted with the item that first recorded it, never with a duplicate of it. */
export function deleteReceipts(
  slices: readonly ReceiptSlice[],
  cutoff: number,
): [Statement, Statement, Statement, Statement<{ seq: number }>] {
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
      DELETE FROM sluice_aliases
      WHERE request_id IN (SELECT request.id FROM ${requests} WHERE ${receiptExpired(cutoff)})`,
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

/** The part of the index that holds a destination's deliveries of one status, oldest first. */
export interface DeliveryRange {
  destination: string;
  status: string;
}

/** Those of finished deliveries that reach back to the cutoff. Dead letters stay. */
export function selectOldDeliveryRanges(cutoff: number): Statement<DeliveryRange> {
  return sql`
    SELECT known.name AS destination, finished.value AS status
    FROM ${KNOWN_DESTINATIONS} AS known, ${each(FINISHED_DELIVERY_STATUSES)} AS finished
    WHERE EXISTS (
      SELECT 1
      FROM sluice_deliveries
      WHERE destination = known.name AND status = finished.value AND blocked = 0
        AND created_at <= ${cutoff}
    )`;
}

export function selectOldDeliveries(
  { destination, status }: DeliveryRange,
  from: Position,
  cutoff: number,
  limit: number,
): Statement<Candidate> {
  const rows = sql`
    SELECT created_at AS at, seq, finished_at >= ${cutoff} AS isKept
    FROM sluice_deliveries INDEXED BY sluice_deliveries_status
    WHERE destination = ${destination} AND status = ${status} AND blocked = 0`;
  return pageOf(rows, from, cutoff, limit);
}

export function deleteDeliveries(
  seqs: readonly number[],
  cutoff: number,
): Statement<{ seq: number }> {
  return sql`
    DELETE FROM sluice_deliveries
    WHERE seq IN (SELECT value FROM ${each(seqs)})
      AND status IN ${FINISHED_DELIVERY_STATUSES}
      AND finished_at < ${cutoff}
    RETURNING seq`;
}
