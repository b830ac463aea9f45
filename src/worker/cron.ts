import { messageOf } from "../base/errors.ts";
import { MINUTE_MS, SECOND_MS } from "../base/time.ts";
import type { Context } from "../engine/context.ts";
import { sweepErasures } from "../erasure/consume.ts";
import { ACK, type Pointer, pointerTo, type Verdict } from "../formats/pointer.ts";
import { drainSpool } from "../inbox/spool/drain.ts";
import { sweepRequests } from "../inbox/sweep/sweep-requests.ts";
import { sweepWaiters } from "../inbox/sweep/sweep-waiters.ts";
import { recordSweep, watch } from "../monitor/watch.ts";
import { sweepDeliveries } from "../outbox/wake.ts";
import { dispatch } from "../platform/dispatch.ts";
import { sweepReplays } from "../replay/consume.ts";
import { pruneOrphans } from "../retention/orphans.ts";
import { prune } from "../retention/prune.ts";
import { copyDirectory } from "../tenants/copy-directory.ts";
import { everyDatabase, inEach } from "../tenants/databases.ts";
import { copyRevocations } from "../tenants/keys.ts";

/** One bounded pass, safe to overlap with itself. It returns counts for the log. */
type Duty = (context: Context) => Promise<Record<string, number>>;

const DUTIES: Record<string, Duty> = {
  sweepRequests,
  sweepWaiters,
  sweepDeliveries,
  sweepReplays,
  sweepErasures,
};

/** No database's tick starts past this many calls, which leaves room for those under way. */
const MAX_CALLS_AT_START = 500;

/** No sender waits for the cron, so it gives a database longer than the consumers do. */
const PATIENCE_MS = 15 * SECOND_MS;

/** Runs a tick in each database. Another goes first each minute, in case the queue is down. */
export async function tick(context: Context): Promise<void> {
  const all = everyDatabase(context);
  const minute = minuteOf(context);
  const start = minute % all.length;
  const rotated = [...all.slice(start), ...all.slice(0, start)];
  await inEach(rotated, (own) => tickOrPassOn(own, minute), PATIENCE_MS);
}

/** A message's generation is the minute of its tick. A later tick has taken the place of an old one. */
export async function consumeTicks(
  context: Context,
  pointers: readonly Pointer[],
): Promise<Verdict[]> {
  const minute = Math.max(...pointers.map(({ generation }) => generation));
  if (minute >= minuteOf(context) - 1) await tickOrPassOn(context, minute);
  return pointers.map(() => ACK);
}

function minuteOf(context: Context): number {
  return Math.floor(context.now() / MINUTE_MS);
}

/** One invocation has too few calls for many databases, so it leaves the rest to further ones. */
async function tickOrPassOn(context: Context, minute: number): Promise<void> {
  if (context.callsMade() < MAX_CALLS_AT_START) await performAll(context);
  else await dispatch(context, [pointerTo("tick", { id: "", generation: minute })]);
}

/** Runs every duty. One that fails stops no other, and has its next chance in a minute. */
async function performAll(context: Context): Promise<void> {
  // Apart from the sweep, which has not stopped if only the bucket or another database fails.
  await perform(context, { drainSpool, copyRevocations, copyDirectory });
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
