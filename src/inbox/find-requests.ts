import { type SQL, sql } from "drizzle-orm";
import type { RequestStatus } from "../formats/request.ts";
import { LAST_SEQ } from "../payload/new-requests.ts";
import { each, type Statement } from "../platform/database.ts";
import { type StoredRequest, selectRequestsBy } from "./requests.ts";

export interface RequestFilter {
  sources: readonly string[];
  statuses: readonly RequestStatus[];
  tenant?: string;
  /** Received at or after. */
  from?: number;
  /** Received before. */
  to?: number;
}

export interface RequestPage {
  order: "ASC" | "DESC";
  /** The first place that the page may hold. */
  start?: { receivedAt: number; seq: number };
  limit: number;
}

/** The seqs of a page. It reads at most a page for each source and status, and merges those. */
export function seqsOfPage(filter: RequestFilter, { order, start, limit }: RequestPage): SQL {
  let { from = 0, to = Number.MAX_SAFE_INTEGER } = filter;
  // As one range, since SQLite would seek by only one of two bounds on the same side.
  if (start && order === "ASC") from = Math.max(from, start.receivedAt);
  if (start && order === "DESC") to = Math.min(to, start.receivedAt + 1);
  const onwards = sql.raw(order === "ASC" ? ">=" : "<=");
  const isReached = start
    ? sql`(received_at <> ${start.receivedAt} OR seq ${onwards} ${start.seq})`
    : sql`true`;
  // A tenant's index has no status, so one pass over it serves them all.
  const [passes, hasStatus] = isByTenant(filter)
    ? [[null], sql`status IN ${filter.statuses}`]
    : [filter.statuses, sql`status = wanted.value`];
  return sql`
    SELECT found.seq
    FROM ${each(filter.sources)} AS listed
    CROSS JOIN ${each(passes)} AS wanted
    CROSS JOIN sluice_requests AS found ON found.seq IN (
      SELECT seq
      FROM sluice_requests INDEXED BY ${indexFor(filter)}
      WHERE source = listed.value
        AND ${hasStatus}
        AND ${isOfTenant(filter.tenant)}
        AND received_at >= ${from}
        AND received_at < ${to}
        AND ${isReached}
      ORDER BY ${byReceipt(order)}
      LIMIT ${limit}
    )
    ORDER BY ${byReceipt(order)}
    LIMIT ${limit}`;
}

/** Nearly all of history has succeeded. Without that, the index by status has less to pass over. */
function isByTenant({ tenant, statuses }: RequestFilter): boolean {
  return tenant !== undefined && statuses.includes("succeeded");
}

export function indexFor(filter: RequestFilter): SQL {
  return sql.raw(isByTenant(filter) ? "sluice_requests_tenant" : "sluice_requests_status");
}

/** Of a request or a delivery. With no tenant given, it holds for all. */
export function isOfTenant(tenant: string | undefined): SQL {
  return tenant === undefined ? sql`true` : sql`tenant = ${tenant}`;
}

export function byReceipt(order: RequestPage["order"]): SQL {
  return sql.raw(`received_at ${order}, seq ${order}`);
}

/** The filter as a condition, for requests that are found some other way. */
export function matches(filter: RequestFilter): SQL {
  const { from = 0, to = Number.MAX_SAFE_INTEGER } = filter;
  return sql`
    source IN (SELECT value FROM ${each(filter.sources)})
    AND status IN (SELECT value FROM ${each(filter.statuses)})
    AND ${isOfTenant(filter.tenant)}
    AND received_at >= ${from}
    AND received_at < ${to}`;
}

export function selectRequestPage(
  filter: RequestFilter,
  page: RequestPage,
): Statement<StoredRequest> {
  return selectRequestsBy(sql`
    WHERE seq IN (${seqsOfPage(filter, page)})
    ORDER BY ${byReceipt(page.order)}`);
}

/** Of a request: its place in the order in which D1 took them. `selectLastSeq` gives the last. */
export const STORED_SEQ = sql.raw("coalesce(late_seq, seq)");

/** In the order of storing, not of time: a request can commit after one that was received later. */
export function selectRequestsSince(
  filter: RequestFilter,
  seq: number,
  limit: number,
): Statement<StoredRequest> {
  return selectRequestsBy(sql`
    WHERE seq IN (
      SELECT seq FROM (
        SELECT seq FROM sluice_requests NOT INDEXED
        WHERE seq > ${seq} AND late_seq IS NULL AND ${matches(filter)}
        ORDER BY seq
        LIMIT ${limit}
      )
      UNION ALL
      SELECT seq FROM (
        SELECT seq FROM sluice_requests INDEXED BY sluice_requests_late
        WHERE late_seq > ${seq} AND ${matches(filter)}
        ORDER BY late_seq
        LIMIT ${limit}
      )
    )
    ORDER BY ${STORED_SEQ}
    LIMIT ${limit}`);
}

export function selectLastSeq(): Statement<{ seq: number }> {
  return sql`SELECT ${LAST_SEQ} AS seq`;
}
