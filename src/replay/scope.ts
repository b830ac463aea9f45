import { type SQL, sql } from "drizzle-orm";
import type { Outcome } from "../formats/outcomes.ts";
import type { Extent, Position, Scope } from "../formats/replay.ts";
import { REQUEST_STATUSES } from "../formats/request.ts";
import {
  byReceipt,
  indexFor,
  matches,
  type RequestFilter,
  STORED_SEQ,
  seqsOfPage,
} from "../inbox/find-requests.ts";
import { type DueItem, selectItemsToRun } from "../inbox/items.ts";
import { IS_DISCARDED } from "../inbox/repairs.ts";
import { CAUSE_OF_DEATH } from "../inbox/requests.ts";
import { each, type Statement } from "../platform/database.ts";
import { IS_PAUSED } from "../platform/pauses.ts";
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

function filterOf({
  mode,
  includeIgnored,
  sources,
  tenant,
  from,
  to,
}: ResolvedScope): RequestFilter {
  // Nearly all of history has succeeded, and a plain retry need not read it.
  const isAll = mode === "rebuild" || includeIgnored;
  const statuses = REQUEST_STATUSES.filter((status) => isAll || status !== "succeeded");
  return { sources, statuses, tenant, from, to };
}

function named(scope: ResolvedScope): SQL {
  return sql`
    FROM sluice_requests INDEXED BY sluice_requests_id
    WHERE id IN (SELECT value FROM ${each(scope.requestIds ?? [])}) AND ${matches(filterOf(scope))}`;
}

/** Whether what happened at this time could be seen in the replay's preview, if it had one. */
function wasPreviewed({ previewedAt }: Scope, time: SQL): SQL {
  return previewedAt === undefined ? sql`true` : sql`coalesce(${time}, 0) <= ${previewedAt}`;
}

/** Of an item: it is of the kind that a retry is for. */
function isWanted(scope: Scope): SQL {
  const { cause, includeIgnored } = scope;
  const rejected = cause === undefined ? sql`outcome = 'rejected'` : sql`cause = ${cause}`;
  return sql`(${rejected} OR (outcome = 'ignored' AND ${includeIgnored ? 1 : 0}))
    AND ${wasPreviewed(scope, sql`processed_at`)}`;
}

/** Of an item: a retry runs it again. */
function isRetried(scope: Scope): SQL {
  return sql`discarded_at IS NULL AND ${isWanted(scope)}`;
}

/** Of an item in a retried request: it is retried, or was left unfinished and may run with those. */
function isCounted(scope: Scope): SQL {
  return sql`(due = 1 OR outcome = 'waiting' OR ${isRetried(scope)})`;
}

function itemsOf(scope: Scope): SQL {
  if (scope.mode === "rebuild") {
    const hadBegun = wasPreviewed(scope, sql`attempts ->> '$[0].at'`);
    return sql`iif(${STORED_SEQ} <= ${scope.lastSeq} AND ${hadBegun}, nullif(cursor, 0), NULL)`;
  }
  const hasCause = scope.cause === undefined ? sql`true` : sql`${CAUSE_OF_DEATH} = ${scope.cause}`;
  const isRevived = sql`status = 'dead' AND ${hasCause} AND ${wasPreviewed(scope, sql`finished_at`)}`;
  // Spares reading the items of a request whose counts show that it has none to retry.
  const mayHaveAny = sql`(status = 'dead' OR counts ->> 'rejected' OR counts ->> 'ignored')`;
  return sql`
    CASE WHEN ${STORED_SEQ} <= ${scope.lastSeq} AND NOT ${IS_DISCARDED} AND ${mayHaveAny} THEN (
      SELECT CASE
        WHEN count(*) FILTER (WHERE ${isRetried(scope)}) > 0 OR (${isRevived})
        THEN count(*) + item_count - cursor
      END
      FROM sluice_items
      WHERE request_seq = seq AND ${isCounted(scope)}
    ) END`;
}

/** A request that is under way gets further before a rebuild reaches it, so all its items count. */
function mostItemsOf(scope: Scope): SQL {
  if (scope.mode === "retry") return itemsOf(scope);
  return sql`${itemsOf(scope)} + iif(status = 'dead', 0, item_count - cursor)`;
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
  /** Of the newest that it would run or name as pruned, or 0. */
  lastSeq: number;
  /** JSON. */
  prunedRequestIds: string;
}

export function selectExtent(scope: ResolvedScope, limit: number): Statement<ExtentRow> {
  const requests = scope.requestIds
    ? named(scope)
    : sql`FROM sluice_requests INDEXED BY ${indexFor(filterOf(scope))} WHERE ${matches(filterOf(scope))}`;
  return sql`
    WITH seen AS MATERIALIZED (
      SELECT ${STORED_SEQ} AS stored_seq, id, received_at, payload_pruned, ${mostItemsOf(scope)} AS items
      ${requests}
      LIMIT ${limit}
    )
    SELECT
      count(*) AS seen,
      count(items) FILTER (WHERE NOT payload_pruned) AS requests,
      coalesce(sum(items) FILTER (WHERE NOT payload_pruned), 0) AS items,
      count(items) FILTER (WHERE payload_pruned) AS pruned,
      min(received_at) FILTER (WHERE NOT payload_pruned AND items IS NOT NULL) AS firstReceivedAt,
      coalesce(max(stored_seq) FILTER (WHERE items IS NOT NULL), 0) AS lastSeq,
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

/** How many items of one request and outcome there are in each of three states. */
export interface ItemTally {
  seq: number;
  outcome: Outcome;
  /** The retry would run them, if it queued their request now. */
  counted: number;
  /** They are queued to run again, or wait for a row. */
  unfinished: number;
  /** They were discarded, and have not run since the retry started. */
  discarded: number;
}

export function tallyItems(
  scope: Scope,
  seqs: readonly number[],
  startedAt: number,
): Statement<ItemTally> {
  return sql`
    SELECT
      request_seq AS seq, outcome,
      count(*) FILTER (WHERE ${isCounted(scope)}) AS counted,
      count(*) FILTER (WHERE due = 1 OR outcome = 'waiting') AS unfinished,
      count(*) FILTER (
        WHERE discarded_at IS NOT NULL AND processed_at <= ${startedAt} AND ${isWanted(scope)}
      ) AS discarded
    FROM sluice_items
    WHERE ${isIn(seqs)} AND (due = 1 OR outcome IN ('rejected', 'ignored', 'waiting'))
    GROUP BY request_seq, outcome`;
}

/** Returns a row if a consumer has one of these requests, or is about to. */
export function selectAnyRunning(seqs: readonly number[]): Statement<{ seq: number }> {
  return sql`
    SELECT seq
    FROM sluice_requests
    WHERE seq IN (SELECT value FROM ${each(seqs)})
      AND +status IN ('queued', 'processing')
      AND NOT ${IS_PAUSED}
    LIMIT 1`;
}
