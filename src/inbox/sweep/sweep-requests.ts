import type { Context } from "../../engine/context.ts";
import { type Pointer, pointerTo } from "../../formats/pointer.ts";
import { dispatch } from "../../platform/dispatch.ts";
import { selectPaused } from "../../platform/pauses.ts";
import { listSources } from "../requests.ts";
import { addBacklogs, newBacklog, pointerToBacklog, selectBacklogs } from "./backlogs.ts";
import { claimOverdueRequests, releaseRequests } from "./overdue-requests.ts";

/** Requests of one source that a pass sends again. The rest are first in line at the next. */
const MAX_RESENDS_PER_SOURCE = 2000;

/** Sends a new message for each request whose last one is overdue: never sent, lost or late. */
export async function sweepRequests(context: Context): Promise<Record<string, number>> {
  const { db } = context;
  const [paused, backlogs] = await db.batch([selectPaused("source"), selectBacklogs()]);
  const isRunning = (source: string): boolean => paused.every(({ name }) => name !== source);
  const sources = (await listSources(db)).filter(isRunning);
  const pass = { now: context.now(), isQueueIdle: await isQueueIdle(context) };
  const claim = async (limit: number): Promise<Pointer[][]> => {
    const claims = sources.map((name) => claimOverdueRequests(name, { ...pass, limit }));
    const claimed = await db.batch(claims);
    return claimed.map((requests) => requests.map((request) => pointerTo("request", request)));
  };

  const stalled = backlogs.filter(({ source, dueAt }) => isRunning(source) && dueAt <= pass.now);
  await dispatch(context, stalled.map(pointerToBacklog));

  // Each claim is a billed write, so one request of each source tries the queue for all the others.
  const first = (await claim(1)).flat();
  const refused = (await dispatch(context, first)).map(({ id }) => id);
  if (refused.length > 0) await db.all(releaseRequests(refused, pass.now));
  if (first.length === 0 || refused.length > 0) return { resent: 0, unsent: refused.length };

  // Those that are not sent keep their claim, so a queue that fails only under load is tried less
  // and less often.
  const limit = MAX_RESENDS_PER_SOURCE - 1;
  const bySource = await claim(limit);
  const rest = bySource.flat();
  const unsent = (await dispatch(context, rest)).length;

  // With the queue empty, the messages of the others are not late but lost, and need not wait.
  const withMore = sources.filter((_, position) => bySource[position]?.length === limit);
  if (pass.isQueueIdle && unsent === 0 && withMore.length > 0) {
    const added = await db.all(addBacklogs(withMore.map((name) => newBacklog(name, pass.now))));
    await dispatch(context, added.map(pointerToBacklog));
  }
  return { resent: first.length + rest.length - unsent, unsent };
}

async function isQueueIdle({ ingestQueue }: Context): Promise<boolean> {
  try {
    return (await ingestQueue.metrics()).backlogCount === 0;
  } catch {
    // A hint that cannot be had must not stop the sweep.
    return false;
  }
}
