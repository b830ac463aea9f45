import { OUTCOMES } from "../../formats/outcomes.ts";
import { isFinal } from "../../formats/request.ts";
import type { CallOptions, Client } from "../client/client.ts";
import type { Receipt } from "../client/routes.ts";
import { atFileLine } from "../files/csv-file.ts";
import { withProgress } from "../terminal/progress.ts";

/** As many as one receipt lists. `sluice dead` has the rest. */
const MAX_KEPT_ERRORS = 1000;

/**
 * Short, because the server holds a poll until the request is final, and a request that waits for a
 * row may not be final for a long time.
 */
const POLL_SECONDS = 1;

const COUNT_NAMES = ["received", ...OUTCOMES, "pending"] as const;

/**
 * The counts that are still true of a request that an earlier run sent. Its other outcomes are
 * reported as `alreadySent`, since the rows may have changed.
 */
const COUNTS_KEPT_FOR_REPEAT = ["received", "rejected", "waiting", "pending"];

/** All that is kept of a request once its body is sent. */
export interface Sent {
  /** Null if the server refused it, as no line of it is a JSON object. */
  requestId: string | null;
  /** The server knew its Idempotency-Key at once. */
  isReplayed: boolean;
  /** If it repeats a request from before this time, by the server's clock, an earlier run sent that. */
  repeatIfBefore: number;
  itemCount: number;
  firstLine: number;
  /** Each item's line, unless they simply follow each other. */
  lines?: Uint32Array;
}

export interface SummedReceipt {
  /** `alreadySent` counts the items that an earlier run settled. This run did nothing with them. */
  counts: Receipt["counts"] & { alreadySent: number };
  errors: (Receipt["errors"][number] & { line: number; requestId: string | null })[];
  requests: {
    requestId: string;
    status: Receipt["status"];
    snapshot?: Receipt["snapshot"];
    isSpooled?: true;
    firstLine: number;
    lastLine: number;
    alreadySent: boolean;
  }[];
}

/** Waits for every item to have an outcome, but no more than `maxIdleMs` without progress. */
export async function sumReceipts(
  client: Client,
  reader: Pick<CallOptions, "token" | "headers">,
  all: readonly Sent[],
  maxIdleMs: number,
): Promise<SummedReceipt> {
  let movedAt = Date.now();
  const poll = async (requestId: string, isEnough: (r: Receipt) => boolean): Promise<Receipt> => {
    for (let earlier: Receipt | undefined; ; ) {
      const keepsWaiting = Date.now() - movedAt < maxIdleMs;
      const receipt = await client.call(
        "GET /v1/requests/{requestId}",
        { requestId },
        {
          ...reader,
          headers: { ...reader.headers, ...(keepsWaiting && { prefer: `wait=${POLL_SECONDS}` }) },
          persist: true,
        },
      );
      if (!keepsWaiting) return receipt;
      const hasMoved = earlier && String(progressOf(earlier)) !== String(progressOf(receipt));
      if (hasMoved || isEnough(receipt)) movedAt = Date.now();
      if (isEnough(receipt)) return receipt;
      earlier = receipt;
    }
  };

  const counts = Object.fromEntries(COUNT_NAMES.map((name) => [name, 0])) as Receipt["counts"];
  const sum: SummedReceipt = { counts: { ...counts, alreadySent: 0 }, errors: [], requests: [] };
  await withProgress("Processing requests", all.length, async (progress) => {
    // An item may wait for a row from later in the file, so such requests are read again last.
    const waiting: [Sent, string][] = [];
    for (const sent of all) {
      const receipt = sent.requestId ? await poll(sent.requestId, hasRun) : undefined;
      if (!receipt) addRefusal(sum, sent);
      else if (receipt.status === "waiting") waiting.push([sent, receipt.requestId]);
      else addReceipt(sum, sent, receipt);
      progress.update(sum.requests.length);
    }
    for (const [sent, requestId] of waiting) {
      addReceipt(sum, sent, await poll(requestId, ({ status }) => isFinal(status)));
      progress.update(sum.requests.length);
    }
  });
  sum.requests.sort((a, b) => a.firstLine - b.firstLine);
  return sum;
}

function hasRun({ status }: Receipt): boolean {
  return isFinal(status) || status === "waiting";
}

function progressOf({ isSpooled, counts, snapshot }: Receipt): unknown[] {
  return [isSpooled, counts.pending, counts.waiting, snapshot?.rows, snapshot?.deleted];
}

function addReceipt(sum: SummedReceipt, sent: Sent, receipt: Receipt): void {
  const { requestId, status, snapshot, isSpooled } = receipt;
  // A repeat that came while D1 was away got an id of its own, which leads to the first one's receipt.
  const isRepeat = sent.isReplayed || requestId !== sent.requestId;
  const alreadySent = isRepeat && Date.parse(receipt.receivedAt) < sent.repeatIfBefore;
  for (const name of COUNT_NAMES) {
    const isPast = alreadySent && !COUNTS_KEPT_FOR_REPEAT.includes(name);
    sum.counts[isPast ? "alreadySent" : name] += receipt.counts[name];
  }
  addErrors(sum, { ...sent, requestId }, receipt.errors);
  const lines = { firstLine: sent.firstLine, lastLine: lineOf(sent, sent.itemCount - 1) };
  sum.requests.push({ requestId, status, snapshot, isSpooled, ...lines, alreadySent });
}

function addRefusal(sum: SummedReceipt, sent: Sent): void {
  sum.counts.received += sent.itemCount;
  sum.counts.rejected += sent.itemCount;
  const message = "The line is not a JSON object. It was not stored.";
  const error = { code: "invalid_json", pointer: null, message } as const;
  const errors = Array.from({ length: sent.itemCount }, (_, index) => ({ index, ...error }));
  addErrors(sum, sent, errors);
}

function addErrors(sum: SummedReceipt, sent: Sent, errors: Receipt["errors"]): void {
  const { requestId } = sent;
  const placed = errors.map((error) => {
    const line = lineOf(sent, error.index);
    return { line, requestId, ...atFileLine(error, line) };
  });
  sum.errors = [...sum.errors, ...placed].sort((a, b) => a.line - b.line).slice(0, MAX_KEPT_ERRORS);
}

function lineOf({ lines, firstLine, itemCount }: Sent, index: number): number {
  // The server finds more items than were sent if it unpacks an envelope that was sent whole.
  return lines?.[index] ?? firstLine + Math.min(index, itemCount - 1);
}
