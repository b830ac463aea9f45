import type { Context } from "../engine/context.ts";
import { deleteObjects } from "../payload/write-objects.ts";
import { Budget } from "../platform/budget.ts";
import { OLDEST, type Position, saveCursor, selectCursors } from "./cursors.ts";
import {
  type Candidate,
  type DeliveryRange,
  deleteDeliveries,
  deletePayloads,
  deleteReceipts,
  selectExpiredPayloads,
  selectOldDeliveries,
  selectOldDeliveryRanges,
  selectOldReceipts,
  selectReceiptSlices,
} from "./expired.ts";

/** Payloads or items in one transaction, which every sender has to wait for. */
const PASS_ROWS = 5000;

/** Payload bytes freed in one transaction. SQLite walks each page that it frees. */
const PASS_BYTES = 32 * 1024 * 1024;

/** Receipts or deliveries that a pass looks at. A scan that has had to keep as many stops. */
const PAGE_ROWS = 2000;

/** A walk over old rows, of which some must stay. Its cursor lets the next tick get past those. */
interface Scan {
  name: string;
  read(from: Position): Promise<Candidate[]>;
  /** `unfinished` is the first that it did not get through. */
  remove(seqs: number[]): Promise<{ pruned: number; unfinished?: number }>;
}

/** Applies retention. Each pass is one transaction, so it may overlap another or stop at any point. */
export async function prune(context: Context): Promise<Record<string, number>> {
  const { payloadMs, historyMs } = context.config.retention;
  const payloads = await prunePayloads(context, context.now() - payloadMs);
  const cutoff = context.now() - historyMs;
  if (cutoff < 0) return { payloads, receipts: 0, deliveries: 0 };

  const [cursors, ranges] = await context.db.batch([
    selectCursors(),
    selectOldDeliveryRanges(cutoff),
  ]);
  const run = async (scans: readonly Scan[]): Promise<number> => {
    const budget = new Budget(context, "retention");
    let total = 0;
    for (const scan of scans) {
      const start = cursors.find((cursor) => cursor.scan === scan.name) ?? OLDEST;
      total += await runScan(context, scan, start, budget);
    }
    return total;
  };
  return {
    payloads,
    receipts: await run([receiptScan(context, cutoff)]),
    deliveries: await run(ranges.map((range) => deliveryScan(context, range, cutoff))),
  };
}

async function prunePayloads(context: Context, cutoff: number): Promise<number> {
  if (cutoff < 0) return 0;
  const budget = new Budget(context, "retention");
  let total = 0;
  while (!budget.isSpent()) {
    const expired = await context.db.all(selectExpiredPayloads(cutoff, PASS_ROWS, PASS_BYTES));
    if (expired.length === 0) break;
    const seqs = expired.map(({ seq }) => seq);
    const [parts, pruned] = await context.db.batch(deletePayloads(seqs, cutoff));
    await deleteObjects(
      context,
      parts.flatMap(({ objects }) => JSON.parse(objects ?? "[]")),
    );
    budget.spend(1);
    total += pruned.length;
    const bytes = expired.reduce((sum, { sizeBytes }) => sum + sizeBytes, 0);
    if (expired.length < PASS_ROWS && bytes < PASS_BYTES) break;
    await letOthersWrite(context);
  }
  return total;
}

async function runScan(
  context: Context,
  scan: Scan,
  start: Position,
  budget: Budget,
): Promise<number> {
  let position = start;
  let total = 0;
  let kept = 0;
  while (kept < PAGE_ROWS && !budget.isSpent()) {
    const page = await scan.read(position);
    const expired = page.filter(({ isKept }) => !isKept).map(({ seq }) => seq);
    const { pruned, unfinished } = expired.length > 0 ? await scan.remove(expired) : { pruned: 0 };
    budget.spend(1);
    total += pruned;
    kept += page.length - expired.length;
    position = page.find(({ seq }) => seq === unfinished) ?? positionAfter(page);
    if (position === OLDEST) break;
    if (expired.length > 0) await letOthersWrite(context);
  }
  if (position.at !== start.at || position.seq !== start.seq) {
    await context.db.all(saveCursor(scan.name, position));
  }
  return total;
}

/** After its last page a scan starts over, since what it kept may have expired meanwhile. */
function positionAfter(page: readonly Position[]): Position {
  const last = page[PAGE_ROWS - 1];
  return last ? { at: last.at, seq: last.seq + 1 } : OLDEST;
}

async function letOthersWrite(context: Context): Promise<void> {
  const { pauseMs } = context.config.processing;
  if (pauseMs > 0) await context.sleep(pauseMs);
}

function receiptScan({ db }: Context, cutoff: number): Scan {
  return {
    name: "receipts",
    read: (from) => db.all(selectOldReceipts(from, cutoff, PAGE_ROWS)),
    async remove(seqs) {
      const slices = await db.all(selectReceiptSlices(seqs, PASS_ROWS));
      const [, , , pruned] = await db.batch(deleteReceipts(slices, cutoff));
      const isFull = slices.reduce((total, { rows }) => total + rows, 0) === PASS_ROWS;
      const gone = new Set(pruned.map(({ seq }) => seq));
      const unfinished = isFull ? seqs.find((seq) => !gone.has(seq)) : undefined;
      return { pruned: pruned.length, unfinished };
    },
  };
}

function deliveryScan({ db }: Context, range: DeliveryRange, cutoff: number): Scan {
  return {
    name: `${range.status} ${range.destination}`,
    read: (from) => db.all(selectOldDeliveries(range, from, cutoff, PAGE_ROWS)),
    remove: async (seqs) => ({ pruned: (await db.all(deleteDeliveries(seqs, cutoff))).length }),
  };
}
