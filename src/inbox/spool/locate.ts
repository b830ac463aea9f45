import { SECOND_MS } from "../../base/time.ts";
import type { Context } from "../../engine/context.ts";
import { TIMED_OUT, within } from "../../platform/deadline.ts";
import { DATABASE_PATIENCE_MS } from "../../platform/outage.ts";
import { findRequest, type StoredRequest } from "../requests.ts";
import { NEW_REQUEST } from "../state.ts";
import { findSpooled } from "./spool.ts";

/** How long D1 has once the bucket cannot answer for it. */
const LAST_READ_MS = 5 * SECOND_MS;

/** One that is spooled has no `seq` yet, and so nothing in D1's other tables. */
export type LocatedRequest = StoredRequest & { isSpooled?: true };

/** Finds a request in D1 or in the spool. A spooled one is found while D1 is away. */
export async function locateRequest(
  context: Context,
  id: string,
): Promise<LocatedRequest | undefined> {
  const { db, bucket, outage } = context;
  if (!bucket) return findRequest(db, id);
  if (!outage.isKnown(context.now())) {
    const reading = findRequest(db, id).catch(() => undefined);
    const stored = await within(context, DATABASE_PATIENCE_MS, reading);
    if (stored && stored !== TIMED_OUT) return stored;
  }
  const [lookup] = await Promise.allSettled([findSpooled(bucket, id)]);
  const spooled = lookup.status === "fulfilled" && lookup.value;
  if (!spooled) {
    // It may have been drained between the two reads.
    const stored = await within(context, LAST_READ_MS, findRequest(db, id));
    if (stored === TIMED_OUT) throw new Error("D1 did not answer in time.");
    // Only both together can tell that there is no such request.
    if (!stored && lookup.status === "rejected") throw lookup.reason;
    return stored;
  }
  return {
    ...NEW_REQUEST,
    ...spooled,
    layout: { kind: "one" },
    headers: {},
    lateSeq: null,
    isSpooled: true,
  };
}
