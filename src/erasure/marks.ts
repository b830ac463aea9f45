import { type SQL, sql } from "drizzle-orm";
import type { Place } from "../formats/stamp.ts";
import { isAt } from "../inbox/items.ts";
import { TO_BLANK, type ToBlank } from "../inbox/to-blank.ts";
import { columnsOf } from "../platform/columns.ts";
import type { Statement } from "../platform/database.ts";
import { IS_PAUSED } from "../platform/pauses.ts";
import { toBlank } from "../platform/schema/erasure.ts";
import { isAmong, type StoredErasure } from "./erasures.ts";

// A mark is a row of `sluice_to_blank`. It stays until no copy of its item is left.

const NEXT_LOOK = columnsOf(toBlank, ["requestSeq", "itemIndex", "dueAt"]);

export function selectNextDue(): Statement<{ dueAt: number | null }> {
  return sql`SELECT min(due_at) AS dueAt FROM sluice_to_blank`;
}

/** Takes the items that are due, until `leaseEndsAt`. */
export function claimToBlank(now: number, leaseEndsAt: number, limit: number): Statement<ToBlank> {
  return TO_BLANK.returning(sql`
    UPDATE sluice_to_blank
    SET due_at = ${leaseEndsAt}
    WHERE (request_seq, item_index) IN (
      SELECT request_seq, item_index FROM sluice_to_blank WHERE due_at <= ${now} ORDER BY due_at LIMIT ${limit}
    )`);
}

/** Ends a claim. An item that has been marked again since has another due time, and stays as it is. */
export function releaseToBlank(
  done: readonly Place[],
  later: readonly (Place & { dueAt: number })[],
  leaseEndsAt: number,
): Statement[] {
  return [
    sql`DELETE FROM sluice_to_blank WHERE ${isAt(done)} AND due_at = ${leaseEndsAt}`,
    sql`${NEXT_LOOK.update(later, ["requestSeq", "itemIndex"])} AND due_at = ${leaseEndsAt}`,
  ];
}

/**
 * Of a mark that a consumer made: it is this erasure's all the same. The search does not see an item
 * that was blanked ahead of it, whose calls may be left, nor a reply that came after it.
 */
function isMissedBy({ subjects, progress }: StoredErasure): SQL {
  return sql`erasure_seq IS NULL AND subject ${isAmong(subjects)} AND (
    request_seq <= ${progress.lastSeq}
    OR (SELECT layout ->> 'replyTo' FROM sluice_requests WHERE seq = request_seq) IS NOT NULL
  )`;
}

export function takeOverMarks(erasure: StoredErasure, limit: number, now: number): Statement {
  return sql`
    UPDATE sluice_to_blank
    SET erasure_seq = ${erasure.seq}, due_at = ${now}
    WHERE (request_seq, item_index) IN (
      SELECT request_seq, item_index FROM sluice_to_blank WHERE ${isMissedBy(erasure)} LIMIT ${limit}
    )`;
}

/** The items that an erasure waits for, up to a limit, and the paused sources of any, or of their replies. */
export function selectUnblanked(
  erasure: StoredErasure,
  limit: number,
): Statement<{ count: number; pausedSources: string | null }> {
  return sql`
    WITH marks AS (
      SELECT request_seq, item_index
      FROM sluice_to_blank
      WHERE erasure_seq = ${erasure.seq}
        OR erasure_seq IS NOT NULL AND subject ${isAmong(erasure.subjects)}
        OR ${isMissedBy(erasure)}
      LIMIT ${limit}
    ), awaited AS (
      SELECT source, tenant, status FROM marks CROSS JOIN sluice_requests ON seq = request_seq
      UNION
      SELECT reply.source, reply.tenant, reply.status
      FROM marks
      CROSS JOIN sluice_deliveries USING (request_seq, item_index)
      CROSS JOIN sluice_requests AS reply ON reply.id = reply_request_id
    )
    SELECT (SELECT count(*) FROM marks) AS count, group_concat(DISTINCT source) AS pausedSources
    FROM awaited
    WHERE status IN ('queued', 'processing', 'retrying') AND ${IS_PAUSED}`;
}
