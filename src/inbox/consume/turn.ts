import { messageOf } from "../../base/errors.ts";
import type { Source } from "../../define/source.ts";
import type { Context } from "../../engine/context.ts";
import { openRequest } from "../../engine/items.ts";
import { MAX_LOST_RACES, type Work, workThrough } from "../../engine/work-through.ts";
import { pointerTo } from "../../formats/pointer.ts";
import { readersOf, selectPayloads } from "../../payload/store.ts";
import type { Budget } from "../../platform/budget.ts";
import { dispatch } from "../../platform/dispatch.ts";
import { type DueItem, selectDueItems } from "../items.ts";
import { type StoredRequest, saveRequests, selectRequests } from "../requests.ts";
import { attemptNumber, failed, isSameTurn, started, yielded } from "../state.ts";
import { type Job, takeChunk } from "./chunk.ts";
import { commitChunk } from "./commit-chunk.ts";
import { transition } from "./transition.ts";

/** Woken or retried items read for one turn. A request with more takes further turns. */
const MAX_DUE_ITEMS = 5000;

/**
 * Gives requests of one source a turn: claims them, commits chunks until they are done or the
 * budget is spent, and hands back what is left. Returns the last known state of each one claimed.
 */
export async function takeRequestTurn(
  context: Context,
  requests: readonly StoredRequest[],
  budget: Budget,
): Promise<StoredRequest[]> {
  const starts = requests.map((request) => started(request, context.now()));
  const seqs = starts.map(({ seq }) => seq);
  // The payloads are read with the claim. So a payload that exhausts the isolate's memory has used
  // up an attempt, and cannot crash consumers for ever.
  const [won, parts, due] = await context.db.batch([
    saveRequests(starts),
    selectPayloads(seqs),
    selectDueItems(seqs, MAX_DUE_ITEMS),
  ]);
  const wonSeqs = new Set(won.map(({ seq }) => seq));
  const claimed = starts
    .filter(({ seq }) => wonSeqs.has(seq))
    .map((request) => ({ ...request, revision: request.revision + 1 }));
  if (claimed.length === 0) return [];

  try {
    const payloads = readersOf(claimed, parts.splice(0));
    const jobs = claimed.map((request): Job => {
      const payload = payloads.get(request.seq);
      if (!payload) throw new Error("The payload has been pruned.");
      const source = sourceNamed(context, request.source);
      const open = openRequest(request, source, payload, attemptNumber(request));
      return { request, open, ...dueOf(request, due) };
    });
    const isDone = await workThrough(context, workOn(context, jobs), budget);
    return isDone ? jobs.map(({ request }) => request) : await handBack(context, claimed, yielded);
  } catch (error) {
    return handBack(context, claimed, (request, now) => failed(request, messageOf(error), now));
  }
}

/** It is done once every job has left the turn. */
function workOn(context: Context, all: readonly Job[]): Work {
  const name = all[0]?.request.source ?? "";
  let jobs = all;
  // New rows come in runs. A wrong guess is a lost race, and the turn then guesses no more.
  let presumesNew = false;
  let hasLostRace = false;
  return {
    isDone: () => jobs.length === 0,
    async take(maxItems) {
      const slices = await takeChunk(jobs, maxItems, context.now());
      return {
        entries: slices.flatMap(({ entries }) => entries),
        async commit() {
          const { wereNew } = await commitChunk(context, name, slices, { presumesNew });
          presumesNew = wereNew && !hasLostRace;
          jobs = jobs.filter(({ request }) => request.status === "processing");
        },
      };
    },
    async refresh() {
      presumesNew = false;
      hasLostRace = true;
      jobs = await refresh(context, jobs);
    },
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

/**
 * Ends the turn of the requests that are still in it. It starts from what D1 holds, since a commit
 * that threw may have landed. Should this fail too, the lease runs out and counts as a crash.
 */
async function handBack(
  context: Context,
  claimed: readonly StoredRequest[],
  change: (request: StoredRequest, now: number) => StoredRequest,
): Promise<StoredRequest[]> {
  for (let tries = 0; tries < MAX_LOST_RACES; tries++) {
    const rows = await context.db.all(selectRequests(claimed.map(({ id }) => id)));
    const { ours = [], others = [] } = Object.groupBy(rows, (request) =>
      claimed.some((claim) => claim.id === request.id && isSameTurn(claim, request))
        ? "ours"
        : "others",
    );
    const changed = ours.map((request) => change(request, context.now()));
    const saved = await transition(context, changed);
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
