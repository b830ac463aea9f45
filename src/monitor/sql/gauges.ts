import { type SQL, sql } from "drizzle-orm";
import { SUBJECT_KINDS, type Subject } from "../../formats/monitor.ts";
import { REQUEST_STATUSES } from "../../formats/request.ts";
import { HELD_SNAPSHOTS } from "../../inbox/snapshot/sql.ts";
import { KNOWN_DESTINATIONS } from "../../outbox/destinations.ts";
import { valueAtMinuteStart } from "../../platform/counters.ts";
import { each, type Statement } from "../../platform/database.ts";
import { countDeadLetters } from "../../platform/dead-letter-counts.ts";
import { IS_TENANT_PAUSED } from "../../platform/pauses.ts";

const WAITING_ITEMS = sql`coalesce(sum(counts ->> 'waiting'), 0)`;

/** Of the source `subject.value`. */
const LAST_REQUEST_AT = sql`(
  SELECT max((
    SELECT max(received_at)
    FROM sluice_requests
    WHERE source = subject.value AND status = known.value
  ))
  FROM ${each(REQUEST_STATUSES)} AS known
)`;

export function selectLastRequests(
  names: readonly string[],
): Statement<Pick<SourceGaugeRow, "name" | "lastRequestAt">> {
  return sql`SELECT subject.value AS name, ${LAST_REQUEST_AT} AS lastRequestAt FROM ${each(names)} AS subject`;
}

export interface SourceGaugeRow {
  name: string;
  queued: number;
  processing: number;
  retrying: number;
  waiting: number;
  /** Those of the `waiting` requests. */
  waitingItems: number;
  deadRequests: number;
  rejectedItems: number;
  heldSnapshots: number;
  /** The receipt of the oldest request that is queued or processing. */
  oldestReadyAt: number | null;
  oldestRetryingAt: number | null;
  oldestWaitingAt: number | null;
  nextRetryAt: number | null;
  lastRequestAt: number | null;
}

/** Reads unfinished work, and of finished requests only the newest. */
export function selectSourceGauges(names: readonly string[]): Statement<SourceGaugeRow> {
  const having = (statuses: SQL): SQL => sql`
    FROM sluice_requests INDEXED BY sluice_requests_status
    WHERE source = subject.value AND status IN (${statuses})`;
  const retrying = having(sql`'retrying'`);
  // A paused tenant's requests are neither late nor stuck.
  const owed = sql`AND NOT ${IS_TENANT_PAUSED}`;
  return sql`
    SELECT
      subject.value AS name,
      (SELECT count(*) ${having(sql`'queued'`)}) AS queued,
      (SELECT count(*) ${having(sql`'processing'`)}) AS processing,
      (SELECT count(*) ${retrying}) AS retrying,
      (SELECT count(*) ${having(sql`'waiting'`)}) AS waiting,
      (SELECT ${WAITING_ITEMS} ${having(sql`'waiting'`)}) AS waitingItems,
      (SELECT min(received_at) ${having(sql`'queued', 'processing'`)} ${owed}) AS oldestReadyAt,
      (SELECT min(received_at) ${retrying} ${owed}) AS oldestRetryingAt,
      (SELECT min(received_at) ${having(sql`'waiting'`)}) AS oldestWaitingAt,
      (SELECT min(not_before) ${retrying} ${owed}) AS nextRetryAt,
      ${countDeadLetters("dead_requests", sql`subject.value`)} AS deadRequests,
      ${countDeadLetters("rejected_items", sql`subject.value`)} AS rejectedItems,
      (SELECT count(*) ${HELD_SNAPSHOTS} AND source = subject.value) AS heldSnapshots,
      ${LAST_REQUEST_AT} AS lastRequestAt
    FROM ${each(names)} AS subject`;
}

export interface DestinationGaugeRow {
  name: string;
  backlog: number;
  /** The part of the backlog that waits for an earlier delivery of its order key. */
  blocked: number;
  dead: number;
  unknown: number;
  oldestOpenAt: number | null;
  /** The creation of the oldest delivery that is sending, or queued and not blocked. */
  oldestReadyAt: number | null;
  nextRetryAt: number | null;
  lastAttemptAt: number | null;
  lastDeliveredAt: number | null;
}

/** Reads the index entries of unfinished deliveries, and none of finished ones. */
export function selectDestinationGauges(
  configured: readonly string[],
): Statement<DestinationGaugeRow> {
  const having = (statuses: SQL, blocked: SQL): SQL => sql`
    FROM sluice_deliveries INDEXED BY sluice_deliveries_status
    WHERE destination = listed.name AND status IN (${statuses}) AND blocked IN (${blocked})`;
  const open = having(sql`'queued', 'sending', 'retrying'`, sql`0, 1`);
  return sql`
    SELECT
      listed.name,
      (SELECT count(*) ${open}) AS backlog,
      (SELECT count(*) ${having(sql`'queued', 'retrying'`, sql`1`)}) AS blocked,
      ${countDeadLetters("dead_deliveries", sql`listed.name`)} AS dead,
      ${countDeadLetters("unknown_deliveries", sql`listed.name`)} AS unknown,
      (SELECT min(created_at) ${open}) AS oldestOpenAt,
      (SELECT min(created_at) ${having(sql`'queued', 'sending'`, sql`0`)}) AS oldestReadyAt,
      (
        SELECT min(not_before)
        FROM sluice_deliveries INDEXED BY sluice_deliveries_retry
        WHERE destination = listed.name AND status = 'retrying' AND NOT blocked
      ) AS nextRetryAt,
      called.last_attempt_at AS lastAttemptAt,
      called.last_delivered_at AS lastDeliveredAt
    FROM (
      SELECT value AS name FROM ${each(configured)}
      UNION
      SELECT name FROM ${KNOWN_DESTINATIONS}
    ) AS listed
    LEFT JOIN sluice_destinations AS called ON called.name = listed.name
    ORDER BY listed.name`;
}

/** Each of the three is JSON, by counter. */
export function selectCounters(
  now: number,
): Statement<Subject & { totals: string; minuteStartTotals: string; raisedAt: string }> {
  return sql`
    SELECT
      kind,
      name,
      json_group_object(counter, value) AS totals,
      json_group_object(counter, ${valueAtMinuteStart(now)}) AS minuteStartTotals,
      json_group_object(counter, raised_at) AS raisedAt
    FROM sluice_counters
    WHERE kind IN ${SUBJECT_KINDS}
    GROUP BY kind, name`;
}

/** The items that wait for a row, by the step after `from` in which they arrived. */
export function selectWaitingItems(
  sources: readonly string[],
  from: number,
  stepMs: number,
): Statement<{ step: number; items: number }> {
  return sql`
    SELECT CAST((received_at - ${from}) / ${stepMs} AS INTEGER) AS step, ${WAITING_ITEMS} AS items
    FROM sluice_requests INDEXED BY sluice_requests_status
    WHERE source IN (SELECT value FROM ${each(sources)})
      AND status = 'waiting'
      AND received_at >= ${from}
    GROUP BY step`;
}
