import { ERASURE_COUNTS, type ErasureCounts } from "../formats/erasure.ts";
import type { Statement } from "../platform/database.ts";
import { addToCounts } from "./erasures.ts";
import type { DecidedItem } from "./read-copies.ts";
import type { Rewritten } from "./rewrite-payloads.ts";

/** Adds what a transaction blanks to the counts of the erasures that wait for it. */
export function countBlanked(
  items: readonly DecidedItem[],
  payloads: readonly Rewritten[],
): Statement[] {
  const payloadOf = new Map(payloads.map((payload) => [payload.request, payload]));
  const byErasure = Map.groupBy(items, ({ mark }) => mark.erasureSeq);
  return [...byErasure].flatMap(([erasureSeq, own]) => {
    const counts = sumOf(own.map((item) => countsOf(item, payloadOf.get(item.request))));
    const isEmpty = Object.keys(counts).length === 0;
    return erasureSeq === null || isEmpty ? [] : [addToCounts(erasureSeq, counts)];
  });
}

function countsOf(item: DecidedItem, payload: Rewritten | undefined): ErasureCounts {
  const isErasedNow = payload?.erased.includes(item.mark.itemIndex) === true;
  return {
    ...(isErasedNow && countsInPayload(item, payload)),
    ...countsOnRecord(item),
    deliveries: item.blankedDeliveries.length,
    cancelledDeliveries: item.cancelled.length,
    discardedItems: Number(item.isGivenUp && (item.record !== undefined || isErasedNow)),
  };
}

/** A request that goes whole is counted with the last of its items. */
function countsInPayload({ mark, request }: DecidedItem, payload: Rewritten): ErasureCounts {
  const hadText = payload.content !== undefined && request.itemCount > 0;
  const isLast = payload.layout.kind === "erased" && payload.erased.at(-1) === mark.itemIndex;
  return {
    [payload.wasInBucket ? "itemsInBucket" : "itemsInDatabase"]: Number(hadText),
    [request.layout.replyTo ? "replies" : "wholeRequests"]: Number(isLast),
  };
}

/** An item that ran again once it was blank has nothing new on record. */
function countsOnRecord({ blanksItem, record }: DecidedItem): ErasureCounts {
  if (!blanksItem || !record || record.code === "erased") return {};
  return { traces: 1, edits: record.hasEdit, errors: record.hasError };
}

/** It leaves out what comes to zero. */
function sumOf(all: readonly ErasureCounts[]): ErasureCounts {
  const sums = ERASURE_COUNTS.map((name) => [
    name,
    all.reduce((sum, counts) => sum + (counts[name] ?? 0), 0),
  ]);
  return Object.fromEntries(sums.filter(([, sum]) => sum !== 0));
}
