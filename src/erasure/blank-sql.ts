import { sql } from "drizzle-orm";
import { firstOwed } from "../engine/sql/owed-calls.ts";
import { type RequeuedRequest, requeue } from "../engine/sql/requeue.ts";
import type { DeliveryStatus } from "../formats/delivery.ts";
import { ERASED_MESSAGE, erasedEventKey } from "../formats/erasure.ts";
import type { RequestStatus } from "../formats/request.ts";
import type { Place } from "../formats/stamp.ts";
import { isAt } from "../inbox/items.ts";
import type { StoredRequest } from "../inbox/requests.ts";
import { guardDeliveries } from "../outbox/deliveries.ts";
import type { DeliveryRef } from "../outbox/rules/state.ts";
import type { BlankedPayload } from "../payload/blank.ts";
import { insertPayloads } from "../payload/store.ts";
import { columnsOf } from "../platform/columns.ts";
import { each, type Statement } from "../platform/database.ts";
import { requests } from "../platform/schema/requests.ts";
import type { ItemRecord } from "./rules/blanking.ts";

const LAYOUT = columnsOf(requests, ["seq", "layout", "headers"]);

export interface StoredRecord extends ItemRecord, Place {
  eventKey: string | null;
  hasEdit: number;
  hasError: number;
}

export function selectItemRecords(places: readonly Place[]): Statement<StoredRecord> {
  return sql`
    SELECT
      request_seq AS requestSeq, item_index AS itemIndex, outcome, code, due, blanked,
      discarded_at AS discardedAt, event_key AS eventKey, edit IS NOT NULL AS hasEdit,
      (message IS NOT NULL OR instr(history, '"message":"') > 0) AS hasError
    FROM sluice_items
    WHERE ${isAt(places)}`;
}

export interface DeliveryCopy extends DeliveryRef, Place {
  destination: string;
  status: DeliveryStatus;
  leadingStatus: DeliveryStatus;
  /** Of the request that holds its reply, if there is one. */
  replySeq: number | null;
  replySource: string | null;
  replyStatus: RequestStatus | null;
  replyItems: number | null;
}

export function selectDeliveryCopies(places: readonly Place[]): Statement<DeliveryCopy> {
  return sql`
    SELECT
      own.key, own.generation AS revision, request_seq AS requestSeq, item_index AS itemIndex,
      own.destination, own.status,
      coalesce(
        (SELECT status FROM sluice_deliveries WHERE own.blocked AND seq = ${firstOwed(sql`own.destination`, sql`own.order_key`)}),
        own.status
      ) AS leadingStatus,
      reply.seq AS replySeq, reply.source AS replySource, reply.status AS replyStatus,
      reply.item_count AS replyItems
    FROM (SELECT * FROM sluice_deliveries WHERE request_seq IS NOT NULL AND ${isAt(places)}) AS own
    LEFT JOIN sluice_requests AS reply ON reply.id = own.reply_request_id
    WHERE own.erased_at IS NULL`;
}

/** A request whose items are all erased loses its kept headers too. */
export function savePayloads(
  blanked: readonly (BlankedPayload & { request: StoredRequest })[],
): Statement[] {
  const rows = blanked.map(({ request: { seq, headers }, layout }) => ({
    seq,
    layout,
    headers: layout.kind === "erased" ? {} : headers,
  }));
  const stored = blanked.flatMap(({ request: { id }, content }) =>
    content ? { id, ...content } : [],
  );
  return [
    sql`DELETE FROM sluice_payloads WHERE request_seq IN (SELECT value FROM ${each(rows.map(({ seq }) => seq))})`,
    ...insertPayloads(stored, { isRewrite: true }),
    LAYOUT.update(rows, ["seq"]),
  ];
}

/** An item keeps its outcome and code. Its event stays in the ledger, under the hash of its key. */
export function blankRecords(records: readonly StoredRecord[]): Statement[] {
  const rows = records.map(({ requestSeq, itemIndex, eventKey }) => [
    requestSeq,
    itemIndex,
    eventKey,
    eventKey && erasedEventKey(eventKey),
  ]);
  return [
    // A CROSS JOIN to the requests would make SQLite scan the whole ledger for each item.
    sql`
      UPDATE sluice_events AS event
      SET event_key = given.value ->> 3, event_type = NULL, entity = NULL
      FROM ${each(rows)} AS given
      WHERE (event.source, event.request_id) = (SELECT source, id FROM sluice_requests WHERE seq = given.value ->> 0)
        AND event.event_key = given.value ->> 2 AND event.item_index = given.value ->> 1`,
    sql`
      UPDATE sluice_items
      SET blanked = 1,
          event_id = NULL,
          event_key = given.value ->> 3,
          event_type = NULL,
          entity = NULL,
          pointer = NULL,
          message = iif(message IS NULL OR code = 'erased', message, ${ERASED_MESSAGE}),
          cause = iif(cause IS NULL OR code = 'erased', cause, code || ': ' || ${ERASED_MESSAGE}),
          history = '[]',
          flagged = NULL,
          waits_for = NULL,
          edit = NULL
      FROM ${each(rows)} AS given
      WHERE request_seq = given.value ->> 0 AND item_index = given.value ->> 1`,
  ];
}

export function endWaits(places: readonly Place[]): Statement {
  return sql`UPDATE sluice_items SET due = 1, checked_at = NULL WHERE ${isAt(places)}`;
}

/** Every request gets a new revision. Those with an item whose wait has ended are queued. */
export function moveRequestsOn(
  seqs: readonly number[],
  woken: readonly number[],
  now: number,
): [Statement, Statement<RequeuedRequest>] {
  const listed = (some: readonly number[]): Statement => sql`SELECT value FROM ${each(some)}`;
  return [
    sql`UPDATE sluice_requests SET revision = revision + 1 WHERE seq IN (${listed(seqs)})`,
    requeue(listed(woken), ["waiting"], now),
  ];
}

/** `finished` are guarded here, so that a resend in the meantime keeps its content. */
export function blankDeliveries(
  finished: readonly DeliveryRef[],
  cancelled: readonly DeliveryRef[],
  now: number,
): Statement[] {
  const keys = [...finished, ...cancelled].map(({ key }) => key);
  return [
    guardDeliveries(finished),
    sql`
      UPDATE sluice_deliveries
      SET generation = generation + 1,
          erased_at = ${now},
          name = NULL,
          path = NULL,
          format = 'none',
          body = '',
          memo = NULL,
          order_key = NULL,
          attempts = (
            SELECT json_group_array(json_set(attempt.value, '$.reply', NULL, '$.error', NULL))
            FROM json_each(attempts) AS attempt
          )
      WHERE key IN (SELECT value FROM ${each(keys)})`,
  ];
}
