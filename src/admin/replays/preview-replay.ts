import { z } from "zod";
import type { Context } from "../../engine/context.ts";
import { decide } from "../../engine/decide.ts";
import { evaluate } from "../../engine/rules/evaluate.ts";
import type { Decision, Entry } from "../../engine/rules/plan.ts";
import type { Place } from "../../formats/stamp.ts";
import { MAX_CHUNK_CHARS } from "../../inbox/consume/chunk.ts";
import { decideRebuild, evaluateAgain } from "../../replay/decide-rebuild.ts";
import { firstWithin, type OpenRequest, openRequests } from "../../replay/open-requests.ts";
import { type Reach, selectExtent, selectRetriedItems } from "../../replay/scope.ts";
import { effectOf } from "../../replay/state.ts";
import { nextVisits } from "../../replay/turn.ts";
import { effectFields, everyOutcome, extentSchema, prunedIdsSchema } from "./show-replays.ts";

/** Requests that are counted. D1 runs one query at a time, so every 202 waits behind this one. */
const MAX_COUNTED_REQUESTS = 100_000;

/** They are decided on one read of the tables. */
const MAX_SAMPLE_ITEMS = 1000;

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

type Opened = ReadonlyMap<number, OpenRequest>;

/** What a replay would touch. It writes nothing, so it cannot foresee a broken constraint. */
export async function previewReplay(
  context: Context,
  reach: Reach,
  { dryRun }: { dryRun?: boolean },
): Promise<ReplayPreview> {
  const extent = await context.db.first(selectExtent(reach, MAX_COUNTED_REQUESTS));
  if (!extent) throw new Error("A count returned no row.");
  const { seen, firstReceivedAt, prunedRequestIds, ...counts } = extent;
  return {
    ...counts,
    isLowerBound: seen === MAX_COUNTED_REQUESTS,
    prunedRequestIds: JSON.parse(prunedRequestIds),
    sample: dryRun ? await sample(context, reach, firstReceivedAt ?? 0) : null,
  };
}

async function sample(
  context: Context,
  reach: Reach,
  receivedAt: number,
): Promise<z.infer<typeof sampleSchema>> {
  const start = { receivedAt, seq: 0, itemIndex: 0 };
  const { visits } = await nextVisits(context, reach, start);
  const seqs = visits.map(({ seq }) => seq);
  const opened = await openRequests(context, seqs);
  const decisions = await (reach.mode === "retry"
    ? sampleRetry(context, reach, opened)
    : sampleRebuild(context, opened));
  const { outcomes, ...effect } = effectOf(reach.mode, decisions);
  const tables = decisions.flatMap(({ writes }) => writes.map(({ action }) => action.table.name));
  return {
    ...effect,
    outcomes: everyOutcome(outcomes),
    tables: [...new Set(tables)].sort(),
    calls: decisions.flatMap(({ calls }) => calls).length,
  };
}

async function sampleRebuild(context: Context, opened: Opened): Promise<Decision[]> {
  const places = [...opened.values()].flatMap(({ request }) =>
    placesBetween(request.seq, 0, request.cursor),
  );
  const options = { opened, deadlineAt: Number.POSITIVE_INFINITY };
  const entries = await evaluateAgain(context, firstOf(places, opened), options);
  return (await decideRebuild(context, entries)).decisions;
}

async function sampleRetry(context: Context, reach: Reach, opened: Opened): Promise<Decision[]> {
  const seqs = [...opened.keys()];
  const retried = await context.db.all(selectRetriedItems(reach, seqs, MAX_SAMPLE_ITEMS));
  const places = [...opened.values()].flatMap(
    ({ request }): (Place & { edit?: string | null })[] => [
      ...retried.filter(({ requestSeq }) => requestSeq === request.seq),
      ...placesBetween(request.seq, request.cursor, request.itemCount),
    ],
  );
  const entries = firstOf(places, opened).flatMap(({ requestSeq, itemIndex, edit }): Entry[] => {
    const { request, items } = opened.get(requestSeq) ?? {};
    const source = context.config.sources.get(request?.source ?? "");
    if (!source || !request || !items) return [];
    const evaluation = evaluate(source, edit ?? items.textOf(itemIndex), itemIndex, items);
    const origin = { source: request.source, requestId: request.id, requestSeq, itemIndex };
    const deadlineAt = context.now() + source.waitMs;
    return [{ ...origin, attempt: 0, evaluation, previous: null, deadlineAt }];
  });
  const decisions: Decision[] = [];
  for (const ofSource of Map.groupBy(entries, ({ source }) => source).values()) {
    decisions.push(...(await decide(context, ofSource)).decisions);
  }
  return decisions;
}

function placesBetween(requestSeq: number, start: number, end: number): Place[] {
  const length = Math.min(end - start, MAX_SAMPLE_ITEMS);
  return Array.from({ length }, (_, at) => ({ requestSeq, itemIndex: start + at }));
}

function firstOf<Item extends Place>(places: readonly Item[], opened: Opened): Item[] {
  return firstWithin(
    places.slice(0, MAX_SAMPLE_ITEMS),
    MAX_CHUNK_CHARS,
    ({ requestSeq, itemIndex }) => opened.get(requestSeq)?.items.textOf(itemIndex).length ?? 0,
  );
}
