import type { Context } from "../engine/context.ts";
import { dispatch } from "../platform/dispatch.ts";
import { nextCall } from "./backlog.ts";
import { findEndpoint } from "./call.ts";
import { recoverBacklog } from "./record-calls.ts";

/**
 * Gets a destination going again if it has a call due and room for it. One message does that
 * for any backlog, and a needless one does nothing, so this is safe at any time.
 */
export async function wakeDestination(
  context: Context,
  name: string,
): Promise<{ crashed: number; woken: number }> {
  const destination = context.config.destinations.get(name);
  if (!destination) return { crashed: 0, woken: 0 };
  const { crashed, ...backlog } = await recoverBacklog(context, name, destination);
  const next = nextCall(backlog, destination, context.now());
  if (!next || next.waitMs > 0 || !(await findEndpoint(context, name)).ok) {
    return { crashed, woken: 0 };
  }
  const unsent = await dispatch(context, [next.pointer]);
  return { crashed, woken: 1 - unsent.length };
}

/** Recovers from crashed consumers and lost messages, with one message a destination at most. */
export async function sweepDeliveries(context: Context): Promise<Record<string, number>> {
  const counts = { crashed: 0, woken: 0 };
  for (const name of context.config.destinations.keys()) {
    const { crashed, woken } = await wakeDestination(context, name);
    counts.crashed += crashed;
    counts.woken += woken;
  }
  return counts;
}
