import type { Context } from "../engine/context.ts";
import { pointersToQueued } from "../engine/sql/requeue.ts";
import type { ErasureCount, ErasureCounts } from "../formats/erasure.ts";
import { isDisused, payloadPrefix } from "../formats/objects.ts";
import { discardItems } from "../inbox/repairs.ts";
import { guardRevisions, type StoredRequest } from "../inbox/requests.ts";
import { markToBlank } from "../inbox/to-blank.ts";
import { saveRepairs } from "../outbox/deliveries.ts";
import { discarded } from "../outbox/rules/state.ts";
import { wakeDestination } from "../outbox/wake.ts";
import { type BlankedPayload, blankPayload } from "../payload/blank.ts";
import { selectObjectOwners, selectPayloads, storedContent } from "../payload/store.ts";
import { MAX_KEYS_PER_CALL } from "../platform/bucket.ts";
import { SMALL_BYTES } from "../platform/bytes-in-flight.ts";
import { type Statement, unlessEmpty } from "../platform/database.ts";
import { dispatch } from "../platform/dispatch.ts";
import {
  blankDeliveries,
  blankRecords,
  endWaits,
  moveRequestsOn,
  savePayloads,
} from "./blank-sql.ts";
import { addToCounts } from "./erasures.ts";
import type { DecidedItem } from "./read-copies.ts";

type Rewritten = BlankedPayload & { request: StoredRequest; wasInBucket: boolean };

/**
 * Blanks the copies of the items of a few requests, in one transaction. It loses its race if a
 * request or a delivery has changed since they were decided.
 */
export async function blankItems(context: Context, items: readonly DecidedItem[]): Promise<void> {
  const requests = [...new Set(items.map(({ request }) => request))];
  const toBlank = items.filter(({ blanksItem }) => blanksItem);
  const payloads = await rewritePayloads(context, toBlank);
  const now = context.now();
  const placesOf = (flag: "endsWait" | "discards"): DecidedItem["mark"][] =>
    items.filter((item) => item[flag]).map(({ mark }) => mark);
  const cancelled = items.flatMap((item) => item.cancelled);
  const finished = items
    .flatMap((item) => item.blankedDeliveries)
    .filter((one) => !cancelled.includes(one));
  const [woken, discards] = [placesOf("endsWait"), placesOf("discards")];

  const [, queued] = await context.db.batchReturning(
    [
      guardRevisions(requests),
      ...(payloads.length > 0 ? savePayloads(payloads) : []),
      ...blankRecords(toBlank.flatMap(({ record }) => record ?? [])),
      ...unlessEmpty(woken, endWaits),
      ...(discards.length > 0 ? discardItems(discards, now) : []),
      ...(cancelled.length > 0 ? saveRepairs(cancelled.map((one) => discarded(one, now))) : []),
      ...(finished.length + cancelled.length > 0 ? blankDeliveries(finished, cancelled, now) : []),
      ...markReplies(context, items),
      ...saveCounts(items, payloads),
    ],
    moveRequestsOn(
      requests.map(({ seq }) => seq),
      woken.map(({ requestSeq }) => requestSeq),
      now,
    ),
  );
  await dispatch(context, pointersToQueued(queued));
  // The deliveries that the cancelled ones blocked can go now.
  for (const name of new Set(cancelled.map(({ destination }) => destination))) {
    await wakeDestination(context, name);
  }
  await deleteOldObjects(context, requests);
}

async function rewritePayloads(
  context: Context,
  items: readonly DecidedItem[],
): Promise<Rewritten[]> {
  if (items.length === 0) return [];
  const byRequest = Map.groupBy(items, ({ request }) => request);
  const parts = await context.db.all(selectPayloads([...byRequest.keys()].map(({ seq }) => seq)));
  const rewritten: Rewritten[] = [];
  for (const [request, own] of byRequest) {
    const content = storedContent(request.seq, parts);
    const indexes = own.map(({ mark }) => mark.itemIndex).sort((a, b) => a - b);
    const blanked = await blankPayload(context, request, content, indexes);
    if (blanked.erased.length > 0)
      rewritten.push({ ...blanked, request, wasInBucket: Boolean(content?.objects) });
  }
  return rewritten;
}

