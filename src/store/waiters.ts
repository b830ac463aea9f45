import { type SQL, sql } from "drizzle-orm";
import type { Pointer } from "../core/pointer.ts";
import { MESSAGE_GRACE_MS, type RequestStatus } from "../core/request-state.ts";
import { each, type Statement } from "./database.ts";

export type WokenRequest = Pick<Pointer, "id" | "generation"> & { status: RequestStatus };

type Wake = [requests: Statement<WokenRequest>, items: Statement];

const PARKED = sql.raw(`
  SELECT request_seq, item_index
  FROM sluice_items
  WHERE checked_at IS NOT NULL`);

export function wakeWaitersOf(rowIds: readonly string[], now: number): Wake {
  return wake(sql`${PARKED} AND waits_for IN (SELECT value FROM ${each(rowIds)})`, now);
}

/** They run once more, and are rejected only if their row is still missing. */
export function wakeOverdueWaiters(now: number, limit: number): Wake {
  return wake(sql`${PARKED} AND deadline_at <= ${now} ORDER BY deadline_at LIMIT ${limit}`, now);
}

/**
 * A request that is not `waiting` keeps its status and its message. Its revision still rises, so
 * that a consumer at work on it must read again and cannot finish without the woken items.
 */
function wake(items: SQL, now: number): Wake {
  return [
    sql`
      UPDATE sluice_requests
      SET revision = revision + 1,
          status = iif(status = 'waiting', 'queued', status),
          generation = iif(status = 'waiting', generation + 1, generation),
          due_at = iif(status = 'waiting', ${now + MESSAGE_GRACE_MS}, due_at)
      WHERE seq IN (SELECT request_seq FROM (${items}))
      RETURNING id, generation, status`,
    sql`
      UPDATE sluice_items
      SET due = 1, checked_at = NULL
      WHERE (request_seq, item_index) IN (${items})`,
  ];
}

/** Takes the least recently checked and sends them to the back, so that sweeps share the work. */
export function claimWaiters(now: number, limit: number): Statement<{ waitsFor: string }> {
  return sql`
    UPDATE sluice_items
    SET checked_at = ${now}
    WHERE (request_seq, item_index) IN (${PARKED} ORDER BY checked_at LIMIT ${limit})
    RETURNING waits_for AS waitsFor`;
}
