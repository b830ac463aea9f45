import { MINUTE_MS, SECOND_MS } from "../base/time.ts";
import type { Context } from "../engine/context.ts";
import type { ToBlank } from "../inbox/to-blank.ts";
import { type Budget, firstThatFit, heldBytesOf } from "../platform/budget.ts";
import { classify } from "../platform/failures.ts";
import { blankItems } from "./blank-items.ts";
import { claimToBlank, releaseToBlank, selectUnblanked, takeOverMarks } from "./marks.ts";
import { type DecidedItem, decideItems } from "./read-copies.ts";
import type { Phase } from "./step.ts";

/** Items that one pass takes. */
const PASS_ITEMS = 500;

/** How long they are left to that pass. If it dies, they come again after this. */
const LEASE_MS = MINUTE_MS;

/** The items that an erasure counts, and takes over, as it says what it waits for. */
const MAX_COUNTED = 10_000;

interface Pass {
  /** The items that it looked at. */
  count: number;
  /** Those whose payload is damaged, with what to tell the operator. */
  failed: Map<ToBlank, string>;
}

/** What has waited long is looked at less often, since each look is a billed write. */
export function nextLookMs(since: number, now: number): number {
  return Math.ceil(Math.min(Math.max((now - since) / 4, SECOND_MS), 5 * MINUTE_MS));
}

/** Blanks what the search has marked, and waits for the items and calls that are still under way. */
export const blankingPhase: Phase = async (context, erasure, budget) => {
  const pass = await blankDueItems(context, budget);
  for (const [{ subject }, reason] of pass.failed) {
    if (erasure.subjects.includes(subject)) throw new Error(reason);
  }
  if (pass.count > 0) return {};
  const { count = 0, pausedSources } =
    (await context.db.first(selectUnblanked(erasure, MAX_COUNTED))) ?? {};
  if (count === 0) return { isLast: true };
  const pauses = pausedSources
    ? ` Resume these sources, so that theirs can run: ${pausedSources}.`
    : "";
  const items = count === 1 ? "1 item is" : `${count.toLocaleString("en-US")} items are`;
  return {
    statements: [takeOverMarks(erasure, MAX_COUNTED, context.now())],
    waitsFor: `${items} yet to be blanked, as work on them is under way.${pauses}`,
  };
};

/** One pass over the marked items that are due. An outage ends it, and a damaged payload does not. */
export async function blankDueItems(context: Context, budget: Budget): Promise<Pass> {
  const leaseEndsAt = context.now() + LEASE_MS;
  const marks = await context.db.all(claimToBlank(context.now(), leaseEndsAt, PASS_ITEMS));
  const failed: Pass["failed"] = new Map();
  if (marks.length === 0) return { count: 0, failed };
  const items = await decideItems(context, marks);
  const left = new Set(items.map(({ mark }) => mark));
  const ready = [...Map.groupBy(items.filter(hasWork), ({ request }) => request)];
  let outage: unknown;

  while (ready.length > 0 && !outage && !budget.isSpent()) {
    const group = ready.splice(0, firstThatFit(ready, ([request]) => heldBytesOf(request)).length);
    const own = group.flatMap(([, ofRequest]) => ofRequest);
    budget.spend(group.reduce((sum, [{ itemCount }]) => sum + itemCount, 0));
    try {
      const damaged = await blankItems(context, own);
      for (const { mark, request, isDone } of own) {
        const reason = damaged.get(request);
        if (reason) failed.set(mark, reason);
        else if (isDone) left.delete(mark);
      }
      for (const reason of damaged.values()) context.log({ event: "blanking_failed", reason });
    } catch (error) {
      if (classify(error) !== "lost_race") outage = error;
    }
  }

  const now = context.now();
  const untried = new Set(ready.flatMap(([, own]) => own.map(({ mark }) => mark)));
  const done = marks.filter((mark) => !left.has(mark));
  const later = [...left].map((mark) => ({
    ...mark,
    dueAt: untried.has(mark) ? now : now + nextLookMs(mark.createdAt, now),
  }));
  await context.db.batch(releaseToBlank(done, later, leaseEndsAt));
  if (outage) throw outage;
  return { count: marks.length, failed };
}

/** One that is done has work too: the old objects of an earlier try may be left. */
function hasWork({ blanksItem, discards, blankedDeliveries, isDone }: DecidedItem): boolean {
  return blanksItem || discards || isDone || blankedDeliveries.length > 0;
}
