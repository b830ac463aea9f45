import { type Pointer, pointerTo } from "../../formats/pointer.ts";
import { type Database, type Statement, unlessEmpty } from "../../platform/database.ts";
import type { Decided } from "../decide.ts";
import type { KnownRules } from "../rules/constraints.ts";
import type { Decision } from "../rules/decision.ts";
import { insertLedgerEntries } from "./ledger.ts";
import { insertDeliveries } from "./owed-calls.ts";
import { pointersToQueued, type RequeuedRequest } from "./requeue.ts";
import { saveTombstonesAndWriters } from "./tombstones.ts";
import { wakeWaitersIn, wakeWaitersOf } from "./waiters.ts";
import { writeNewRows, writeRows } from "./write-rows.ts";

interface Commit extends Decided {
  known: KnownRules;
  /** The record that these items are done. */
  progress: readonly Statement[];
  now: number;
}

export interface Committed {
  /** Queue messages for its new deliveries and woken requests, for the caller to send. */
  pointers: Pointer[];
  /** As D1 reports it. */
  durationMs: number;
}

/** Ledger, rows, outbox and progress in one transaction, so that no retry applies an item twice. */
export async function commit(
  db: Database,
  { guards, decisions, newRows, known, progress, now }: Commit,
): Promise<Committed> {
  const calls = decisions
    .filter(({ calls }) => calls.length > 0)
    .flatMap(({ calls, entry }) => calls.map((call) => ({ ...call, origin: entry })));
  const writes = [
    ...guards,
    ...insertLedgerEntries(decisions, now),
    ...(newRows === "presumed" ? writeNewRows(decisions) : writeRows(decisions, known)),
    ...saveTombstonesAndWriters(decisions),
    ...progress,
  ];
  const outbox = unlessEmpty(calls, (rows) => insertDeliveries(rows, now));
  const rowIds = rowsToWake(decisions);
  // Waking comes last: it may requeue a request that this very transaction saves as waiting.
  const marks = decisions
    .filter(({ tombstones }) => tombstones.length > 0)
    .flatMap(({ tombstones }) => tombstones.filter(({ isMark }) => isMark));
  const wake = [
    ...(rowIds.length > 0 ? wakeWaitersOf(rowIds, now) : []),
    ...[...Map.groupBy(marks, ({ table }) => table)].flatMap(([table, own]) =>
      wakeWaitersIn(
        table,
        own.map(({ rowId }) => rowId),
        now,
      ),
    ),
  ];

  let durationMs = 0;
  const results = await db.batch([...writes, ...outbox, ...wake], (ms) => {
    durationMs = ms;
  });
  const deliveries = results.splice(writes.length, outbox.length).flat() as Pointer[];
  const woken = results.slice(writes.length).flat() as RequeuedRequest[];
  const pointers = [
    ...deliveries.map((delivery) => pointerTo("delivery", delivery)),
    ...pointersToQueued(woken),
  ];
  return { pointers, durationMs };
}

/** One transaction wakes only some of a row's waiters. Those then wake the next as they finish. */
function rowsToWake(decisions: readonly Decision[]): string[] {
  const rowIds = new Set<string>();
  for (const { entry, writes, waitsFor, runsNextTurn, rejection } of decisions) {
    for (const { rowId, otherIds, wakes } of writes) {
      if (wakes) rowIds.add(rowId);
      // The view does not say who waits under another key.
      for (const id of otherIds) rowIds.add(id);
    }
    if (waitsFor && runsNextTurn) rowIds.add(waitsFor);
    const isPastWait = waitsFor !== entry.waitedFor && rejection?.code !== "wait_expired";
    if (entry.waitedFor && isPastWait) rowIds.add(entry.waitedFor);
  }
  return [...rowIds];
}
