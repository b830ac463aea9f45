import { type SQL, sql } from "drizzle-orm";
import { firstOwed } from "../engine/sql/owed-calls.ts";
import {
  DELIVERY_STATUSES,
  type DeliveryStatus,
  ROW_ORDER_KEY_PREFIX,
} from "../formats/delivery.ts";
import { abortIf, each, type Statement } from "../platform/database.ts";
import { subtractDeadLetters } from "../platform/dead-letter-counts.ts";
import { UNSETTLED_STATUSES } from "./rules/reply.ts";

// Of the owed deliveries of an order key, all but the first are `blocked`, and no consumer sees
// them. The insert sets the flag, and each transaction that finishes a delivery clears the next one's.

/** For a row that the statement calls `own`. */
const FIRST_OF_OWN_KEY = firstOwed(sql`own.destination`, sql`own.order_key`);

function named(keys: readonly string[]): SQL {
  return sql`sluice_deliveries AS own WHERE own.key IN (SELECT value FROM ${each(keys)})`;
}

/** Goes after a change to these deliveries, in its transaction. It is safe at any time. */
export function unblockNext(keys: readonly string[]): Statement {
  return sql`
    UPDATE sluice_deliveries
    SET blocked = 0
    WHERE blocked AND seq IN (SELECT ${FIRST_OF_OWN_KEY} FROM ${named(keys)})`;
}

/** What each of these deliveries waits for. */
export function selectBlockers(
  keys: readonly string[],
): Statement<{ blockedKey: string; key: string; status: DeliveryStatus }> {
  return sql`
    SELECT waiting.key AS blockedKey, blocker.key, blocker.status
    FROM (SELECT own.key, ${FIRST_OF_OWN_KEY} AS first_seq FROM ${named(keys)}) AS waiting
    CROSS JOIN sluice_deliveries AS blocker ON blocker.seq = waiting.first_seq`;
}

/** Selects up to `limit` of the deliveries that wait for `own`, the first owed one of its order key. */
export function blockedBehindOwn(limit: number): SQL {
  return sql`
    SELECT 1
    FROM sluice_deliveries AS behind INDEXED BY sluice_deliveries_order
    WHERE behind.destination = own.destination
      AND behind.order_key = own.order_key
      AND behind.status IN ('queued', 'retrying')
      AND behind.seq > own.seq
    LIMIT ${limit}`;
}

/** A later delivery of its order key, other than one that was discarded untried. */
export function selectLater(key: string): Statement<{ key: string }> {
  return sql`
    SELECT later.key
    FROM sluice_deliveries AS own
    CROSS JOIN sluice_deliveries AS later INDEXED BY sluice_deliveries_order
    WHERE own.key = ${key}
      AND later.destination = own.destination
      AND later.order_key = own.order_key
      AND later.status IN ${DELIVERY_STATUSES}
      AND later.seq > own.seq
      AND (later.status != 'discarded' OR later.attempts != '[]')
    LIMIT 1`;
}

/** Goes after the resend of a finished delivery, which must be the last of its order key. */
export function rejoinOrder(key: string): Statement[] {
  return [
    abortIf(sql`EXISTS (${selectLater(key)})`),
    sql`
      UPDATE sluice_deliveries AS own
      SET blocked = own.seq > ${FIRST_OF_OWN_KEY}
      WHERE own.key = ${key}`,
  ];
}

/** Spelled as in the index of topics, which SQLite would otherwise not use. */
function isOwed(row: string): SQL {
  return sql.raw(`${row}.status != 'delivered' AND ${row}.status != 'discarded'`);
}

/**
 * The key of the newer delivery for which `own` is to be dropped, or null. That can only be the next
 * of its order key, since a call between them may depend on `own`. A call that the receiver may yet act
 * on is not dropped, since it could then land after the newer one. A dead call is left to an operator,
 * unless it would block calls that never asked for an order key.
 */
export const REPLACEMENT: SQL = sql`(
  SELECT newer.key
  FROM sluice_deliveries AS newer
  WHERE own.topic IS NOT NULL
    AND newer.seq = ${firstOwed(sql`own.destination`, sql`own.order_key`, sql`own.seq`)}
    AND newer.topic = own.topic
    AND (
      own.status IN ('queued', 'retrying')
      OR own.status = 'dead' AND instr(own.order_key, ${ROW_ORDER_KEY_PREFIX}) = 1
    )
    AND coalesce(own.attempts ->> '$[0].number', 1) = 1
    AND NOT EXISTS (
      SELECT 1
      FROM json_each(own.attempts) AS attempt
      WHERE attempt.value ->> 'status' IS NULL OR attempt.value ->> 'status' IN ${UNSETTLED_STATUSES}
    )
    AND NOT EXISTS (
      SELECT 1
      FROM json_each(own.topic_columns) AS needed
      WHERE needed.value NOT IN (SELECT value FROM json_each(newer.topic_columns))
    )
)`;

/** Deliveries that one transaction drops. Those that remain are dropped when their turn comes. */
const MAX_DROPPED = 1000;

/** Drops the replaced deliveries of these topics. */
function dropReplaced(topics: readonly string[], now: number): Statement[] {
  const replaced = sql`(
    SELECT own.seq, own.destination, ${REPLACEMENT} AS replacement
    FROM sluice_deliveries AS own INDEXED BY sluice_deliveries_topic
    WHERE own.topic IN (SELECT value FROM ${each(topics)})
      AND ${isOwed("own")}
      AND replacement IS NOT NULL
    LIMIT ${MAX_DROPPED}
  )`;
  return [
    subtractDeadLetters("dead_deliveries", sql`seq IN (SELECT seq FROM ${replaced})`),
    sql`
      INSERT INTO sluice_counters (kind, name, counter, value)
      SELECT 'destination', destination, 'dropped', count(*)
      FROM ${replaced}
      GROUP BY destination
      ON CONFLICT DO UPDATE SET value = value + excluded.value`,
    sql`
      UPDATE sluice_deliveries
      SET
        generation = generation + 1,
        status = 'discarded',
        replaced_by = replaced.replacement,
        blocked = 0,
        not_before = NULL,
        finished_at = ${now}
      FROM ${replaced} AS replaced
      WHERE sluice_deliveries.seq = replaced.seq`,
  ];
}

/** Drops what has been replaced in the topics of these deliveries, and lets their order keys go on. */
export function advanceOrder(
  deliveries: readonly { key: string; orderKey: string | null; topic: string | null }[],
  now: number,
): Statement[] {
  const keys = deliveries.filter(({ orderKey }) => orderKey !== null).map(({ key }) => key);
  const topics = deliveries.flatMap(({ topic }) => topic ?? []);
  return [
    ...(topics.length > 0 ? dropReplaced(topics, now) : []),
    ...(keys.length > 0 ? [unblockNext(keys)] : []),
  ];
}
