import { type SQL, sql } from "drizzle-orm";
import type { Layout } from "../formats/request.ts";
import { abortIf, type Database, each, type Statement } from "../platform/database.ts";
import type { RequestState } from "./state.ts";

export interface StoredRequest extends RequestState {
  receivedAt: number;
  sizeBytes: number;
  layout: Layout;
  headers: Record<string, string>;
}

/** A request as one JSON text, which D1 hands over several times faster than its columns. */
export interface RequestRow {
  request: string;
}

const REQUEST = sql.raw(`
  json_object(
    'seq', seq, 'id', id, 'source', source, 'receivedAt', received_at,
    'itemCount', item_count, 'sizeBytes', size_bytes,
    'layout', json(layout), 'headers', json_patch('{}', headers)
  ),
  json_object(
    'status', status, 'generation', generation, 'revision', revision, 'cursor', cursor,
    'counts', json(counts), 'attempts', json(attempts), 'failures', failures,
    'notBefore', not_before, 'dueAt', due_at, 'finishedAt', finished_at
  )`);

/** `clauses` follow `FROM sluice_requests`. Turn the rows into requests with `parseRequest`. */
export function selectRequestsBy(clauses: SQL): Statement<RequestRow> {
  return sql`SELECT json_array(${REQUEST}) AS request FROM sluice_requests ${clauses}`;
}

export function selectRequests(ids: readonly string[]): Statement<RequestRow> {
  return selectRequestsBy(sql`WHERE id IN (SELECT value FROM ${each(ids)})`);
}

export function selectRequestsAt(seqs: readonly number[]): Statement<RequestRow> {
  return selectRequestsBy(sql`WHERE seq IN (SELECT value FROM ${each(seqs)}) ORDER BY seq`);
}

export function parseRequest({ request }: RequestRow): StoredRequest {
  return Object.assign(...(JSON.parse(request) as [StoredRequest, RequestState]));
}

export async function findRequest(db: Database, id: string): Promise<StoredRequest | undefined> {
  const row = await db.first(selectRequests([id]));
  return row && parseRequest(row);
}

/**
 * Saves each state over the revision that it was made from, and returns those that were saved.
 * The rest lost a race. Inside a larger transaction, put `guardRevisions` first.
 */
export function saveRequests(states: readonly RequestState[]): Statement<{ seq: number }> {
  const rows = states.map((state) => [
    state.seq,
    state.revision,
    state.status,
    state.generation,
    state.cursor,
    JSON.stringify(state.counts),
    JSON.stringify(state.attempts),
    state.failures,
    state.notBefore,
    state.dueAt,
    state.finishedAt,
  ]);
  return sql`
    UPDATE sluice_requests
    SET revision = revision + 1,
        status = value ->> 2,
        generation = value ->> 3,
        cursor = value ->> 4,
        counts = value ->> 5,
        attempts = value ->> 6,
        failures = value ->> 7,
        not_before = value ->> 8,
        due_at = value ->> 9,
        finished_at = value ->> 10,
        settled_at = iif(value ->> 2 = 'succeeded', value ->> 10, NULL),
        resends = 0
    FROM ${each(rows)}
    WHERE seq = value ->> 0 AND revision = value ->> 1
    RETURNING seq`;
}

/** The progress guard: a consumer that stalled, or was overtaken, commits nothing. */
export function guardRevisions(states: readonly RequestState[]): Statement {
  return abortIf(sql`
    EXISTS (
      SELECT 1
      FROM ${each(states.map(({ seq, revision }) => [seq, revision]))}
      LEFT JOIN sluice_requests ON seq = value ->> 0
      WHERE revision IS NOT value ->> 1
    )`);
}

/** Hands to retention those of these requests whose rejected items have all been discarded. */
export function settleRequests(seqs: readonly number[], now: number): Statement {
  return sql`
    UPDATE sluice_requests
    SET settled_at = ${now}
    WHERE seq IN (SELECT value FROM ${each(seqs)})
      AND status IN ('partial', 'failed')
      AND settled_at IS NULL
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
    WHERE seq = (SELECT max(seq) FROM sluice_requests) - ${nth - 1}`;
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
