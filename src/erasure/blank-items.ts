import type { Context } from "../engine/context.ts";
import { pointersToQueued } from "../engine/sql/requeue.ts";
import { discardItems } from "../inbox/repairs.ts";
import { guardRevisions, type StoredRequest } from "../inbox/requests.ts";
import { markToBlank } from "../inbox/to-blank.ts";
import { saveRepairs } from "../outbox/deliveries.ts";
import { discarded } from "../outbox/rules/state.ts";
import { wakeDestination } from "../outbox/wake.ts";
import { type Statement, unlessEmpty } from "../platform/database.ts";
import { dispatch } from "../platform/dispatch.ts";
import { classify } from "../platform/failures.ts";
import {
  blankDeliveries,
  blankRecords,
  endWaits,
  moveRequestsOn,
  savePayloads,
} from "./blank-sql.ts";
import { countBlanked } from "./count-blanked.ts";
import { type DecidedItem, replyNamesSubjects } from "./read-copies.ts";
import {
  type Damaged,
  deleteOldObjects,
  type Rewritten,
  rewritePayloads,
} from "./rewrite-payloads.ts";

/**
 * Blanks the copies of the items of a few requests, in one transaction, and returns the requests that
 * it had to leave out. It loses its race if a request or a delivery has changed since they were decided.
 */
export async function blankItems(
  context: Context,
  items: readonly DecidedItem[],
): Promise<Damaged> {
  const requests = [...new Set(items.map(({ request }) => request))];
  const { payloads, damaged } = await rewritePayloads(
    context,
    items.filter(({ blanksItem }) => blanksItem),
  );
  const sound = items.filter(({ request }) => !damaged.has(request));
  try {
    // The damaged ones are guarded too: another rewrite may be why their objects were gone.
    await commitBlanking(context, requests, sound, payloads);
  } catch (error) {
    // The objects that it put still have what the winner has erased.
    if (classify(error) === "lost_race") await deleteOldObjects(context, requests);
    throw error;
  }
  await deleteOldObjects(context, requests);
  return damaged;
}

async function commitBlanking(
  context: Context,
  requests: readonly StoredRequest[],
  items: readonly DecidedItem[],
  payloads: readonly Rewritten[],
): Promise<void> {
  const now = context.now();
  const records = items.flatMap(({ blanksItem, record }) => (blanksItem && record) || []);
  const woken = items.filter(({ endsWait }) => endsWait).map(({ mark }) => mark);
  const discards = items.filter(({ discards }) => discards).map(({ mark }) => mark);
  const cancelled = items.flatMap((item) => item.cancelled);
  const finished = items.flatMap((item) =>
    item.blankedDeliveries.filter((one) => !item.cancelled.includes(one)),
  );

  const [, queued] = await context.db.batchReturning(
    [
      guardRevisions(requests),
      ...(payloads.length > 0 ? savePayloads(payloads) : []),
      ...blankRecords(records),
      ...unlessEmpty(woken, endWaits),
      ...(discards.length > 0 ? discardItems(discards, now) : []),
      ...(cancelled.length > 0 ? saveRepairs(cancelled.map((one) => discarded(one, now))) : []),
      ...(finished.length + cancelled.length > 0 ? blankDeliveries(finished, cancelled, now) : []),
      ...markReplies(context, items),
      ...countBlanked(items, payloads),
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
}

/** A reply repeats its call. One whose source names its own subjects is found by those. */
function markReplies(context: Context, items: readonly DecidedItem[]): Statement[] {
  return [...Map.groupBy(items, ({ mark }) => mark.erasureSeq)].flatMap(([erasureSeq, own]) => {
    const places = own.flatMap(({ mark: { subject }, blankedDeliveries }) =>
      blankedDeliveries.flatMap((delivery) => {
        const { replySeq: requestSeq, replyItems } = delivery;
        if (requestSeq === null || replyNamesSubjects(context, delivery)) return [];
        const length = replyItems || 1;
        return Array.from({ length }, (_, itemIndex) => ({ requestSeq, itemIndex, subject }));
      }),
    );
    return markToBlank(places, erasureSeq, context.now());
  });
}
