import { messageOf } from "../base/errors.ts";
import { HOUR_MS, SECOND_MS } from "../base/time.ts";
import type { Pointer } from "../formats/pointer.ts";
import type { Invocation } from "./invocation.ts";

/** The cap of `sendBatch`. */
const MAX_MESSAGES_PER_SEND = 100;

/** The longest delay that Queues is sure to take. A message that comes early is put back. */
const MAX_DELAY_MS = 12 * HOUR_MS;

export function delaySeconds(delayMs: number): number {
  return Math.ceil(Math.min(Math.max(delayMs, 0), MAX_DELAY_MS) / SECOND_MS);
}

/**
 * Sends pointers to their queues and returns those that did not go. It never throws: the work is
 * already in D1 with a due time, so the sweep makes up for a failed send.
 */
export async function dispatch(
  context: Invocation,
  pointers: readonly Pointer[],
  delayMs = 0,
): Promise<Pointer[]> {
  const unsent: Pointer[] = [];
  const inOwnDatabase = context.db.number > 0 && { database: context.db.number };
  // A tick must not wait behind a backlog of requests.
  const byQueue = Map.groupBy(pointers, ({ kind }) =>
    kind === "delivery" || kind === "tick" ? context.deliveryQueue : context.ingestQueue,
  );
  for (const [queue, queued] of byQueue) {
    for (let start = 0; start < queued.length; start += MAX_MESSAGES_PER_SEND) {
      const bodies = queued.slice(start, start + MAX_MESSAGES_PER_SEND);
      try {
        const messages = bodies.map((pointer) => ({ body: { ...inOwnDatabase, ...pointer } }));
        await queue.sendBatch(messages, { delaySeconds: delaySeconds(delayMs) });
      } catch (error) {
        context.log({ event: "dispatch_failed", count: bodies.length, reason: messageOf(error) });
        unsent.push(...bodies);
      }
    }
  }
  return unsent;
}
