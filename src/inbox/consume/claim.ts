import { type SQL, sql } from "drizzle-orm";
import { messageOf } from "../../base/errors.ts";
import type { Context } from "../../engine/context.ts";
import type { Pointer } from "../../formats/pointer.ts";
import { type PayloadPart, selectPayloads } from "../../payload/store.ts";
import { MAX_HELD_BYTES, MAX_ITEMS_PER_INVOCATION } from "../../platform/budget.ts";
import { each } from "../../platform/database.ts";
import { isOverloaded } from "../../platform/failures.ts";
import { IS_PAUSED, selectPaused } from "../../platform/pauses.ts";
import { type DueItem, selectDueItems } from "../items.ts";
import { type StoredRequest, saveOverNew, saveRequests, selectRequests } from "../requests.ts";
import { failedTogether, NEW_REQUEST, started } from "../state.ts";
import { transition } from "./transition.ts";

/** Woken or retried items read for one turn. A request with more takes further turns. */
export const MAX_DUE_ITEMS = 5000;

/**
 * Requests whose lease a consumer has taken. Their payloads are read in the call that claims them.
 * So one that exhausts the isolate's memory has used up an attempt, and cannot crash consumers for ever.
 */
export interface Claim {
  requests: StoredRequest[];
  payloads: PayloadPart[];
  due: DueItem[];
}

/** Claims those of these requests that no other consumer has changed since they were read. */
export async function claim(context: Context, requests: readonly StoredRequest[]): Promise<Claim> {
  const starts = requests.map((request) => started(request, context.now()));
  const seqs = starts.map(({ seq }) => seq);
  const [won, payloads, due] = await context.db.batch([
    saveRequests(starts),
    selectPayloads(seqs),
    selectDueItems(seqs, MAX_DUE_ITEMS),
  ]);
  const wonSeqs = new Set(won.map(({ seq }) => seq));
  const claimed = starts.filter(({ seq }) => wonSeqs.has(seq));
  return {
    requests: claimed.map((request) => ({ ...request, revision: request.revision + 1 })),
    payloads,
    due,
  };
}

interface Opening {
  claimed: Claim;
  /** The other requests that the messages name, as they stand. */
  others: StoredRequest[];
  paused: { name: string }[];
}

/**
 * A consumer's first call. It reads the requests of a queue batch, and claims those that are new if
 * they fit into one invocation. A new request's state is known without a read, which saves a call.
 */
export async function readAndClaimNew(
  context: Context,
  pointers: readonly Pointer[],
): Promise<Opening> {
  const ids = pointers.map(({ id }) => id);
  const now = context.now();
  const seqs = seqsOfNew(ids);
  try {
    const [payloads, , requests, paused] = await context.db.batch([
      selectPayloads(seqs),
      saveOverNew(seqs, started(NEW_REQUEST, now)),
      selectRequests(ids),
      selectPaused("source"),
    ]);
    const read = new Set(payloads.map(({ seq }) => seq));
    const { claimed = [], others = [] } = Object.groupBy(requests, ({ seq }) =>
      read.has(seq) ? "claimed" : "others",
    );
    return {
      claimed: { requests: claimed, payloads, due: [] },
      others,
      paused,
    };
  } catch (error) {
    if (isOverloaded(error)) throw error;
    // It may have committed. Left alone, the claims would pass for a crash, and each run alone.
    const requests = await context.db.all(selectRequests(ids));
    const ours = requests.filter(
      ({ revision, attempts }) => revision === 1 && attempts[0]?.at === now,
    );
    await transition(context, failedTogether(ours, messageOf(error), now, context.random));
    throw error;
  }
}

/** Those of these requests that nothing has changed, unless they are too many for one invocation. */
function seqsOfNew(ids: readonly string[]): SQL {
  return sql`
    SELECT seq
    FROM (
      SELECT seq, sum(size_bytes) OVER () AS bytes, sum(item_count) OVER () AS items
      FROM sluice_requests INDEXED BY sluice_requests_id
      WHERE id IN (SELECT value FROM ${each(ids)})
        AND revision = 0
        AND NOT ${IS_PAUSED}
    )
    WHERE bytes <= ${MAX_HELD_BYTES} AND items <= ${MAX_ITEMS_PER_INVOCATION}`;
}
