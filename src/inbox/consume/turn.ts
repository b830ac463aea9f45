import { messageOf } from "../../base/errors.ts";
import type { Source } from "../../define/source.ts";
import type { Context } from "../../engine/context.ts";
import { decide, decideAsNew } from "../../engine/decide.ts";
import { openRequest } from "../../engine/items.ts";
import { Pace } from "../../engine/pace.ts";
import { type Chunk, type Work, workThrough } from "../../engine/work-through.ts";
import type { SnapshotState } from "../../formats/snapshot.ts";
import { openPayload, type PayloadPart } from "../../payload/store.ts";
import { BucketError } from "../../platform/bucket.ts";
import type { Budget } from "../../platform/budget.ts";
import { classify } from "../../platform/failures.ts";
import { type DueItem, selectDueItems } from "../items.ts";
import { type StoredRequest, selectRequests } from "../requests.ts";
import { isScanning } from "../snapshot/state.ts";
import { nextStep, refusedStep } from "../snapshot/step.ts";
import { attemptNumber, failedTogether, isSameTurn, postponedTogether, yielded } from "../state.ts";
import { type Job, takeChunk } from "./chunk.ts";
import { type Claim, MAX_DUE_ITEMS } from "./claim.ts";
import { commitChunk, commitSnapshotStep } from "./commit-chunk.ts";
import { handBack } from "./hand-back.ts";

/**
 * Gives claimed requests of one source a turn: commits chunks until they are done or the budget is
 * spent, and hands back what is left. Returns the last known state of each.
 */
export async function takeRequestTurn(
  context: Context,
  { requests, payloads, due }: Claim,
  budget: Budget,
): Promise<StoredRequest[]> {
  // Emptied, so that a large payload is not held both in parts and joined.
  const { jobs, unopened } = await openJobs(context, requests, payloads.splice(0), due);
  const ended: StoredRequest[] = [];
  for (const { error, own } of unopened) ended.push(...(await fail(context, own, error)));
  return jobs.length > 0 ? ended.concat(await work(context, jobs, budget)) : ended;
}

/** The requests that failed with one message. */
interface Failure {
  error: unknown;
  own: StoredRequest[];
}

/** A request that cannot be opened, as when the bucket is away, fails without the others. */
async function openJobs(
  context: Context,
  requests: readonly StoredRequest[],
  parts: readonly PayloadPart[],
  due: readonly DueItem[],
): Promise<{ jobs: Job[]; unopened: Failure[] }> {
  const unopened = new Map<string, Failure>();
  const opening = requests.map(async (request): Promise<Job[]> => {
    try {
      const payload = await openPayload(context, request, parts);
      if (!payload) throw new Error("The payload has been pruned.");
      const source = sourceNamed(context, request.source);
      const open = openRequest(request, source, payload, attemptNumber(request));
      const usesBucket = parts.some(({ seq, objects }) => seq === request.seq && objects);
      return [{ request, open, usesBucket, ...dueOf(request, due) }];
    } catch (error) {
      const reason = messageOf(error);
      unopened.set(reason, { error, own: [...(unopened.get(reason)?.own ?? []), request] });
      return [];
    }
  });
  return { jobs: (await Promise.all(opening)).flat(), unopened: [...unopened.values()] };
}

async function work(
  context: Context,
  jobs: readonly Job[],
  budget: Budget,
): Promise<StoredRequest[]> {
  const claimed = jobs.map(({ request }) => request);
  try {
    if (await workThrough(context, workOn(context, jobs), budget))
      return jobs.map(({ request }) => request);
  } catch (error) {
    // Those that do not need the bucket go on without the others.
    const spared = error instanceof BucketError ? jobs.filter((job) => !job.usesBucket) : [];
    return fail(context, claimed, error, new Set(spared.map(({ request }) => request.id)));
  }
  return handBack(context, claimed, (ours, now) => ours.map((request) => yielded(request, now)));
}

