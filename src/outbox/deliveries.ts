import { sql } from "drizzle-orm";
import { HOUR_MS } from "../base/time.ts";
import { type Columns, columnsExcept, columnsOf, type RowOf } from "../platform/columns.ts";
import { abortIf, each, type Statement } from "../platform/database.ts";
import { subtractDeadLetters } from "../platform/dead-letter-counts.ts";
import { deliveries } from "../platform/schema/deliveries.ts";
import { unblockNext } from "./order.ts";
import { TURNED_AWAY_STATUSES } from "./rules/reply.ts";
import type { DeliveryChange, DeliveryRef } from "./rules/state.ts";

/** A dead letter that is older may have been dealt with by hand, so Sluice does not revive it. */
const MAX_REVIVED_AGE_MS = HOUR_MS;

/** Without the body, which may be large. */
export const DELIVERY = columnsExcept(deliveries, ["body", "memo", "claim", "topicColumns"]);
export const DELIVERY_WITH_BODY = columnsExcept(deliveries, ["claim", "topicColumns"]);

export type StoredDelivery = RowOf<typeof DELIVERY>;
export type DeliveryWithBody = RowOf<typeof DELIVERY_WITH_BODY>;

const REF = columnsOf(deliveries, ["key", "revision"]);

const CHANGE: Columns<Omit<DeliveryChange, "revision">> = columnsOf(deliveries, [
  "key",
  "status",
  "notBefore",
  "finishedAt",
  "attempts",
  "failures",
]);

/** Rolls back its batch if any of these has changed since it was read. */
export function guardDeliveries(read: readonly DeliveryRef[]): Statement {
  return abortIf(sql`EXISTS (
    SELECT 1
    FROM ${REF.given(read)}
    WHERE NOT EXISTS (SELECT 1 FROM sluice_deliveries WHERE ${REF.matches(["key", "revision"])})
  )`);
}

/** Stores the changes, under that guard. */
export function saveDeliveries(changes: readonly DeliveryChange[]): [Statement, Statement] {
  const update = sql`
    UPDATE sluice_deliveries
    SET
      generation = generation + 1,
      status = ${CHANGE.cell("status")},
      claim = NULL,
      replaced_by = NULL,
      blocked = blocked AND ${CHANGE.cell("finishedAt")} IS NULL,
      first_tried_at = iif(${CHANGE.cell("failures")} IS 0, NULL, first_tried_at),
      not_before = ${CHANGE.cell("notBefore")},
      finished_at = ${CHANGE.cell("finishedAt")},
      attempts = coalesce(${CHANGE.cell("attempts")}, attempts),
      failures = coalesce(${CHANGE.cell("failures")}, failures)
    FROM ${CHANGE.given(changes)}
    WHERE ${CHANGE.matches(["key"])}`;
  return [guardDeliveries(changes), update];
}

/** `saveDeliveries` for an operator's changes, each of which may resolve a dead letter. */
export function saveRepairs(changes: readonly DeliveryChange[]): Statement[] {
  const keys = changes.map(({ key }) => key);
  const chosen = sql`key IN (SELECT value FROM ${each(keys)})`;
  return [
    subtractDeadLetters("dead_deliveries", chosen),
    subtractDeadLetters("unknown_deliveries", chosen),
    ...saveDeliveries(changes),
    unblockNext(keys),
  ];
}

/** For when the breaker opens: the first deliveries to be turned away were not at fault after all. */
export function reviveTurnedAway(keys: readonly string[], now: number): Statement[] {
  const chosen = sql`key IN (SELECT value FROM ${each(keys)})
    AND status = 'dead'
    AND finished_at >= ${now - MAX_REVIVED_AGE_MS}
    AND attempts ->> '$[#-1].status' IN ${TURNED_AWAY_STATUSES}`;
  const revive = sql`
    UPDATE sluice_deliveries
    SET generation = generation + 1, status = 'retrying', not_before = ${now}, finished_at = NULL
    WHERE ${chosen}`;
  return [subtractDeadLetters("dead_deliveries", chosen), revive];
}

/** Makes up to `limit` retries due at once, and returns them. */
export function bringForward(destination: string, now: number, limit: number): Statement {
  return sql`
    UPDATE sluice_deliveries
    SET generation = generation + 1, not_before = ${now}
    WHERE seq IN (
      SELECT seq
      FROM sluice_deliveries INDEXED BY sluice_deliveries_retry
      WHERE destination = ${destination} AND status = 'retrying' AND not_before > ${now}
      ORDER BY not_before
      LIMIT ${limit}
    )
    RETURNING key AS id, generation`;
}

export function selectDestinationsOf(
  keys: readonly string[],
): Statement<Pick<StoredDelivery, "key" | "destination" | "orderKey" | "topic">> {
  return columnsOf(deliveries, ["key", "destination", "orderKey", "topic"]).select(sql`
    FROM sluice_deliveries
    WHERE key IN (SELECT value FROM ${each(keys)})`);
}

export function selectDeliveriesOfRequest(
  requestSeq: number,
  [afterIndex = -1, afterSeq = 0]: readonly number[],
  limit: number,
): Statement<StoredDelivery> {
  return DELIVERY.select(sql`
    FROM sluice_deliveries
    WHERE request_seq = ${requestSeq} AND (item_index, seq) > (${afterIndex}, ${afterSeq})
    ORDER BY item_index, seq
    LIMIT ${limit}`);
}

/** Who marked these as delivered. An entry from before a delivery last finished was undone by a resend. */
export function selectMarks(
  keys: readonly string[],
): Statement<{ key: string; at: number; by: string }> {
  return sql`
    SELECT delivery.key, entry.at, entry.actor AS "by"
    FROM ${each(keys)} AS wanted
    CROSS JOIN sluice_deliveries AS delivery ON delivery.key = wanted.value
    CROSS JOIN sluice_audit AS entry ON entry.subject = 'delivery ' || wanted.value
    WHERE entry.action = 'mark_delivered' AND entry.at >= delivery.finished_at
    ORDER BY entry.seq`;
}
