import { z } from "zod";
import { ok, type Result } from "../../base/errors.ts";
import type { Context } from "../../engine/context.ts";
import { REQUEST_STATUSES } from "../../formats/request.ts";
import {
  type RequestFilter,
  selectLastSeq,
  selectRequestPage,
  selectRequestsSince,
} from "../../inbox/find-requests.ts";
import { type RequestSummary, requestSchema, summarise } from "../../inbox/receipt.ts";
import { databasesFor, sourcesIn } from "../databases.ts";
import { type Listed, type Listing, listingOf, mergePages } from "../merge-pages.ts";
import {
  cursorsSchema,
  nameSchema,
  pageFields,
  pageSchema,
  periodFields,
  showCursors,
  tenantSchema,
  wordsSchema,
} from "../page.ts";

export const requestQuerySchema = z.object({
  source: nameSchema.optional(),
  tenant: tenantSchema.optional(),
  status: wordsSchema(REQUEST_STATUSES).optional(),
  ...periodFields,
  ...pageFields,
  since: cursorsSchema
    .optional()
    .describe("The `latest` of an earlier answer. Lists what has come since, oldest first."),
});

export const requestPageSchema = pageSchema({ requests: z.array(requestSchema) }).extend({
  latest: z.string().describe("Pass it as `since` to follow new requests and miss none."),
});

/** Newest first, unless it follows on from `since`. */
export async function listRequests(
  context: Context,
  { source, status, cursor, since, limit, ...wanted }: z.output<typeof requestQuerySchema>,
): Promise<Result<z.infer<typeof requestPageSchema>>> {
  const databases = await databasesFor(context, { source, tenant: wanted.tenant });
  if (!databases.ok) return databases;
  const lastSeqs = [...(since ?? [])];
  const merged = await mergePages(
    databases.value,
    { cursor: since ?? cursor, limit },
    async (own, after) => {
      // Read this before the sources, so that every request up to it has its source in their list.
      const lastSeq = (await own.db.first(selectLastSeq()))?.seq ?? 0;
      const sources = await sourcesIn(own, source);
      const filter = { ...wanted, sources, statuses: status ?? REQUEST_STATUSES };
      if (since) return listSince(own, filter, { after, lastSeq, limit });
      lastSeqs[own.db.number] = [lastSeq];
      return listNewest(own, filter, after, limit);
    },
  );
  if (!merged.ok) return merged;
  const { entries: requests, cursors, page } = merged.value;
  const latest = showCursors(since ? cursors : lastSeqs);
  return ok({ requests, ...page, ...(since && { nextCursor: null }), latest });
}

async function listNewest(
  { db }: Context,
  filter: RequestFilter,
  after: readonly number[] | undefined,
  limit: number,
): Promise<Listing<RequestSummary>> {
  const start = after && { receivedAt: after[0] ?? 0, seq: (after[1] ?? 0) - 1 };
  const found = await db.all(selectRequestPage(filter, { order: "DESC", start, limit: limit + 1 }));
  return listingOf(found, limit, (request) => ({
    entry: summarise(request),
    sortKey: [request.receivedAt, request.seq],
    rank: -request.receivedAt,
  }));
}

/** A database that did not answer when the following began is followed from now on. */
async function listSince(
  { db }: Context,
  filter: RequestFilter,
  {
    after,
    lastSeq,
    limit,
  }: { after: readonly number[] | undefined; lastSeq: number; limit: number },
): Promise<Listing<RequestSummary>> {
  const found = await db.all(selectRequestsSince(filter, after?.[0] ?? lastSeq, limit));
  const rows: Listed<RequestSummary>[] = found
    .filter(({ seq, lateSeq }) => (lateSeq ?? seq) <= lastSeq)
    .map((request) => ({
      entry: summarise(request),
      sortKey: [request.lateSeq ?? request.seq],
      rank: request.receivedAt,
    }));
  const hasMore = rows.length === limit;
  const end = { entry: undefined, sortKey: [lastSeq], rank: -Infinity };
  return { rows: hasMore ? rows : [...rows, end], hasMore };
}
