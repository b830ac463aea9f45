import { messageOf } from "../../base/errors.ts";
import type { Context } from "../../engine/context.ts";
import { selectPresent } from "../../engine/sql/read-rows.ts";
import { pointersToQueued } from "../../engine/sql/requeue.ts";
import { claimWaiters, expireWaiters, wakeWaitersOf } from "../../engine/sql/waiters.ts";
import { describeRowId, parseRowId } from "../../formats/row-id.ts";
import { dispatch } from "../../platform/dispatch.ts";
import { selectOldestUnprocessed } from "../requests.ts";
import { listSpool } from "../spool/spool.ts";

/** Waiters that a pass looks up. Each look is a billed write, as it moves the waiter to the back. */
const MAX_PROBES = 200;

/** Waiters past their deadline that a pass wakes. */
const MAX_EXPIRIES = 2000;

/** Wakes the waiting items whose deadline has passed, or whose row another program has written. */
export async function sweepWaiters(context: Context): Promise<Record<string, number>> {
  const { db } = context;
  const now = context.now();
  // A request that came before a deadline may bring the row, so that wait must outlast it.
  // The spool goes first, so that a request which is drained meanwhile is seen in one of the two.
  const spooledAt = await oldestSpooledAt(context);
  const oldest = await db.first(selectOldestUnprocessed());
  const before = Math.min(spooledAt, oldest?.receivedAt ?? Number.POSITIVE_INFINITY, now + 1);
  const [overdue, , probed] = await db.batch([
    ...expireWaiters(before, MAX_EXPIRIES, now),
    claimWaiters(now, MAX_PROBES),
  ]);
  await dispatch(context, pointersToQueued(overdue));

  const rowIds = new Set(probed.flatMap(({ waitsFor }) => waitsFor ?? []));
  const byKey = Map.groupBy(rowIds, describeRowId);
  const found: string[] = [];
  for (const ids of byKey.values()) {
    const present = await db.all(selectPresent(ids.map(parseRowId))).catch((error) => {
      // With its table or column gone, a waiter is left to its deadline.
      if (!/no such (table|column)/.test(messageOf(error))) throw error;
      return [];
    });
    found.push(...present.flatMap(({ position }) => ids[position] ?? []));
  }
  if (found.length > 0) {
    const [woken] = await db.batch(wakeWaitersOf(found, now));
    await dispatch(context, pointersToQueued(woken));
  }
  return { probed: probed.length, found: found.length, overdue: overdue.length };
}

/** If the bucket does not answer, it may hold a request of any age. */
async function oldestSpooledAt({ bucket }: Context): Promise<number> {
  const spool = bucket && (await listSpool(bucket, 1).catch(() => ({ entries: [{ at: 0 }] })));
  return spool?.entries[0]?.at ?? Number.POSITIVE_INFINITY;
}
