import { messageOf } from "../base/errors.ts";
import type { Context } from "../engine/context.ts";
import { sweepErasures } from "../erasure/consume.ts";
import { drainSpool } from "../inbox/spool/drain.ts";
import { sweepRequests } from "../inbox/sweep/sweep-requests.ts";
import { sweepWaiters } from "../inbox/sweep/sweep-waiters.ts";
import { recordSweep, watch } from "../monitor/watch.ts";
import { sweepDeliveries } from "../outbox/wake.ts";
import { sweepReplays } from "../replay/consume.ts";
import { pruneOrphans } from "../retention/orphans.ts";
import { prune } from "../retention/prune.ts";

/** One bounded pass, safe to overlap with itself. It returns counts for the log. */
type Duty = (context: Context) => Promise<Record<string, number>>;

const DUTIES: Record<string, Duty> = {
  sweepRequests,
  sweepWaiters,
  sweepDeliveries,
  sweepReplays,
  sweepErasures,
};

/** Runs every duty. One that fails stops no other, and has its next chance in a minute. */
export async function tick(context: Context): Promise<void> {
  // Apart from the sweep, which has not stopped if only the bucket fails.
  await perform(context, { drainSpool });
  // The watch goes first, or it would take the old requests that this tick reopens for lag. If it
  // fails it can send no alert of that, so it too is left for /health to tell.
  if (await perform(context, { watch, ...DUTIES })) await perform(context, { recordSweep });
  // Last, since pruning may use up the invocation's calls.
  await perform(context, { pruneOrphans, prune });
}

/** Whether they all succeeded. */
async function perform(context: Context, duties: Record<string, Duty>): Promise<boolean> {
  let succeeded = true;
  for (const [duty, run] of Object.entries(duties)) {
    try {
      const counts = await run(context);
      if (Object.values(counts).some(Boolean)) context.log({ event: "cron", duty, ...counts });
    } catch (error) {
      succeeded = false;
      context.log({ event: "cron_failed", duty, reason: messageOf(error) });
    }
  }
  return succeeded;
}
