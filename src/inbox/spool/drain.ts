import { messageOf } from "../../base/errors.ts";
import { SECOND_MS } from "../../base/time.ts";
import type { Context } from "../../engine/context.ts";
import { ACK, type Pointer, pointerTo, type Verdict } from "../../formats/pointer.ts";
import type { Bucket } from "../../platform/bucket.ts";
import { Budget, firstThatFit } from "../../platform/budget.ts";
import { dispatch } from "../../platform/dispatch.ts";
import { insertRequests } from "../receive/insert-requests.ts";
import { settleRepeats } from "./repeats.ts";
import { listSpool, readSpooled, type SpoolEntry } from "./spool.ts";

/** Requests in one transaction. */
const STEP_REQUESTS = 50;

/** A drain that fails is tried again after this pause, until the cron's next tick has taken over. */
const RETRY_MS = 5 * SECOND_MS;
const MAX_RETRIES = 12;

/** The message's generation counts the drains that have failed in a row. */
export function requestDrain(
  context: Context,
  { delayMs = 0, failures = 0 } = {},
): Promise<unknown> {
  return dispatch(context, [pointerTo("spool", { id: "", generation: failures })], delayMs);
}

/** All the messages of a batch make one drain, and at most one new message. None is retried. */
export async function consumeDrains(
  context: Context,
  pointers: readonly Pointer[],
): Promise<Verdict[]> {
  const failures = Math.min(...pointers.map(({ generation }) => generation));
  const counts = await drainSpool(context, failures).catch((error) => ({
    reason: messageOf(error),
  }));
  if (Object.values(counts).some(Boolean)) context.log({ event: "drain", ...counts });
  return pointers.map(() => ACK);
}

/** Moves the oldest spooled requests to D1, and asks for another drain if any may be left. */
export async function drainSpool(context: Context, failures = 0): Promise<Record<string, number>> {
  const { bucket } = context;
  if (!bucket) return {};
  try {
    const { hasMore, ...counts } = await drainSome(context, bucket);
    if (hasMore) await requestDrain(context);
    return counts;
  } catch (error) {
    if (failures < MAX_RETRIES)
      await requestDrain(context, { delayMs: RETRY_MS, failures: failures + 1 });
    throw error;
  }
}

async function drainSome(
  context: Context,
  bucket: Bucket,
): Promise<{ drained: number; unreadable: number; hasMore: boolean }> {
  const budget = new Budget(context, "spool");
  const { entries, hasMore } = await listSpool(bucket, budget.stepsLeft);
  const room = context.bytesInFlight.reserve(context);
  let [drained, unreadable] = [0, 0];
  try {
    while (entries.length > 0 && !budget.isSpent()) {
      // One goes first, so that a D1 which is still down costs one get and gets one small write.
      const next = entries.slice(0, drained > 0 ? STEP_REQUESTS : 1);
      const step = entries.splice(0, firstThatFit(next, ({ sizeBytes }) => sizeBytes).length);
      if (!(await room.resize(step.reduce((sum, { sizeBytes }) => sum + sizeBytes, 0)))) {
        throw new Error("The Worker holds too many bodies at the moment.");
      }
      const skipped = await drainStep(context, bucket, step);
      drained += step.length - skipped;
      unreadable += skipped;
      budget.spend(step.length);
    }
  } finally {
    room.release();
  }
  // Unreadable objects alone are no reason to come again.
  return {
    drained,
    unreadable,
    hasMore: (hasMore || entries.length > 0) && (drained > 0 || unreadable === 0),
  };
}

/**
 * Returns how many it could not read. An object is deleted only after D1 has its request, and a
 * known id is not inserted again. So a step may stop anywhere, overlap another, or follow the write
 * that was abandoned.
 */
async function drainStep(
  context: Context,
  bucket: Bucket,
  step: readonly SpoolEntry[],
): Promise<number> {
  const read = await Promise.all(step.map((entry) => readSpooled(bucket, entry)));
  const requests = read.filter((request) => typeof request === "object");
  if (requests.length > 0) {
    const holders = await insertRequests(context, requests, { wereSpooled: true });
    const fresh = await settleRepeats(context, requests, holders);
    await dispatch(
      context,
      fresh.map(({ id }) => pointerTo("request", { id, generation: 0 })),
    );
    await bucket.delete(step.filter((_, at) => typeof read[at] === "object").map(({ key }) => key));
  }
  return read.filter((request) => request === "unreadable").length;
}