/** A reply repeats its call. One whose source names its own subjects is found by those. */
function markReplies(context: Context, items: readonly DecidedItem[]): Statement[] {
  return [...Map.groupBy(items, ({ mark }) => mark.erasureSeq)].flatMap(([erasureSeq, own]) => {
    const places = own.flatMap(({ mark: { subject }, blankedDeliveries }) =>
      blankedDeliveries.flatMap(({ replySeq, replySource, replyItems }) => {
        if (replySeq === null || context.config.sources.get(replySource ?? "")?.subject) return [];
        return Array.from({ length: replyItems || 1 }, (_, itemIndex) => ({
          requestSeq: replySeq,
          itemIndex,
          subject,
        }));
      }),
    );
    return markToBlank(places, erasureSeq, context.now());
  });
}

function saveCounts(items: readonly DecidedItem[], payloads: readonly Rewritten[]): Statement[] {
  const bySeq = new Map(
    payloads.map((payload) => [
      payload.request.seq,
      { ...payload, erased: new Set(payload.erased), lastIndex: payload.erased.at(-1) },
    ]),
  );
  return [...Map.groupBy(items, ({ mark }) => mark.erasureSeq)].flatMap(([erasureSeq, own]) => {
    const counts: ErasureCounts = {};
    const add = (name: ErasureCount, amount: number | boolean | undefined): void => {
      if (amount) counts[name] = (counts[name] ?? 0) + Number(amount);
    };
    for (const { mark, request, record, ...blanking } of own) {
      const payload = bySeq.get(request.seq);
      const isErasedNow = payload?.erased.has(mark.itemIndex);
      const isWhole =
        isErasedNow && payload?.layout.kind === "erased" && payload.lastIndex === mark.itemIndex;
      // An item that ran again once it was blank has nothing new on record.
      const hadRecord = blanking.blanksItem && record && record.code !== "erased";
      add(
        payload?.wasInBucket ? "itemsInBucket" : "itemsInDatabase",
        isErasedNow && payload?.content !== undefined && request.itemCount > 0,
      );
      add(request.layout.replyTo ? "replies" : "wholeRequests", isWhole);
      add("traces", hadRecord);
      add("edits", hadRecord && record.hasEdit);
      add("errors", hadRecord && record.hasError);
      add("deliveries", blanking.blankedDeliveries.length);
      add("discardedItems", blanking.isGivenUp && (record !== undefined || isErasedNow));
      add("cancelledDeliveries", blanking.cancelled.length);
    }
    return erasureSeq !== null && Object.keys(counts).length > 0
      ? [addToCounts(erasureSeq, counts)]
      : [];
  });
}

/**
 * Deletes the objects that a rewrite has replaced. An item stays marked until this has succeeded, so
 * it goes by a listing, which also shows what an earlier try left.
 */
async function deleteOldObjects(
  { db, bucket }: Context,
  requests: readonly StoredRequest[],
): Promise<void> {
  const ids = requests.filter(({ sizeBytes }) => sizeBytes > SMALL_BYTES).map(({ id }) => id);
  if (!bucket || ids.length === 0) return;
  const listings = await Promise.all(
    ids.map((id) => bucket.list(payloadPrefix(id), MAX_KEYS_PER_CALL)),
  );
  const owners = await db.all(selectObjectOwners(ids));
  const old = listings.flatMap(({ objects }, at) => {
    const owner = owners.find(({ id }) => id === ids[at]);
    return objects.map(({ key }) => key).filter((key) => !owner || isDisused(key, owner));
  });
  await bucket.delete(old);
}
