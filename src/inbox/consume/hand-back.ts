import { SECOND_MS } from "../../base/time.ts";
import type { Context } from "../../engine/context.ts";
import { MAX_LOST_RACES } from "../../engine/work-through.ts";
import { pointerTo } from "../../formats/pointer.ts";
import { dispatch } from "../../platform/dispatch.ts";
import { isOutage } from "../../platform/failures.ts";
import { retry } from "../../platform/retry.ts";
import { type StoredRequest, selectRequests } from "../requests.ts";
import { isSameTurn } from "../state.ts";
import { transition } from "./transition.ts";

/** The pauses between tries while D1 is away. */
const PAUSES_MS = [2, 8, 32].map((seconds) => seconds * SECOND_MS);

type Change = (ours: StoredRequest[], now: number) => StoredRequest[];

/**
 * Ends the turn of the requests that are still in it. It waits out a short outage, since a lease
 * that runs out counts as a crash, after which each request runs alone.
 */
export function handBack(
  context: Context,
  claimed: readonly StoredRequest[],
  change: Change,
): Promise<StoredRequest[]> {
  // Other requests of the queue batch were claimed with these, and their leases end then too.
  const deadlineAt = claimed[0]?.notBefore ?? 0;
  const options = { pausesMs: PAUSES_MS, deadlineAt, mayPass: isOutage };
  return retry(context, options, () => endTurn(context, claimed, change));
}

/** It starts from what D1 holds, since a commit that threw may have landed. */
async function endTurn(
  context: Context,
  claimed: readonly StoredRequest[],
  change: Change,
): Promise<StoredRequest[]> {
  for (let races = 0; races < MAX_LOST_RACES; races++) {
    const rows = await context.db.all(selectRequests(claimed.map(({ id }) => id)));
    const { ours = [], others = [] } = Object.groupBy(rows, (request) =>
      claimed.some((claim) => claim.id === request.id && isSameTurn(claim, request))
        ? "ours"
        : "others",
    );
    const saved = await transition(context, change(ours, context.now()));
    if (!saved) continue;
    const requeued = saved.filter(({ status }) => status === "queued");
    await dispatch(
      context,
      requeued.map((request) => pointerTo("request", request)),
    );
    return [...saved, ...others];
  }
  return [];
}
