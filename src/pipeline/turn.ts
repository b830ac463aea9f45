import { messageOf } from "../core/errors.ts";
import { rejected } from "../core/evaluate.ts";
import { rejection } from "../core/outcomes.ts";
import { pointerTo } from "../core/pointer.ts";
import { failed, isSameTurn, started, yielded } from "../core/request-state.ts";
import type { Source } from "../core/source.ts";
import { classify } from "../store/database.ts";
import { type DueItem, selectDueItems } from "../store/items.ts";
import { joinPayloads, selectPayloads } from "../store/payloads.ts";
import {
  parseRequest,
  type StoredRequest,
  saveRequests,
  selectRequests,
} from "../store/requests.ts";
import { type Job, type Slice, takeChunk } from "./chunk.ts";
import { commitChunk } from "./commit-chunk.ts";
import type { Context } from "./context.ts";
import { openItems } from "./decide.ts";
import { dispatch } from "./dispatch.ts";
import { transition } from "./transition.ts";

/** Woken or retried items read for one turn. A request with more takes further turns. */
const MAX_DUE_ITEMS = 5000;

/** Races lost in a row before a turn gives way. Each one means that another consumer committed. */
const MAX_LOST_RACES = 8;

/** What one invocation may still do. */
export interface Budget {
  isSpent(): boolean;
  spend(items: number): void;
}

/**
 * Gives requests of one source a turn: claims them, commits chunks until they are done or the
 * budget is spent, and hands back what is left. Returns the last known state of each one claimed.
 */
export async function takeTurn(
  context: Context,
  requests: readonly StoredRequest[],
  budget: Budget,
): Promise<StoredRequest[]> {
  const starts = requests.map((request) => started(request, context.now()));
  const seqs = starts.map(({ seq }) => seq);
  // The payloads come with the claim, so one that kills the isolate has used up its attempt.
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
    const payloads = joinPayloads(parts.splice(0));
    const jobs = claimed.map((request): Job => {
      const text = payloads.get(request.seq);
      if (text === undefined) throw new Error("The payload has been pruned.");
      return { request, items: openItems(text, request), ...dueOf(request, due) };
    });
    const isDone = await work(context, jobs, budget);
    return isDone ? jobs.map(({ request }) => request) : await handBack(context, claimed, yielded);
  } catch (error) {
    return handBack(context, claimed, (request, now) => failed(request, messageOf(error), now));
  }
}

/** Returns whether every job left the turn. Throws on a failure that may pass. */
async function work(context: Context, all: readonly Job[], budget: Budget): Promise<boolean> {
  const name = all[0]?.request.source ?? "";
  const source = sourceNamed(context, name);
  const { chunkItems, pauseMs } = context.config.processing;
  let jobs = all;
  let maxItems = chunkItems;
  let lostRaces = 0;
  let culprit: unknown;

  while (jobs.length > 0) {
    if (budget.isSpent() || lostRaces === MAX_LOST_RACES) return false;
    const slices = takeChunk(source, jobs, { maxItems, now: context.now() });
    const size = slices.reduce((sum, { entries }) => sum + entries.length, 0);
    const blamed = culprit;
    culprit = undefined;
    if (blamed) blame(slices, blamed);
    try {
      await commitChunk(context, name, slices);
    } catch (error) {
      const failure = classify(error);
      if (failure === "lost_race") {
        lostRaces += 1;
        jobs = await refresh(context, jobs);
        continue;
      }
      if (failure === "transient" || blamed || size === 0) throw error;
      // D1 does not say which row broke the batch. Halving finds it, and commits the rest in order.
      maxItems = Math.ceil(size / 2);
      if (size === 1) culprit = error;
      continue;
    }
    budget.spend(size);
    lostRaces = 0;
    if (!blamed) maxItems = Math.min(maxItems * 2, chunkItems);
    jobs = jobs.filter(({ request }) => request.status === "processing");
    if (pauseMs > 0) await context.sleep(pauseMs);
  }
  return true;
}

function sourceNamed({ config }: Context, name: string): Source {
  const source = config.sources.get(name);
  if (source) return source;
  throw new Error(`The source "${name}" is no longer configured.`);
}

/** Rejects the one item of a chunk that D1 refused. */
function blame(slices: readonly Slice[], error: unknown): void {
  const code = classify(error) === "too_large" ? "too_large" : "constraint";
  const reason = rejection(code, messageOf(error).replace(/: SQLITE_\w+.*$/, ""));
  for (const entry of slices.flatMap(({ entries }) => entries)) {
    entry.evaluation = rejected(entry.evaluation.event, reason);
  }
}

/** Reads the jobs' progress again, and drops those that another consumer has taken over. */
async function refresh(context: Context, jobs: readonly Job[]): Promise<Job[]> {
  const [rows, due] = await context.db.batch([
    selectRequests(jobs.map(({ request }) => request.id)),
    selectDueItems(
      jobs.map(({ request }) => request.seq),
      MAX_DUE_ITEMS,
    ),
  ]);
  const current = rows.map(parseRequest);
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
    const { ours = [], others = [] } = Object.groupBy(rows.map(parseRequest), (request) =>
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
