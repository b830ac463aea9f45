import { ok, type Result, refuse, shorten } from "../../base/errors.ts";
import { SECOND_MS } from "../../base/time.ts";
import type { Context } from "../../engine/context.ts";
import { pointerTo } from "../../formats/pointer.ts";
import type { NewRequest } from "../../payload/new-requests.ts";
import { dispatch } from "../../platform/dispatch.ts";
import { reasonOf } from "../../platform/failures.ts";
import { retry } from "../../platform/retry.ts";
import { insertRequests, type KeyHolder } from "./insert-requests.ts";

/** The pauses between four tries. A restart of D1 is over by then. */
const PAUSES_MS = [250, 750, 1750];

/** No try starts later than this. Slack, the least patient sender, waits three seconds. */
const LAST_TRY_MS = 3 * SECOND_MS;

export type Stored = Result<Map<string, KeyHolder | undefined>>;

export const NOT_TAKEN = refuse(
  "unavailable",
  "The database did not take the request. Send it again.",
);

interface StoreOptions {
  /** No further try starts after this long. */
  patienceMs?: number;
  /** For requests that are in the spool: each takes the place of its time, however little it is late. */
  ordersByClock?: boolean;
  onPause?(ms: number): void;
}

/**
 * Commits requests and sends their pointers. It never throws. A write may commit and still throw,
 * but every try has the same ids, so the next one settles that without making a second request.
 */
export async function store(
  context: Context,
  entries: readonly NewRequest[],
  { patienceMs = LAST_TRY_MS, ordersByClock = false, onPause }: StoreOptions = {},
): Promise<Stored> {
  const options = { pausesMs: PAUSES_MS, deadlineAt: context.now() + patienceMs, onPause };
  try {
    const holders = await retry(context, options, () =>
      insertRequests(context, entries, { ordersByClock }),
    );
    const fresh = entries.filter(({ id }) => (holders.get(id)?.id ?? id) === id);
    const pointers = fresh.map(({ id }) => pointerTo("request", { id, generation: 0 }));
    context.defer(dispatch(context, pointers));
    return ok(holders);
  } catch (error) {
    context.log({
      event: "receive_failed",
      requests: entries.length,
      reason: shorten(reasonOf(error)),
    });
    return NOT_TAKEN;
  }
}
