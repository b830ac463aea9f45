import { z } from "zod";
import type { Context } from "../../engine/context.ts";
import { decide } from "../../engine/decide.ts";
import { evaluateItems, itemsBetween, type WantedItem } from "../../engine/items.ts";
import type { Decision } from "../../engine/rules/decision.ts";
import { addUp } from "../../formats/totals.ts";
import { decideRebuild, evaluateAgain } from "../../replay/decide-rebuild.ts";
import { type ResolvedScope, selectExtent, selectRetriedItems } from "../../replay/scope.ts";
import { effectOf, MAX_REPLAY_EXAMPLES } from "../../replay/state.ts";
import { nextRequests, openRequests } from "../../replay/turn.ts";
import {
  effectFields,
  everyOutcome,
  extentSchema,
  prunedIdsSchema,
  showErrors,
} from "./show-replays.ts";

/** Requests that are counted. D1 runs one query at a time, so every 202 waits behind this one. */
const MAX_COUNTED_REQUESTS = 100_000;

/** They are decided on one read of the tables. */
const MAX_TRIED_ITEMS = 1000;

const sampleSchema = z.object({
  items: z.int(),
  ...effectFields,
  tables: z.array(z.string()).describe("Those that would be written."),
  calls: z.int().describe("Deliveries that would be owed. A rebuild makes none."),
});

export const replayPreviewSchema = extentSchema
  .extend({
    isLowerBound: z.boolean().describe("Counting stopped at its limit. The replay covers all."),
    prunedRequestIds: prunedIdsSchema,
    sample: sampleSchema
      .nullable()
      .describe("In a dry run, what the oldest items would do under today's code and tables."),
  })
  .meta({ id: "ReplayPreview" });

export type ReplayPreview = z.infer<typeof replayPreviewSchema>;

type Opened = Awaited<ReturnType<typeof openRequests>>;

/** The previews of several databases as one. */
export function joinPreviews(all: readonly ReplayPreview[]): ReplayPreview {
  const samples = all.flatMap(({ sample }) => sample ?? []);
  const firstFew = <Entry>(lists: Entry[][]): Entry[] => lists.flat().slice(0, MAX_REPLAY_EXAMPLES);
  const sample = {
    ...addUp(samples.map(({ items, calls }) => ({ items, calls }))),
    outcomes: everyOutcome(addUp(samples.map(({ outcomes }) => outcomes))),
    errors: firstFew(samples.map(({ errors }) => errors)),
    tables: [...new Set(samples.flatMap(({ tables }) => tables))].sort(),
  };
  return {
    ...addUp(all.map(({ requests, items, pruned }) => ({ requests, items, pruned }))),
    isLowerBound: all.some(({ isLowerBound }) => isLowerBound),
    prunedRequestIds: firstFew(all.map(({ prunedRequestIds }) => prunedRequestIds)),
    sample: samples.length > 0 ? sample : null,
  };
}

/**
 * What a replay would touch in one database, and the newest request among that. It writes nothing, so it cannot
 * foresee a broken constraint.
 */
export async function previewReplay(
  context: Context,
  scope: ResolvedScope,
  takesSample: (items: number) => boolean,
): Promise<{ preview: ReplayPreview; lastSeq: number }> {
  const extent = await context.db.first(selectExtent(scope, MAX_COUNTED_REQUESTS));
  if (!extent) throw new Error("A count returned no row.");
  const { seen, firstReceivedAt, lastSeq, prunedRequestIds, ...counts } = extent;
  const isLowerBound = seen === MAX_COUNTED_REQUESTS;
  const preview = {
    ...counts,
    isLowerBound,
    prunedRequestIds: JSON.parse(prunedRequestIds),
    sample: takesSample(counts.items)
      ? await tryFirstItems(context, scope, firstReceivedAt ?? 0)
      : null,
  };
  return { preview, lastSeq: isLowerBound ? scope.lastSeq : lastSeq };
}

async function tryFirstItems(
  context: Context,
  scope: ResolvedScope,
  receivedAt: number,
): Promise<z.infer<typeof sampleSchema>> {
  const start = { receivedAt, seq: 0, itemIndex: 0 };
  const { scoped } = await nextRequests(context, scope, start);
  const seqs = scoped.map(({ seq }) => seq);
  const opened = await openRequests(context, seqs);
  const decisions = await (scope.mode === "retry"
    ? tryRetry(context, scope, opened)
    : tryRebuild(context, opened));
  const { outcomes, errors, items } = effectOf(scope.mode, decisions);
  const tables = decisions.flatMap(({ writes }) => writes.map(({ action }) => action.table.name));
  return {
    items,
    errors: showErrors(errors),
    outcomes: everyOutcome(outcomes),
    tables: [...new Set(tables)].sort(),
    calls: decisions.flatMap(({ calls }) => calls).length,
  };
}

async function tryRebuild(context: Context, opened: Opened): Promise<Decision[]> {
  const places = [...opened.values()].flatMap(({ origin }) =>
    firstItems(origin.seq, 0, origin.cursor),
  );
  const first = places.slice(0, MAX_TRIED_ITEMS);
  const entries = await evaluateAgain(context, opened, first, { mayWait: true });
  return (await decideRebuild(context, entries)).decisions;
}

async function tryRetry(
  context: Context,
  scope: ResolvedScope,
  opened: Opened,
): Promise<Decision[]> {
  const seqs = [...opened.keys()];
  const retried = await context.db.all(selectRetriedItems(scope, seqs, MAX_TRIED_ITEMS));
  const wanted = [...opened.values()]
    .filter(({ source }) => source)
    .flatMap(({ origin: { seq, cursor, itemCount } }) => [
      ...retried.flatMap(({ requestSeq, itemIndex, edit, outcome }) =>
        requestSeq === seq ? { requestSeq, itemIndex, edit, previous: outcome } : [],
      ),
      ...firstItems(seq, cursor, itemCount),
    ]);
  const entries = await evaluateItems(opened, wanted.slice(0, MAX_TRIED_ITEMS), context.now());
  const decisions: Decision[] = [];
  for (const ofSource of Map.groupBy(entries, ({ source }) => source).values()) {
    decisions.push(...(await decide(context, ofSource)).decisions);
  }
  return decisions;
}

function firstItems(requestSeq: number, start: number, end: number): WantedItem[] {
  return itemsBetween(requestSeq, start, Math.min(end, start + MAX_TRIED_ITEMS));
}
