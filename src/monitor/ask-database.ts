import { messageOf } from "../base/errors.ts";
import { SECOND_MS } from "../base/time.ts";
import type { Context } from "../engine/context.ts";
import { TIMED_OUT, within } from "../platform/deadline.ts";

/** Prometheus gives up on a scrape after ten seconds. */
export const READ_PATIENCE_MS = 8 * SECOND_MS;

/**
 * With a bucket, intake outlives D1, so monitoring must too: a read that fails or hangs gives
 * undefined. Without one there is nothing else to show, and the read is left as it is.
 */
export async function askDatabase<Value extends object>(
  context: Context,
  read: Promise<Value>,
  patienceMs = READ_PATIENCE_MS,
): Promise<Value | undefined> {
  if (!context.bucket) return read;
  try {
    const answer = await within(context, patienceMs, read);
    if (answer !== TIMED_OUT) return answer;
    context.log({ event: "database_unreachable", reason: "D1 did not answer in time." });
  } catch (error) {
    context.log({ event: "database_unreachable", reason: messageOf(error) });
  }
  return undefined;
}
