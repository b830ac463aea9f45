import { sql } from "drizzle-orm";
import { MESSAGE_GRACE_MS, type Pointer } from "../../formats/pointer.ts";
import type { Statement } from "../../platform/database.ts";

/**
 * Makes up to `limit` of a source's retrying requests due at once, and returns what to dispatch.
 * The new generation voids the messages that wait out the back-off.
 */
export function bringRequestsForward(
  source: string,
  now: number,
  limit: number,
): Statement<Pick<Pointer, "id" | "generation">> {
  return sql`
    UPDATE sluice_requests
    SET revision = revision + 1,
        generation = generation + 1,
        resends = 0,
        not_before = ${now},
        due_at = ${now + MESSAGE_GRACE_MS}
    WHERE seq IN (
      SELECT seq
      FROM sluice_requests INDEXED BY sluice_requests_status
      WHERE source = ${source} AND status = 'retrying' AND not_before > ${now}
      LIMIT ${limit}
    )
    RETURNING id, generation`;
}
