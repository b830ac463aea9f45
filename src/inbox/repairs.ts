import { type SQL, sql } from "drizzle-orm";
import { type RequeuedRequest, requeue } from "../engine/sql/requeue.ts";
import { FINAL_STATUSES } from "../formats/request.ts";
import type { Place } from "../formats/stamp.ts";
import { columnsOf, type RowOf } from "../platform/columns.ts";
import { abortIf, each, type Statement } from "../platform/database.ts";
import { restoreDiscardedItems, subtractDeadLetters } from "../platform/dead-letter-counts.ts";
import { items } from "../platform/schema/requests.ts";
import { isAt } from "./items.ts";
import { settleRequests } from "./requests.ts";

/** Of a request: an operator has given up on it. */
export const IS_DISCARDED = sql.raw("(status = 'dead' AND settled_at IS NOT NULL)");

const ITEM = columnsOf(items, [
  "outcome",
  "code",
  "pointer",
  "message",
  "edit",
  "due",
  "discardedAt",
  "processedAt",
  "blanked",
]);

export type StoredItem = RowOf<typeof ITEM>;

export function selectItem({ requestSeq, itemIndex }: Place): Statement<StoredItem> {
  return ITEM.select(sql`
    FROM sluice_items
    WHERE request_seq = ${requestSeq} AND item_index = ${itemIndex}`);
}

/** How many of a request's rejected items are discarded, and how many are queued to run again. */
export function countRepairs(seq: number): Statement<{ discarded: number; due: number }> {
  return sql`
    SELECT count(discarded_at) AS discarded, count(*) FILTER (WHERE due = 1) AS due
    FROM sluice_items
    WHERE request_seq = ${seq} AND outcome = 'rejected'`;
}

export function selectEditStarts(
  places: readonly Place[],
  maxChars: number,
): Statement<{ index: number; text: string }> {
  return sql`
    SELECT item_index AS "index", substr(edit, 1, ${maxChars}) AS text
    FROM sluice_items
    WHERE ${isAt(places)} AND edit IS NOT NULL`;
}

/** Whether a request can still be run again: not once it is pruned or discarded. */
export function selectAvailability(
  seq: number,
): Statement<{ isPruned: number; isDiscarded: number }> {
  return sql`
    SELECT payload_pruned AS isPruned, ${IS_DISCARDED} AS isDiscarded
    FROM sluice_requests
    WHERE seq = ${seq}`;
}

/** Aborts if one of the requests was pruned or discarded since it was read. */
export function abortUnlessReopenable(seqs: readonly number[]): Statement {
  return abortIf(sql`
    ${seqs.length} <> (
      SELECT count(*) FROM sluice_requests
      WHERE ${isAmong(seqs)} AND NOT payload_pruned AND NOT ${IS_DISCARDED}
    )`);
}

/** Queues requests whose items an operator has made due. A dead one stops being a dead letter. */
export function reopenRequests(
  seqs: readonly number[],
  now: number,
): [Statement, Statement<RequeuedRequest>] {
  return [
    subtractDeadLetters("dead_requests", isAmong(seqs)),
    requeue(sql`SELECT value FROM ${each(seqs)}`, [...FINAL_STATUSES, "waiting"], now),
  ];
}

export function abortUnlessRejected(places: readonly Place[]): Statement {
  return abortIf(sql`
    ${places.length} <> (
      SELECT count(*) FROM sluice_items WHERE ${isAt(places)} AND outcome = 'rejected'
    )`);
}

/** An edit of an erased item would be stored where no erasure looks again. */
export function abortIfBlanked(place: Place): Statement {
  return abortIf(sql`EXISTS (SELECT 1 FROM sluice_items WHERE ${isAt([place])} AND blanked)`);
}

/** Aborts if the item has run, or an operator has changed it, since it was read. */
export function abortIfChanged(place: Place, item: StoredItem): Statement {
  const { processedAt, due, discardedAt, edit } = item;
  return abortIf(sql`
    NOT EXISTS (
      SELECT 1 FROM sluice_items
      WHERE ${isAt([place])}
        AND (processed_at, due, discarded_at, edit) IS (${processedAt}, ${due}, ${discardedAt}, ${edit})
    )`);
}

/** With no `edit`, an earlier one stays. Null takes it back. */
export function resubmitItem(place: Place, edit: string | null | undefined): Statement[] {
  return [
    restoreDiscardedItems(isAt([place])),
    sql`
      UPDATE sluice_items
      SET due = 1, discarded_at = NULL, edit = ${edit === undefined ? sql`edit` : edit}
      WHERE ${isAt([place])}`,
  ];
}

/** It also cancels a retry that has not committed: the new revision makes its consumer read again. */
export function discardItems(places: readonly Place[], now: number): Statement[] {
  const seqs = [...new Set(places.map(({ requestSeq }) => requestSeq))];
  return [
    abortUnlessRejected(places),
    abortIf(sql`
      EXISTS (SELECT 1 FROM sluice_items WHERE ${isAt(places)} AND discarded_at IS NOT NULL)`),
    subtractDeadLetters("rejected_items", isAt(places)),
    sql`
      UPDATE sluice_items
      SET due = 0, discarded_at = ${now}
      WHERE ${isAt(places)}`,
    raiseRevisions(seqs),
    settleRequests(seqs, now),
  ];
}

/** Its rejected and waiting items are discarded too, since retention will prune their payload. */
export function discardRequests(seqs: readonly number[], now: number): Statement[] {
  const isOfRequests = sql`request_seq IN (SELECT value FROM ${each(seqs)})`;
  return [
    abortIf(sql`
      ${seqs.length} <> (
        SELECT count(*) FROM sluice_requests
        WHERE ${isAmong(seqs)} AND status = 'dead' AND settled_at IS NULL
      )`),
    subtractDeadLetters("dead_requests", isAmong(seqs)),
    subtractDeadLetters("rejected_items", isOfRequests),
    sql`
      UPDATE sluice_items
      SET due = 0, checked_at = NULL, discarded_at = coalesce(discarded_at, ${now})
      WHERE ${isOfRequests} AND (outcome IN ('rejected', 'waiting') OR due = 1)`,
    sql`
      UPDATE sluice_requests
      SET revision = revision + 1,
          settled_at = ${now},
          snapshot = json_replace(snapshot, '$.status', 'dismissed')
      WHERE ${isAmong(seqs)}`,
  ];
}

function raiseRevisions(seqs: readonly number[]): Statement {
  return sql`UPDATE sluice_requests SET revision = revision + 1 WHERE ${isAmong(seqs)}`;
}

function isAmong(seqs: readonly number[]): SQL {
  return sql`seq IN (SELECT value FROM ${each(seqs)})`;
}
