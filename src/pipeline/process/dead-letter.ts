import { ACK, type Pointer, pointerTo, type Verdict } from "../../core/pointer.ts";
import { died, isSpent, needsConsumer } from "../../core/request-state.ts";
import { parseRequest, selectRequests } from "../../store/requests.ts";
import type { Context } from "../context.ts";
import { dispatch } from "../dispatch.ts";
import { noticeCrashes, pointsTo, waitMs } from "./process.ts";
import { transition } from "./transition.ts";

/**
 * Consumes the ingest queue's DLQ. A message also lands there by sharing batches with a crash, or
 * long after its request was replayed, so only what D1 says can make a request dead.
 */
export async function deadLetterRequests(
  context: Context,
  pointers: readonly Pointer[],
): Promise<Verdict[]> {
  const rows = await context.db.all(selectRequests(pointers.map(({ id }) => id)));
  const open = await noticeCrashes(context, rows.map(parseRequest).filter(needsConsumer));
  const now = context.now();
  const { spent = [], alive = [] } = Object.groupBy(open, (request) =>
    isSpent(request) && pointers.some((pointer) => pointsTo(pointer, request)) ? "spent" : "alive",
  );
  for (const [delayMs, requests] of Map.groupBy(alive, (request) => waitMs(request, now))) {
    const again = requests.map((request) => pointerTo("request", request));
    await dispatch(context, again, delayMs);
  }
  const saved = await transition(
    context,
    spent.map((request) => died(request, now)),
  );
  return pointers.map(() => (saved ? ACK : { kind: "retry", delayMs: 0 }));
}
