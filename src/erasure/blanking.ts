import { messageOf } from "../base/errors.ts";
import { MINUTE_MS, SECOND_MS } from "../base/time.ts";
import type { Context } from "../engine/context.ts";
import type { ToBlank } from "../inbox/to-blank.ts";
import { type Budget, firstThatFit, heldBytesOf } from "../platform/budget.ts";
import { classify } from "../platform/database.ts";
import { blankItems } from "./blank-items.ts";
import { claimToBlank, releaseToBlank, selectUnblanked } from "./blank-sql.ts";
import { type DecidedItem, decideItems } from "./read-copies.ts";
import type { Phase } from "./step.ts";

/** Items that one pass takes. */
const PASS_ITEMS = 500;

/** How long they are left to that pass. If it dies, or fails, they come again after this. */
const LEASE_MS = MINUTE_MS;

/** The items that an erasure counts as it says what it waits for. */
const MAX_COUNTED = 10_000;

/** What has waited long is looked at less often, since each look is a billed write. */
export function nextLookMs(since: number, now: number): number {
  return Math.ceil(Math.min(Math.max((now - since) / 4, SECOND_MS), 5 * MINUTE_MS));
}

/** Blanks what the search has marked, and waits for the items and calls that are still under way. */
export const blankingPhase: Phase = async (context, { subjects }, budget) => {
  if ((await blankDueItems(context, budget)) > 0) return {};
  const { count = 0, pausedSources } =
    (await context.db.first(selectUnblanked(subjects, MAX_COUNTED))) ?? {};
  if (count === 0) return { isLast: true };
  const pauses = pausedSources
    ? ` Resume these sources, so that theirs can run: ${pausedSources}.`
    : "";
  const items = count === 1 ? "1 item is" : `${count.toLocaleString("en-US")} items are`;
  return { waitsFor: `${items} yet to be blanked, as work on them is under way.${pauses}` };
};

/** One pass over the marked items that are due. Returns how many it looked at. */
export async function blankDueItems(context: Context, budget: Budget): Promise<number> {
  const leaseEndsAt = context.now() + LEASE_MS;
  const marks = await context.db.all(claimToBlank(context.now(), leaseEndsAt, PASS_ITEMS));
  if (marks.length === 0) return 0;
  const items = await decideItems(context, marks);
  const left = new Set(items.map(({ mark }) => mark));
  const ready = [...Map.groupBy(items.filter(hasWork), ({ request }) => request)];
  let failure: unknown;

  while (ready.length > 0 && !budget.isSpent()) {
    const group = ready.splice(0, firstThatFit(ready, ([request]) => heldBytesOf(request)).length);
    const own = group.flatMap(([, ofRequest]) => ofRequest);
    budget.spend(group.reduce((sum, [{ itemCount }]) => sum + itemCount, 0));
    try {
      await blankItems(context, own);
      for (const { mark, isDone } of own) if (isDone) left.delete(mark);
    } catch (error) {
      if (classify(error) !== "lost_race") failure ??= error;
    }
  }

  const now = context.now();
  const unseen = new Set(ready.flatMap(([, own]) => own.map(({ mark }) => mark)));
  const dueAtOf = (mark: ToBlank): number =>
    unseen.has(mark) ? now : now + nextLookMs(mark.createdAt, now);
  const later = [...left].map((mark) => ({ ...mark, dueAt: dueAtOf(mark) }));
  await context.db.batch(
    releaseToBlank(
      marks.filter((mark) => !left.has(mark)),
      later,
      leaseEndsAt,
    ),
  );
  // One payload that cannot be rewritten holds up no other, and is still reported.
  if (failure) throw new Error(`An item could not be blanked. ${messageOf(failure)}`);
  return marks.length;
}

/** One that is done has work too: the old objects of an earlier try may be left. */
function hasWork({ blanksItem, discards, blankedDeliveries, isDone }: DecidedItem): boolean {
  return blanksItem || discards || isDone || blankedDeliveries.length > 0;
}
