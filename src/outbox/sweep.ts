import type { Context } from "../engine/context.ts";
import { wakeDestination } from "./wake.ts";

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
