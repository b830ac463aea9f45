import { sql } from "drizzle-orm";
import { z } from "zod";
import { ok, type Result } from "../../base/errors.ts";
import { isoTime } from "../../base/time.ts";
import type { Context } from "../../engine/context.ts";
import { DELIVERY_STATUSES, OWED_DELIVERY_STATUSES } from "../../formats/delivery.ts";
import { withoutTenant } from "../../formats/tenant.ts";
import { KNOWN_DESTINATIONS } from "../../outbox/destinations.ts";
import { blockedBehindOwn } from "../../outbox/order.ts";
import { each, type Statement } from "../../platform/database.ts";
import { databasesFor } from "../databases.ts";
import { type Listing, listingOf, mergePages } from "../merge-pages.ts";
import { nameSchema, pageFields, pageSchema, tenantSchema } from "../page.ts";

/** The owed deliveries that one page looks at. No index has only those that block another. */
const MAX_SEARCHED_DELIVERIES = 500;

/** Each blocked delivery that is counted is a row read. */
const MAX_COUNTED_DELIVERIES = 1000;

export const blockedKeyQuerySchema = z.object({
  destination: nameSchema.optional(),
  tenant: tenantSchema.optional(),
  ...pageFields,
});

const blockedKeySchema = z.object({
  destination: z.string(),
  orderKey: z.string(),
  tenant: z.string().optional(),
  blockedBy: z
    .object({ key: z.string(), status: z.enum(DELIVERY_STATUSES), createdAt: z.iso.datetime() })
    .describe("The delivery that has to finish first."),
  waiting: z.int().describe(`The deliveries behind it, up to ${MAX_COUNTED_DELIVERIES}.`),
  hasMoreWaiting: z.boolean(),
});

export const blockedKeyPageSchema = pageSchema({ blockedKeys: z.array(blockedKeySchema) });

export type BlockedKey = z.infer<typeof blockedKeySchema>;

/** The oldest blocker first. A short or empty page may still have a `nextCursor`. */
export async function listBlockedKeys(
  context: Context,
  query: z.output<typeof blockedKeyQuerySchema>,
): Promise<Result<z.infer<typeof blockedKeyPageSchema>>> {
  const databases = await databasesFor(context, { tenant: query.tenant });
  if (!databases.ok) return databases;
  const merged = await mergePages(databases.value, query, (own, after) =>
    listIn(own, query, after),
  );
  return merged.ok ? ok({ blockedKeys: merged.value.entries, ...merged.value.page }) : merged;
}

async function listIn(
  { db }: Context,
  { destination, tenant, limit }: z.output<typeof blockedKeyQuerySchema>,
  after: readonly number[] = [],
): Promise<Listing<BlockedKey>> {
  const candidates = await db.all(selectCandidates(destination, after));
  const blocking = candidates
    .slice(0, MAX_SEARCHED_DELIVERIES)
    .filter(({ isBlocking }) => isBlocking);
  const seqs = blocking.slice(0, limit).map(({ seq }) => seq);
  const found = seqs.length > 0 ? await db.all(selectBlocking(seqs)) : [];
  const shown = found.filter((one) => one.waiting > 0 && one.tenant === (tenant ?? one.tenant));
  const entries = new Map(shown.map((one) => [one.seq, showBlocking(one)]));
  const next = blocking[limit];
  const searched = next ? candidates.indexOf(next) : MAX_SEARCHED_DELIVERIES;
  return listingOf(candidates, searched, ({ seq, createdAt }) => ({
    entry: entries.get(seq),
    sortKey: [createdAt, seq],
    rank: createdAt,
  }));
}

function showBlocking(blocking: Blocking): BlockedKey {
  const { destination, orderKey, tenant, key, status, createdAt, waiting } = blocking;
  return {
    destination,
    orderKey: withoutTenant(orderKey, tenant),
    ...(tenant && { tenant }),
    blockedBy: { key, status, createdAt: isoTime(createdAt) },
    waiting: Math.min(waiting, MAX_COUNTED_DELIVERIES),
    hasMoreWaiting: waiting > MAX_COUNTED_DELIVERIES,
  };
}

interface Candidate {
  seq: number;
  createdAt: number;
  isBlocking: number;
}

/** The owed deliveries that are not blocked themselves, merged from each destination and status. */
function selectCandidates(
  destination: string | undefined,
  [afterAt = 0, afterSeq = 0]: readonly number[],
): Statement<Candidate> {
  const names =
    destination === undefined ? KNOWN_DESTINATIONS : sql`(SELECT ${destination} AS name)`;
  const limit = MAX_SEARCHED_DELIVERIES + 1;
  return sql`
    SELECT own.seq, own.created_at AS createdAt, EXISTS (${blockedBehindOwn(1)}) AS isBlocking
    FROM ${names} AS listed
    CROSS JOIN ${each(OWED_DELIVERY_STATUSES)} AS wanted
    CROSS JOIN sluice_deliveries AS own ON own.seq IN (
      SELECT seq
      FROM sluice_deliveries INDEXED BY sluice_deliveries_status
      WHERE destination = listed.name
        AND status = wanted.value
        AND blocked = 0
        AND created_at >= ${afterAt}
        AND (created_at > ${afterAt} OR seq > ${afterSeq})
      ORDER BY created_at, seq
      LIMIT ${limit}
    )
    ORDER BY own.created_at, own.seq
    LIMIT ${limit}`;
}

type Blocking = Pick<BlockedKey, "destination" | "orderKey" | "waiting"> &
  Pick<BlockedKey["blockedBy"], "key" | "status"> & {
    seq: number;
    createdAt: number;
    tenant: string | null;
  };

/** It leaves out those that have finished since they were found. */
function selectBlocking(seqs: readonly number[]): Statement<Blocking> {
  return sql`
    SELECT
      seq,
      destination,
      order_key AS orderKey,
      tenant,
      key,
      status,
      created_at AS createdAt,
      (SELECT count(*) FROM (${blockedBehindOwn(MAX_COUNTED_DELIVERIES + 1)})) AS waiting
    FROM sluice_deliveries AS own
    WHERE seq IN (SELECT value FROM ${each(seqs)}) AND +status IN ${OWED_DELIVERY_STATUSES}
    ORDER BY created_at, seq`;
}
