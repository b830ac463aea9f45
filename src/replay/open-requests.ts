import type { Context } from "../engine/context.ts";
import { type Items, openItems } from "../engine/decide.ts";
import { parseRequest, type StoredRequest, selectRequestsAt } from "../inbox/requests.ts";
import { joinPayloads, selectPayloads } from "../payload/store.ts";

export interface OpenRequest {
  request: StoredRequest;
  items: Items;
}

/** By seq. One whose payload has been pruned is missing. */
export async function openRequests(
  { db, config }: Context,
  seqs: readonly number[],
): Promise<Map<number, OpenRequest>> {
  const [rows, parts] = await db.batch([selectRequestsAt(seqs), selectPayloads(seqs)]);
  const payloads = joinPayloads(parts);
  const opened = new Map<number, OpenRequest>();
  for (const request of rows.map(parseRequest)) {
    const text = payloads.get(request.seq);
    if (text === undefined) continue;
    const items = openItems(config.sources.get(request.source), text, request);
    opened.set(request.seq, { request, items });
  }
  return opened;
}

/** The longest start of a list that weighs no more than `limit`, and never less than its first. */
export function firstWithin<Member>(
  list: readonly Member[],
  limit: number,
  weightOf: (member: Member) => number,
): Member[] {
  let total = 0;
  const over = list.findIndex((member) => {
    total += weightOf(member);
    return total > limit;
  });
  return list.slice(0, over < 0 ? list.length : Math.max(over, 1));
}
