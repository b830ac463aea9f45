import { type SQL, sql } from "drizzle-orm";
import type { Extent, Position, Scope } from "../formats/replay.ts";
import { REQUEST_STATUSES } from "../formats/request.ts";
import {
  byReceipt,
  matches,
  type RequestFilter,
  STORED_SEQ,
  seqsOfPage,
} from "../inbox/find-requests.ts";
import { type DueItem, selectItemsToRun } from "../inbox/items.ts";
import { IS_DISCARDED } from "../inbox/repairs.ts";
import { CAUSE_OF_DEATH } from "../inbox/requests.ts";
import { each, type Statement } from "../platform/database.ts";
import { MAX_REPLAY_EXAMPLES } from "./state.ts";

/** A scope, with the sources that it stands for. */
export type ResolvedScope = Scope & { sources: readonly string[] };

/** A request that lies within a replay's scope. */
export interface ScopedRequest {
  seq: number;
  id: string;
  receivedAt: number;
  sizeBytes: number;
  isPruned: number;
  /** How many of its items the replay would run. Null if it has nothing to do here. */
  items: number | null;
}

function filterOf({ mode, includeIgnored, sources, from, to }: ResolvedScope): RequestFilter {
  // Nearly all of history has succeeded, and a plain retry need not read it.
  const isAll = mode === "rebuild" || includeIgnored;
  const statuses = REQUEST_STATUSES.filter((status) => isAll || status !== "succeeded");
  return { sources, statuses, from, to };
}

function named(scope: ResolvedScope): SQL {
  return sql`
    FROM sluice_requests INDEXED BY sluice_requests_id
    WHERE id IN (SELECT value FROM ${each(scope.requestIds ?? [])}) AND ${matches(filterOf(scope))}`;
}

/** Of an item: a retry runs it again. */
function isRetried({ cause, includeIgnored }: Scope): SQL {
  const rejected = cause === undefined ? sql`outcome = 'rejected'` : sql`cause = ${cause}`;
  return sql`discarded_at IS NULL AND (${rejected} OR (outcome = 'ignored' AND ${includeIgnored ? 1 : 0}))`;
}

/** Of an item in a retried request: it is retried, or was left unfinished and may run with those. */
function isCounted(scope: Scope): SQL {
  return sql`(due = 1 OR outcome = 'waiting' OR ${isRetried(scope)})`;
}

function itemsOf(scope: Scope): SQL {
  if (scope.mode === "rebuild")
    return sql`iif(${STORED_SEQ} <= ${scope.lastSeq}, nullif(cursor, 0), NULL)`;
  const isWanted = scope.cause === undefined ? sql`true` : sql`${CAUSE_OF_DEATH} = ${scope.cause}`;
  // Spares reading the items of a request whose counts show that it has none to retry.
  const mayHaveAny = sql`(status = 'dead' OR counts ->> 'rejected' OR counts ->> 'ignored')`;
  return sql`
    CASE WHEN ${STORED_SEQ} <= ${scope.lastSeq} AND NOT ${IS_DISCARDED} AND ${mayHaveAny} THEN (
      SELECT CASE
        WHEN count(*) FILTER (WHERE ${isRetried(scope)}) > 0 OR (status = 'dead' AND ${isWanted})
        THEN count(*) + item_count - cursor
      END
      FROM sluice_items
      WHERE request_seq = seq AND ${isCounted(scope)}
    ) END`;
}

/** The next requests from a position on, oldest first, up to the one that passes `limits.items`. */
export function selectScopedRequests(
  scope: ResolvedScope,
  start: Position,
  limits: { requests: number; items: number },
): Statement<ScopedRequest> {
  const seqs = scope.requestIds
    ? sql`SELECT seq ${named(scope)} AND (received_at, seq) >= (${start.receivedAt}, ${start.seq})`
    : seqsOfPage(filterOf(scope), { order: "ASC", start, limit: limits.requests });
  return sql`
    SELECT
      seq, id, received_at AS receivedAt, size_bytes AS sizeBytes, payload_pruned AS isPruned,
      ${itemsOf(scope)} AS items
    FROM (
      SELECT *, sum(item_count) OVER (ORDER BY ${byReceipt("ASC")}) - item_count AS items_before
      FROM sluice_requests
      WHERE seq IN (${seqs})
    )
    WHERE items_before < ${limits.items}
    ORDER BY ${byReceipt("ASC")}
    LIMIT ${limits.requests}`;
}

interface ExtentRow extends Extent {
  /** Requests looked at, whether or not the replay has anything to do there. */
  seen: number;
  /** Of the oldest that it would run. */
  firstReceivedAt: number | null;
  /** JSON. */
  prunedRequestIds: string;
}

export function selectExtent(scope: ResolvedScope, limit: number): Statement<ExtentRow> {
  const requests = scope.requestIds
    ? named(scope)
    : sql`FROM sluice_requests INDEXED BY sluice_requests_status WHERE ${matches(filterOf(scope))}`;
  return sql`
    WITH seen AS MATERIALIZED (
      SELECT id, received_at, payload_pruned, ${itemsOf(scope)} AS items
      ${requests}
      LIMIT ${limit}
    )
    SELECT
      count(*) AS seen,
      count(items) FILTER (WHERE NOT payload_pruned) AS requests,
      coalesce(sum(items) FILTER (WHERE NOT payload_pruned), 0) AS items,
      count(items) FILTER (WHERE payload_pruned) AS pruned,
      min(received_at) FILTER (WHERE NOT payload_pruned AND items IS NOT NULL) AS firstReceivedAt,
      (
        SELECT json_group_array(id)
        FROM (
          SELECT id FROM seen
          WHERE payload_pruned AND items IS NOT NULL
          LIMIT ${MAX_REPLAY_EXAMPLES}
        )
      ) AS prunedRequestIds
    FROM seen`;
}

function isIn(seqs: readonly number[]): SQL {
  return sql`request_seq IN (SELECT value FROM ${each(seqs)})`;
}

export function selectRetriedItems(
  scope: Scope,
  seqs: readonly number[],
  limit: number,
): Statement<DueItem> {
  return selectItemsToRun(sql`WHERE ${isIn(seqs)} AND ${isCounted(scope)}`, limit);
}

export function makeItemsDue(scope: Scope, seqs: readonly number[]): Statement {
  return sql`UPDATE sluice_items SET due = 1 WHERE ${isIn(seqs)} AND ${isRetried(scope)}`;
}

/** A wait that ran out while its request was dead begins again: the row may be in this retry. */
export function renewWaits(seqs: readonly number[]): Statement {
  return sql`
    UPDATE sluice_items INDEXED BY sluice_items_due
    SET deadline_at = NULL, expired = 0
    WHERE ${isIn(seqs)} AND due = 1 AND deadline_at IS NOT NULL`;
}

/** `counts` is JSON: by outcome, the items of these requests that a retry would run. */
export function countRetriedItems(
  scope: Scope,
  seqs: readonly number[],
): Statement<{ counts: string }> {
  return countItems(sql`${isIn(seqs)} AND ${isCounted(scope)}`);
}

/** The same for the retried items that have yet to run. */
export function countDueItems(seqs: readonly number[]): Statement<{ counts: string }> {
  return countItems(sql`${isIn(seqs)} AND due = 1 AND outcome <> 'waiting'`);
}

function countItems(condition: SQL): Statement<{ counts: string }> {
  return sql`
    SELECT json_group_object(outcome, items) AS counts
    FROM (SELECT outcome, count(*) AS items FROM sluice_items WHERE ${condition} GROUP BY outcome)`;
}
