import { messageOf } from "../core/errors.ts";
import type { Context } from "../pipeline/context.ts";
import { sweepDeliveries } from "../pipeline/sweep-deliveries.ts";
import { sweepRequests } from "../pipeline/sweep-requests.ts";
import { sweepWaiters } from "../pipeline/sweep-waiters.ts";

/** One bounded pass, safe to overlap with itself. It returns counts for the log. */
type Duty = (context: Context) => Promise<Record<string, number>>;

const DUTIES: Record<string, Duty> = { sweepRequests, sweepWaiters, sweepDeliveries };

/** Runs every duty. One that fails stops no other, and has its next chance in a minute. */
export async function tick(context: Context): Promise<void> {
  for (const [duty, run] of Object.entries(DUTIES)) {
    try {
      const counts = await run(context);
      if (Object.values(counts).some(Boolean)) context.log({ event: "cron", duty, ...counts });
    } catch (error) {
      context.log({ event: "cron_failed", duty, reason: messageOf(error) });
    }
  }
}
