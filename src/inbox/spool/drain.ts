import { messageOf } from "../../base/errors.ts";
import { SECOND_MS } from "../../base/time.ts";
import type { Context } from "../../engine/context.ts";
import { ACK, type Pointer, pointerTo, type Verdict } from "../../formats/pointer.ts";
import type { Bucket } from "../../platform/bucket.ts";
import { Budget, firstThatFit } from "../../platform/budget.ts";
import { dispatch } from "../../platform/dispatch.ts";
import { classify } from "../../platform/failures.ts";
import { insertRequests } from "../receive/insert-requests.ts";
import { takeDrainLease } from "./lease.ts";
import { settleRepeats } from "./repeats.ts";
import { listSpool, readSpooled, type SpoolEntry } from "./spool.ts";

/** Requests in one transaction. */
const STEP_REQUESTS = 50;

/** A drain gets past this many objects that the bucket fails to give. With more, it is away. */
const MAX_FAILED_READS = 10;

/** A drain that fails or finds another at work is tried again after this pause, until the cron's next tick has taken over. */
const RETRY_MS = 5 * SECOND_MS;
const MAX_RETRIES = 12;

/** The message's generation counts the drains in a row that failed or found another at work. */
export function requestDrain(
  context: Context,
  { delayMs = 0, retries = 0 } = {},
): Promise<unknown> {
  return dispatch(context, [pointerTo("spool", { id: "", generation: retries })], delayMs);
}

/** All the messages of a batch make one drain, and at most one new message. None is retried. */
export async function consumeDrains(
  context: Context,
  pointers: readonly Pointer[],
): Promise<Verdict[]> {
  const retries = Math.min(...pointers.map(({ generation }) => generation));
  const counts = await drainSpool(context, retries).catch((error) => ({
    reason: messageOf(error),
  }));
  if (Object.values(counts).some(Boolean)) context.log({ event: "drain", ...counts });
  return pointers.map(() => ACK);
}

/** Moves the oldest spooled requests to D1, and asks for another drain if any may be left. */
export async function drainSpool(context: Context, retries = 0): Promise<Record<string, number>> {
  const { bucket } = context;
  if (!bucket) return {};
  const retryLater = async (): Promise<void> => {
    if (retries < MAX_RETRIES)
      await requestDrain(context, { delayMs: RETRY_MS, retries: retries + 1 });
  };
  try {
    const budget = new Budget(context, "spool");
    const { entries, hasMore } = await listSpool(bucket, budget.stepsLeft);
    if (entries.length === 0) return {};
    const release = await takeDrainLease(context);
    if (!release) {
      await retryLater();
      return {};
    }
    const { moved, failures } = await moveOldest(context, bucket, entries, budget).finally(release);
    const hasUntried = hasMore || moved + failures.length < entries.length;
    if (hasUntried && moved > 0) await requestDrain(context);
    else if (failures.length > 0) throw failures[0];
    return { moved };
  } catch (error) {
    await retryLater();
    // Of two drains that overlap, one may lose to the other.
    if (classify(error) === "lost_race") return {};
    throw error;
  }
}

interface Progress {
  /** The objects that have left the spool. */
  moved: number;
  /** An error for each object that the bucket failed to give. Those stay. */
  failures: unknown[];
}

async function moveOldest(
  context: Context,
  bucket: Bucket,
  entries: readonly SpoolEntry[],
  budget: Budget,
): Promise<Progress> {
  const left = [...entries];
  const progress: Progress = { moved: 0, failures: [] };
  const room = context.bytesInFlight.reserve(context);
  try {
    do {
      // One goes first, so that a D1 which still takes no request costs one get and one small write.
      const next = left.slice(0, progress.moved > 0 ? STEP_REQUESTS : 1);
      const step = left.splice(0, firstThatFit(next, ({ sizeBytes }) => sizeBytes).length);
      if (!(await room.resize(step.reduce((sum, { sizeBytes }) => sum + sizeBytes, 0)))) {
        throw new Error("The Worker holds too many bodies at the moment.");
      }
      const { moved, failures } = await moveStep(context, bucket, step);
      progress.moved += moved;
      progress.failures.push(...failures);
      budget.spend(step.length);
    } while (left.length > 0 && !budget.isSpent() && progress.failures.length <= MAX_FAILED_READS);
  } finally {
    room.release();
  }
  return progress;
}

/**
 * An object is deleted only after D1 has its request, and a known id is not inserted again. So a
 * step may stop anywhere, overlap another, or follow the write that was abandoned.
 */
async function moveStep(
  context: Context,
  bucket: Bucket,
  step: readonly SpoolEntry[],
): Promise<Progress> {
  const reads = await Promise.allSettled(step.map((entry) => readSpooled(bucket, entry)));
  const requests = reads.flatMap((read) => (read.status === "fulfilled" && read.value) || []);
  if (requests.length > 0) {
    const holders = await insertRequests(context, requests, { ordersByClock: true });
    const fresh = await settleRepeats(context, requests, holders);
    await dispatch(
      context,
      fresh.map(({ id }) => pointerTo("request", { id, generation: 0 })),
    );
  }
  const done = step.filter((_, at) => reads[at]?.status === "fulfilled");
  await bucket.delete(done.map(({ key }) => key));
  const failures = reads.flatMap((read) => (read.status === "rejected" ? [read.reason] : []));
  return { moved: done.length, failures };
}
