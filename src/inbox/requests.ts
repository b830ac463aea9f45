import { type SQL, sql } from "drizzle-orm";
import { columnsOf, type RowOf } from "../platform/columns.ts";
import { abortIf, type Database, each, type Statement } from "../platform/database.ts";
import { requests } from "../platform/schema/requests.ts";
import type { RequestState } from "./state.ts";

const STATE = [
  "status",
  "generation",
  "revision",
  "cursor",
  "counts",
  "attempts",
  "failures",
  "notBefore",
  "dueAt",
  "finishedAt",
  "snapshot",
] as const;

const REQUEST = columnsOf(requests, [
  "seq",
  "id",
  "source",
  "tenant",
  "receivedAt",
  "itemCount",
  "sizeBytes",
  "layout",
  "headers",
  "lateSeq",
  ...STATE,
]);
const CHANGE = columnsOf(requests, ["seq", ...STATE]);
const REVISION = columnsOf(requests, ["seq", "revision"]);

export type StoredRequest = RowOf<typeof REQUEST>;

/** `clauses` follow `FROM sluice_requests`. */
export function selectRequestsBy(clauses: SQL): Statement<StoredRequest> {
  return REQUEST.select(sql`FROM sluice_requests ${clauses}`);
}

export function selectRequests(ids: readonly string[]): Statement<StoredRequest> {
  return selectRequestsBy(sql`WHERE id IN (SELECT value FROM ${each(ids)})`);
}

export function selectRequestsAt(seqs: readonly number[]): Statement<StoredRequest> {
  return selectRequestsBy(sql`WHERE seq IN (SELECT value FROM ${each(seqs)}) ORDER BY seq`);
}

/** By its own id, or by that of a spooled request which repeated it. */
export function findRequest(db: Database, id: string): Promise<StoredRequest | undefined> {
  const original = sql`(SELECT request_id FROM sluice_aliases WHERE sluice_aliases.id = ${id})`;
  return db.first(selectRequestsBy(sql`WHERE id = coalesce(${original}, ${id})`));
}

/**
 * Saves each state over the revision that it was made from, and returns those that were saved.
 * The rest lost a race. Inside a larger transaction, put `guardRevisions` first.
 */
export function saveRequests(states: readonly RequestState[]): Statement<{ seq: number }> {
  const derived = sql`
    revision = revision + 1,
    resends = 0,
    settled_at = iif(${CHANGE.cell("status")} = 'succeeded', ${CHANGE.cell("finishedAt")}, NULL)`;
  return sql`${CHANGE.update(states, ["seq", "revision"], derived)} RETURNING seq`;
}

/** Gives new requests the same state. `seqs` must select only those at revision 0. */
export function saveOverNew(
  seqs: SQL,
  { status, attempts, notBefore, dueAt, finishedAt }: RequestState,
): Statement {
  return sql`
    UPDATE sluice_requests
    SET revision = 1,
        status = ${status},
        attempts = ${JSON.stringify(attempts)},
        not_before = ${notBefore},
        due_at = ${dueAt},
        finished_at = ${finishedAt},
        resends = 0
    WHERE seq IN (${seqs})`;
}

/** The progress guard: a consumer that stalled, or was overtaken, commits nothing. */
export function guardRevisions(states: readonly RequestState[]): Statement {
  return abortIf(sql`
    EXISTS (
      SELECT 1
      FROM ${REVISION.given(states)}
      LEFT JOIN sluice_requests ON ${REVISION.matches(["seq"])}
      WHERE revision IS NOT ${REVISION.cell("revision")}
    )`);
}

/** Lets retention prune those of these requests that hold nothing more for an operator to decide. */
export function settleRequests(seqs: readonly number[], now: number): Statement {
  return sql`
    UPDATE sluice_requests
    SET settled_at = ${now}
    WHERE seq IN (SELECT value FROM ${each(seqs)})
      AND status IN ('partial', 'failed')
      AND settled_at IS NULL
      AND snapshot ->> 'status' IS NOT 'held'
      AND NOT EXISTS (
        SELECT 1 FROM sluice_items
        WHERE request_seq = seq AND outcome = 'rejected' AND discarded_at IS NULL
      )`;
}

/** When the nth newest request came. */
export function selectArrivalTime(nth: number): Statement<{ receivedAt: number }> {
  return sql`
    SELECT received_at AS receivedAt
    FROM sluice_requests
    ORDER BY seq DESC
    LIMIT 1 OFFSET ${nth - 1}`;
}

/** Every source that has a request, configured or not. It hops along an index, name by name. */
export const KNOWN_SOURCES: SQL = sql`(
  WITH RECURSIVE sources (name) AS (
    SELECT min(source) FROM sluice_requests
    UNION ALL
    SELECT (SELECT min(source) FROM sluice_requests WHERE source > name)
    FROM sources
    WHERE name IS NOT NULL
  )
  SELECT name FROM sources WHERE name IS NOT NULL
)`;

export async function listSources(db: Database): Promise<string[]> {
  const rows = await db.all<{ name: string }>(sql`SELECT name FROM ${KNOWN_SOURCES}`);
  return rows.map(({ name }) => name);
}

/** When the oldest request came that a consumer has yet to work on. Null if there is none. */
export function selectOldestUnprocessed(): Statement<{ receivedAt: number | null }> {
  return sql`
    SELECT min((
      SELECT min(received_at)
      FROM sluice_requests INDEXED BY sluice_requests_status
      WHERE source = known.name AND status = wanted.value
    )) AS receivedAt
    FROM ${KNOWN_SOURCES} AS known, ${each(["queued", "processing", "retrying"])} AS wanted`;
}

/** Of a request: the error of its last attempt. */
export const CAUSE_OF_DEATH = sql.raw("coalesce(attempts ->> '$[#-1].error', 'Unknown.')");
