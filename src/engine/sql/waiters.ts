import { type SQL, sql } from "drizzle-orm";
import { MAX_KEY_BYTES } from "../../base/limits.ts";
import type { TargetTable } from "../../define/target-table.ts";
import { each, type Statement } from "../../platform/database.ts";
import { type RequeuedRequest, requeue } from "./requeue.ts";

type Wake = [requests: Statement<RequeuedRequest>, items: Statement];

const PARKED = sql.raw(`
  SELECT request_seq, item_index
  FROM sluice_items
  WHERE checked_at IS NOT NULL`);

/** The most waiters that one transaction wakes, though it wakes at least one for each row. */
const MAX_WOKEN = 2500;

export function wakeWaitersOf(rowIds: readonly string[], now: number): Wake {
  const first = sql`
    SELECT waiter.request_seq, waiter.item_index
    FROM ${each(rowIds)} AS written
    CROSS JOIN sluice_items AS waiter ON (waiter.request_seq, waiter.item_index) IN (
      ${PARKED} AND waits_for = written.value
      LIMIT ${Math.ceil(MAX_WOKEN / rowIds.length)}
    )`;
  return wake(first, now, false);
}

/** The waiters of one table that a transaction looks through. Any others learn at their deadline. */
const MAX_SEARCHED = 10_000;

/**
 * Wakes the items that wait for a row in these scopes, since the scope's new mark may make them stale.
 * A row's id shows its scope only if that is part of the key.
 */
export function wakeWaitersIn(
  table: TargetTable,
  scopeIds: readonly string[],
  now: number,
): Wake | [] {
  const positions = table.scope?.key.map((column) => table.key.indexOf(column)) ?? [];
  if (positions.includes(-1)) return [];
  const cells = positions.map((at) => sql.raw(`waits_for -> '$[2][${at}]'`));
  const scopeId = sql`${table.scope?.rowIdPrefix} || json_array(${sql.join(cells, sql`, `)}) || ']'`;
  const inScopes = sql`
    SELECT request_seq, item_index
    FROM (
      SELECT request_seq, item_index, waits_for
      FROM sluice_items
      WHERE checked_at IS NOT NULL AND waits_for BETWEEN ${table.rowIdPrefix} AND ${`${table.rowIdPrefix}]`}
      LIMIT ${MAX_SEARCHED}
    )
    WHERE ${scopeId} IN (SELECT value FROM ${each(scopeIds)})
    LIMIT ${MAX_WOKEN}`;
  return wake(inScopes, now, false);
}

/** Ends the waits with a deadline before `before`. The items run once more, and may then fail. */
export function expireWaiters(before: number, limit: number, now: number): Wake {
  const overdue = sql`${PARKED} AND deadline_at < ${before} ORDER BY deadline_at LIMIT ${limit}`;
  return wake(overdue, now, true);
}

function wake(items: SQL, now: number, expired: boolean): Wake {
  return [
    requeue(sql`SELECT request_seq FROM (${items})`, ["waiting"], now),
    sql`
      UPDATE sluice_items
      SET due = 1, checked_at = NULL, expired = ${Number(expired)}
      WHERE (request_seq, item_index) IN (${items})`,
  ];
}

/**
 * Takes the least recently checked and sends them to the back, so that sweeps share the work. The
 * first release had no limit for keys: an oversized one is returned as null, and waits for its deadline.
 */
export function claimWaiters(now: number, limit: number): Statement<{ waitsFor: string | null }> {
  return sql`
    UPDATE sluice_items
    SET checked_at = ${now}
    WHERE (request_seq, item_index) IN (${PARKED} ORDER BY checked_at LIMIT ${limit})
    RETURNING iif(length(waits_for) <= ${2 * MAX_KEY_BYTES}, waits_for, NULL) AS waitsFor`;
}
