import { type SQL, sql } from "drizzle-orm";
import { MESSAGE_GRACE_MS, type Pointer, pointerTo } from "../../formats/pointer.ts";
import type { RequestStatus } from "../../formats/request.ts";
import type { Statement } from "../../platform/database.ts";

export type RequeuedRequest = Pick<Pointer, "id" | "generation"> & { status: RequestStatus };

/**
 * Queues afresh each request of `seqs` whose status is in `from`; a dead one resumes at its
 * cursor. This is the one change of a request's state that is made in SQL, since it commits with the
 * write that makes the request's items due. Any other request only gets a new revision, so that a
 * consumer at work on it must read it again, and cannot finish without those items.
 */
export function requeue(
  seqs: SQL,
  from: readonly RequestStatus[],
  now: number,
): Statement<RequeuedRequest> {
  const isIdle = sql.raw(`status IN (${from.map((status) => `'${status}'`).join(", ")})`);
  return sql`
    UPDATE sluice_requests
    SET revision = revision + 1,
        status = iif(${isIdle}, 'queued', status),
        generation = generation + (${isIdle}),
        failures = iif(${isIdle}, 0, failures),
        resends = iif(${isIdle}, 0, resends),
        due_at = iif(${isIdle}, ${now + MESSAGE_GRACE_MS}, due_at),
        finished_at = iif(${isIdle}, NULL, finished_at),
        settled_at = iif(${isIdle}, NULL, settled_at)
    WHERE seq IN (${seqs})
    RETURNING id, generation, status`;
}

export function pointersToQueued(requests: readonly RequeuedRequest[]): Pointer[] {
  return requests
    .filter(({ status }) => status === "queued")
    .map((request) => pointerTo("request", request));
}
