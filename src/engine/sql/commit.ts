import { type Pointer, pointerTo } from "../../formats/pointer.ts";
import type { Database, Statement } from "../../platform/database.ts";
import type { Decision } from "../rules/plan.ts";
import { insertLedgerEntries } from "./ledger.ts";
import { insertDeliveries } from "./owed-calls.ts";
import { pointersToQueued, type RequeuedRequest } from "./requeue.ts";
import { saveTombstonesAndWriters } from "./tombstones.ts";
import { wakeWaitersOf } from "./waiters.ts";
import { writeRows } from "./write-rows.ts";

interface Commit {
  /** These run first, so that a lost race is never mistaken for a broken constraint. */
  guards: readonly Statement[];
  decisions: readonly Decision[];
  /** The record that these items are done. */
  progress: readonly Statement[];
  now: number;
}

/**
 * Ledger, rows, outbox and progress in one transaction: the step that makes once the same as many
 * times. Returns pointers to the work that it made, for the caller to dispatch.
 */
export async function commit(
  db: Database,
  { guards, decisions, progress, now }: Commit,
): Promise<Pointer[]> {
  const calls = decisions.flatMap(
    ({ calls, entry: { source, requestId, requestSeq, itemIndex } }) =>
      calls.map((call) => ({ ...call, origin: { source, requestId, requestSeq, itemIndex } })),
  );
  const awaited = decisions.flatMap(({ writes }) => writes.filter(({ wakes }) => wakes));
  const outbox = calls.length > 0 ? [insertDeliveries(calls, now)] : [];
  const rowIds = awaited.map(({ rowId }) => rowId);
  // Waking comes last: it may requeue a request that this very transaction saves as waiting.
  const wake = rowIds.length > 0 ? wakeWaitersOf(rowIds, now) : [];

  const results = await db.batchReturning(
    [
      ...guards,
      ...insertLedgerEntries(decisions, now),
      ...writeRows(decisions),
      ...saveTombstonesAndWriters(decisions),
      ...progress,
    ],
    [...outbox, ...wake],
  );
  const deliveries = results.slice(0, outbox.length).flat() as Pick<Pointer, "id" | "generation">[];
  const woken = results.slice(outbox.length).flat() as RequeuedRequest[];
  return [
    ...deliveries.map((delivery) => pointerTo("delivery", delivery)),
    ...pointersToQueued(woken),
  ];
}