function fail(
  context: Context,
  claimed: readonly StoredRequest[],
  error: unknown,
  sparedIds: ReadonlySet<string> = new Set(),
): Promise<StoredRequest[]> {
  const end = error instanceof BucketError ? postponedTogether : failedTogether;
  return handBack(context, claimed, (ours, now) => {
    const { spared = [], failed = [] } = Object.groupBy(ours, ({ id }) =>
      sparedIds.has(id) ? "spared" : "failed",
    );
    return [
      ...spared.map((request) => yielded(request, now)),
      ...end(failed, messageOf(error), now, context.random),
    ];
  });
}

/** It is done once every job has left the turn. */
function workOn(context: Context, all: readonly Job[]): Work {
  const name = all[0]?.request.source ?? "";
  let jobs = all;
  const inTurn = (): readonly Job[] =>
    jobs.filter(({ request }) => request.status === "processing");
  return {
    pace: context.paces.get(name) ?? new Pace(),
    // A lone request is read first, so that even a resend of it takes no more than four calls.
    mayGuessFirst: all.length > 1,
    isDone: () => inTurn().length === 0,
    take(maxItems) {
      jobs = inTurn();
      const [first] = jobs;
      if (!first?.request.snapshot && !first?.open.source?.snapshot)
        return itemChunk(context, jobs, maxItems);
      // Snapshots go one at a time, since a row that one deletes may make room for the next one's.
      const { snapshot } = first.request;
      const isDeleting = snapshot && isScanning(snapshot) && first.due.length === 0;
      return isDeleting
        ? snapshotChunk(context, first, snapshot)
        : itemChunk(context, [first], maxItems);
    },
    async refresh() {
      jobs = await refresh(context, jobs);
    },
  };
}

async function itemChunk(context: Context, jobs: readonly Job[], maxItems: number): Promise<Chunk> {
  const slices = await takeChunk(context, jobs, maxItems);
  const entries = slices.flatMap((slice) => slice.entries);
  return {
    entries,
    decide: async (known, presumesNew) =>
      (presumesNew && decideAsNew(context, entries)) || decide(context, entries, known),
    commit: (decided, known) => commitChunk(context, slices, decided, known),
  };
}

/** A step of a snapshot's scan has no items, and shares the turn's budget and its handling of races. */
async function snapshotChunk(context: Context, job: Job, snapshot: SnapshotState): Promise<Chunk> {
  const step = await nextStep(context, job.request, snapshot, job.open.source?.snapshot);
  return {
    entries: [],
    decide: async () => ({ decisions: [], guards: [] }),
    commit: () =>
      commitSnapshotStep(context, job, step).catch((error) => {
        if (classify(error) !== "constraint") throw error;
        return commitSnapshotStep(context, job, refusedStep(snapshot, step, error));
      }),
  };
}

function sourceNamed({ config }: Context, name: string): Source {
  const source = config.sources.get(name);
  if (source) return source;
  throw new Error(`The source "${name}" is no longer configured.`);
}

/** Reads the jobs' progress again, and drops those that another consumer has taken over. */
async function refresh(context: Context, jobs: readonly Job[]): Promise<Job[]> {
  const [current, due] = await context.db.batch([
    selectRequests(jobs.map(({ request }) => request.id)),
    selectDueItems(
      jobs.map(({ request }) => request.seq),
      MAX_DUE_ITEMS,
    ),
  ]);
  return jobs.filter((job) => {
    const request = current.find(({ id }) => id === job.request.id);
    if (!request) return false;
    const isOurs = isSameTurn(job.request, request);
    Object.assign(job, { request }, dueOf(request, due));
    return isOurs;
  });
}

function dueOf({ seq }: StoredRequest, due: readonly DueItem[]): Pick<Job, "due" | "hasMoreDue"> {
  return {
    due: due.filter(({ requestSeq }) => requestSeq === seq),
    hasMoreDue: due.length === MAX_DUE_ITEMS && seq >= (due.at(-1)?.requestSeq ?? 0),
  };
}
