import { ok, type Result } from "../../base/errors.ts";
import type { Context } from "../../engine/context.ts";
import type { Place } from "../../formats/stamp.ts";
import { listSources, type StoredRequest, selectRequests } from "../../inbox/requests.ts";
import { askAll, unreachableIn } from "../databases.ts";
import { joinMatches, MAX_MATCHES, type Match, selectMatches, showMatch } from "./match-ids.ts";
import { type EventRow, type ItemRow, selectEventsOfPruned, selectItems } from "./sql.ts";

/** Entries of the ledger with one event id. A request's id for all its items makes one for each. */
export const MAX_PRUNED = 100;

/** `q` stands for any of the three after it. */
export interface Search {
  source?: string;
  tenant?: string;
  q?: string;
  eventId?: string;
  entity?: string;
  requestId?: string;
  /** The last item that each database has shown, by its number. Unset on the first page. */
  after?: readonly (Place | undefined)[];
  limit: number;
}

/** Each list may go past its limit, which shows that there is more. */
export interface Found {
  /** In receipt order. */
  items: { context: Context; item: ItemRow }[];
  request: { context: Context; row: StoredRequest } | undefined;
  pruned: EventRow[];
  matches: Match[];
  hasMoreMatches: boolean;
  unreachable?: string[];
}

/** A prefix that stands for one id finds what that id would. */
export async function find(databases: readonly Context[], search: Search): Promise<Result<Found>> {
  const exact = await findInAll(databases, search);
  const whole = exact.ok && wholeIdOf(exact.value);
  if (!whole) return exact;
  return findInAll(databases, { ...search, [search.q ? "q" : "requestId"]: whole });
}

async function findInAll(databases: readonly Context[], search: Search): Promise<Result<Found>> {
  const answers = await askAll(databases, (own) => findInOne(own, search));
  if (!answers.ok) return answers;
  const all = answers.value.answered.map(({ value }) => value);
  const matches = joinMatches(all.flatMap((one) => one.matches));
  return ok({
    items: interleave(all.map(({ items }) => items)),
    request: all.find(({ request }) => request)?.request,
    pruned: all.flatMap(({ pruned }) => pruned),
    matches: matches.slice(0, MAX_MATCHES),
    hasMoreMatches: matches.length > MAX_MATCHES || all.some((one) => one.hasMoreMatches),
    ...unreachableIn(answers.value),
  });
}

async function findInOne(context: Context, search: Search): Promise<Found> {
  const { db, config } = context;
  const { q, source, tenant, limit, after } = search;
  // A source that was removed from the code can still be searched.
  const sources = source ? [source] : [...config.sources.keys(), ...(await listSources(db))];
  const { eventId = q?.trim(), entity = q?.trim() } = search;
  const requestId = (search.requestId ?? q)?.trim().toLowerCase();
  const wanted = { sources, tenant, eventId, entity, requestId };
  const [items, named, pruned, matches] = await db.batch([
    selectItems(wanted, after?.[db.number] ?? { requestSeq: 0, itemIndex: 0 }, limit + 1),
    selectRequests(requestId ? [requestId] : []),
    selectEventsOfPruned({ ...wanted, sources: eventId && !after ? sources : [] }, MAX_PRUNED + 1),
    selectMatches(requestId),
  ]);
  const isWanted = (one: { source: string | null; tenant?: string | null }): boolean =>
    (!source || one.source === source) && (!tenant || one.tenant === tenant);
  const row = named.find(isWanted);
  return {
    items: items.map((item) => ({ context, item })),
    request: row && { context, row },
    pruned,
    matches: matches
      .slice(0, MAX_MATCHES)
      .map(showMatch)
      .filter((match) => (q !== undefined || match.kind === "request") && isWanted(match)),
    hasMoreMatches: matches.length > MAX_MATCHES,
  };
}

/** By the time of receipt. Each database's items keep their own order, which its cursor follows. */
function interleave(lists: readonly Found["items"][]): Found["items"] {
  const ranked = lists.flatMap((list) => {
    let rank = 0;
    return list.map((one) => {
      rank = Math.max(rank, one.item.receivedAt);
      return { one, rank };
    });
  });
  return ranked.sort((a, b) => a.rank - b.rank).map(({ one }) => one);
}

/** The one id that a prefix stands for. What matches exactly comes first, so a prefix hides nothing. */
function wholeIdOf(found: Found): string | undefined {
  const { items, request, pruned, matches, hasMoreMatches, unreachable } = found;
  const hasExactMatch = items.length + pruned.length > 0 || request !== undefined;
  const mayBeOthers = hasMoreMatches || matches.length > 1 || unreachable;
  return hasExactMatch || mayBeOthers ? undefined : matches[0]?.id;
}
