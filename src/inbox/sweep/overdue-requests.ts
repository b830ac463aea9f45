import { sql } from "drizzle-orm";
import { HOUR_MS, MINUTE_MS } from "../../base/time.ts";
import { MESSAGE_GRACE_MS, type Pointer } from "../../formats/pointer.ts";
import { each, type Statement } from "../../platform/database.ts";

/** The longest gap between re-sends. Well inside the day that a message lasts on the free plan. */
const MAX_RESEND_GAP_MS = 6 * HOUR_MS;

/** Re-sends a minute apart that an idle queue earns. Its metrics are only a hint, hence a bound. */
const MAX_QUICK_RESENDS = 2;

/**
 * Takes a source's requests whose message is overdue, and puts off their next turn: by 4, 16, 64
 * minutes and so on, since behind a backlog the message is merely late. Being one statement, it
 * gives each request to only one of two overlapping sweeps. The generation stays, so whichever
 * copy arrives first does the work.
 */
export function claimOverdueRequests(
  source: string,
  { now, limit, isQueueIdle }: { now: number; limit: number; isQueueIdle: boolean },
): Statement<Pick<Pointer, "id" | "generation">> {
  return sql`
    UPDATE sluice_requests
    SET resends = resends + 1,
        due_at = ${now} + iif(
          resends < ${isQueueIdle ? MAX_QUICK_RESENDS : 0},
          ${MESSAGE_GRACE_MS},
          min(${4 * MINUTE_MS} << (2 * min(resends, 4)), ${MAX_RESEND_GAP_MS})
        )
    WHERE seq IN (
      SELECT seq FROM sluice_requests
      WHERE source = ${source} AND due_at <= ${now}
      ORDER BY due_at
      LIMIT ${limit}
    )
    RETURNING id, generation`;
}

/** Undoes the claim of requests whose message could not be sent. */
export function releaseRequests(ids: readonly string[], now: number): Statement {
  return sql`
    UPDATE sluice_requests
    SET resends = resends - 1, due_at = ${now}
    WHERE id IN (SELECT value FROM ${each(ids)}) AND resends > 0`;
}
