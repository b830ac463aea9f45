import type { Context } from "../../engine/context.ts";
import { TIMED_OUT, within } from "../../platform/deadline.ts";
import { DATABASE_PATIENCE_MS } from "../../platform/outage.ts";
import { findRequest, type StoredRequest } from "../requests.ts";
import { NEW_REQUEST } from "../state.ts";
import { findSpooled } from "./spool.ts";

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
  const spooled = await findSpooled(bucket, id);
  // It may have been drained between the two reads.
  if (!spooled) return findRequest(db, id);
  return {
    ...NEW_REQUEST,
    ...spooled,
    layout: { kind: "one" },
    headers: {},
    lateSeq: null,
    isSpooled: true,
  };
}
