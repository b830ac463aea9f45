import { sql } from "drizzle-orm";
import type { Context } from "../../engine/context.ts";
import { insertNewRequests, type NewRequest } from "../../payload/new-requests.ts";
import { deleteObjects } from "../../payload/write-objects.ts";
import { columnsExcept } from "../../platform/columns.ts";
import { addToCounters } from "../../platform/counters.ts";
import { abortIf, each, type Statement, unlessEmpty } from "../../platform/database.ts";
import { addDeadLetters } from "../../platform/dead-letter-counts.ts";
import { aliases } from "../../platform/schema/requests.ts";
import { describeReuse } from "../receive/idempotency.ts";
import type { KeyHolder } from "../receive/insert-requests.ts";
import { saveOverNew, selectRequests } from "../requests.ts";
import { NEW_REQUEST, refusedLate } from "../state.ts";

const ALIAS = columnsExcept(aliases);

interface Clash {
  request: NewRequest;
  holder: KeyHolder;
  /** Undefined for a repeat. */
  reuse: string | undefined;
}

/**
 * Deals with spooled requests whose Idempotency-Key another holds, and returns the rest. Their
 * senders have had a 202 with an id. A repeat's id becomes an alias. A key that was reused can no
 * longer be refused, so its request becomes a dead letter.
 */
export async function settleRepeats(
  context: Context,
  requests: readonly NewRequest[],
  holders: ReadonlyMap<string, KeyHolder | undefined>,
): Promise<NewRequest[]> {
  const { db, config } = context;
  const clashes = requests.flatMap((request): Clash[] => {
    const holder = holders.get(request.id);
    if (!holder || holder.id === request.id) return [];
    return [
      {
        request,
        holder,
        reuse: describeReuse(holder, request, config.sources.get(request.source)),
      },
    ];
  });
  if (clashes.length === 0) return [...requests];

  const stored = await db.all(selectRequests(clashes.map(({ request }) => request.id)));
  const { repeats = [], reuses = [] } = Object.groupBy(
    clashes.filter(({ request }) => stored.every(({ id }) => id !== request.id)),
    ({ reuse }) => (reuse ? "reuses" : "repeats"),
  );
  const names = repeats.map(({ request, holder }) => ({ id: request.id, requestId: holder.id }));
  await db.batch([
    ...unlessEmpty(names, (rows) => ALIAS.insert(rows, sql`DO NOTHING`)),
    ...(reuses.length > 0 ? insertDead(context, reuses) : []),
  ]);
  await deleteObjects(
    context,
    repeats.flatMap(({ request }) => request.objects ?? []),
  );
  return requests.filter((request) => clashes.every((clash) => clash.request !== request));
}

/** The guard keeps two drains from counting a dead letter twice. */
function insertDead(context: Context, reuses: readonly Clash[]): Statement[] {
  const seqsOf = (some: readonly Clash[]): Statement => sql`
    SELECT seq FROM sluice_requests
    WHERE id IN (SELECT value FROM ${each(some.map(({ request }) => request.id))})`;
  const keyless = reuses.map(({ request }) => ({ ...request, idempotencyKey: null }));
  const remedy = "It came while D1 was away, and got a 202. Retry it to run it, or discard it.";
  return [
    abortIf(sql`EXISTS (${seqsOf(reuses)})`),
    ...insertNewRequests(context, keyless, { ordersByClock: true }),
    ...[...Map.groupBy(reuses, ({ reuse }) => reuse)].map(([reuse, own]) =>
      saveOverNew(seqsOf(own), refusedLate(NEW_REQUEST, `${reuse} ${remedy}`, context.now())),
    ),
    ...[...Map.groupBy(keyless, ({ source }) => source)].flatMap(([name, { length }]) => [
      addToCounters({ kind: "source", name }, { dead: length }, context.now()),
      ...addDeadLetters("dead_requests", name, length),
    ]),
  ];
}
