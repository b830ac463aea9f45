import type { Context } from "../engine/context.ts";
import { Budget } from "../platform/budget.ts";
import {
  deletePayloads,
  deleteReceipts,
  pruneDeliveries,
  selectExpiredPayloads,
  selectExpiredReceipts,
} from "./expired.ts";

/** Requests, items or deliveries in one transaction, which every sender has to wait for. */
const PASS_ROWS = 5000;

/** Payload bytes freed in one transaction. SQLite walks each page that it frees. */
const PASS_BYTES = 32 * 1024 * 1024;

interface Pass {
  pruned: number;
  /** It stopped at a limit, so more may have expired. */
  isFull: boolean;
}

/** Applies retention. Each pass is one transaction, so it may overlap another or stop at any point. */
export async function prune(context: Context): Promise<Record<string, number>> {
  const { payloadMs, historyMs } = context.config.retention;
  return {
    payloads: await inPasses(context, payloadMs, payloadPass),
    receipts: await inPasses(context, historyMs, receiptPass),
    deliveries: await inPasses(context, historyMs, deliveryPass),
  };
}

async function inPasses(
  context: Context,
  keptMs: number,
  pass: (context: Context, cutoff: number) => Promise<Pass>,
): Promise<number> {
  const cutoff = context.now() - keptMs;
  if (cutoff < 0) return 0;
  const { pauseMs } = context.config.processing;
  let total = 0;
  const budget = new Budget(context, "retention");
  while (!budget.isSpent()) {
    const { pruned, isFull } = await pass(context, cutoff);
    budget.spend(1);
    total += pruned;
    if (!isFull) break;
    if (pauseMs > 0) await context.sleep(pauseMs);
  }
  return total;
}

async function payloadPass({ db }: Context, cutoff: number): Promise<Pass> {
  const expired = await db.all(selectExpiredPayloads(cutoff, PASS_ROWS, PASS_BYTES));
  if (expired.length === 0) return { pruned: 0, isFull: false };
  const seqs = expired.map(({ seq }) => seq);
  const [, pruned] = await db.batch(deletePayloads(seqs, cutoff));
  const bytes = expired.reduce((total, { sizeBytes }) => total + sizeBytes, 0);
  return { pruned: pruned.length, isFull: expired.length === PASS_ROWS || bytes >= PASS_BYTES };
}

async function receiptPass({ db }: Context, cutoff: number): Promise<Pass> {
  const slices = await db.all(selectExpiredReceipts(cutoff, PASS_ROWS));
  if (slices.length === 0) return { pruned: 0, isFull: false };
  const [, , pruned] = await db.batch(deleteReceipts(slices, cutoff));
  const rows = slices.reduce((total, slice) => total + slice.rows, 0);
  return { pruned: pruned.length, isFull: rows === PASS_ROWS };
}

async function deliveryPass({ db }: Context, cutoff: number): Promise<Pass> {
  const pruned = await db.all(pruneDeliveries(cutoff, PASS_ROWS));
  return { pruned: pruned.length, isFull: pruned.length === PASS_ROWS };
}
