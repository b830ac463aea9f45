import { sql } from "drizzle-orm";
import type { Context } from "../engine/context.ts";
import type { Place } from "../formats/stamp.ts";
import { firstThatFit, heldBytesOf } from "../platform/budget.ts";
import { columnsOf, type RowOf } from "../platform/columns.ts";
import { requests } from "../platform/schema/requests.ts";

/** What one step looks at. D1 runs one query at a time, so every 202 waits behind its reads. */
const STEP_REQUESTS = 500;
const STEP_ITEMS = 10_000;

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
  "revision",
  "payloadPruned",
]);

export interface Sought {
  hashes: readonly string[];
  /** Set if all the subjects are this tenant's. */
  tenant: string | null;
  /** The newest request to search. */
  lastSeq: number;
}

/** The items of a request from `start` up to `end`. */
export type Part = RowOf<typeof REQUEST> & { start: number; end: number };

/** What one step of a search takes, and where the next begins. That is null after the last. */
export async function nextParts(
  { db, config }: Context,
  { tenant, lastSeq }: Sought,
  from: Place,
): Promise<{ parts: Part[]; next: Place | null }> {
  const page = await db.all(
    REQUEST.select(sql`
      FROM sluice_requests
      WHERE seq >= ${from.requestSeq} AND seq <= ${lastSeq}
      ORDER BY seq
      LIMIT ${STEP_REQUESTS}`),
  );
  // A source that has left the code may have named subjects, which its items' records still have.
  const relevant = page.filter(({ source, layout, tenant: own }) => {
    if (tenant !== null && own !== tenant) return false;
    const configured = config.sources.get(source);
    return !configured || configured.subject || layout.subject;
  });
  const fitting = firstThatFit(relevant, (one) => (one.payloadPruned ? 0 : heldBytesOf(one)));

  const parts: Part[] = [];
  const endingAt = (requestSeq: number, itemIndex: number): { parts: Part[]; next: Place } => ({
    parts,
    next: { requestSeq, itemIndex },
  });
  let itemsLeft = STEP_ITEMS;
  for (const request of relevant) {
    if (parts.length === fitting.length || itemsLeft === 0) return endingAt(request.seq, 0);
    const start = request.seq === from.requestSeq ? from.itemIndex : 0;
    const end = Math.min(request.itemCount, start + itemsLeft);
    parts.push({ ...request, start, end });
    if (end < request.itemCount) return endingAt(request.seq, end);
    itemsLeft -= end - start;
  }
  const lastOfFullPage = page[STEP_REQUESTS - 1];
  return lastOfFullPage ? endingAt(lastOfFullPage.seq + 1, 0) : { parts, next: null };
}
