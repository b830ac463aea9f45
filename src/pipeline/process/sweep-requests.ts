import { pointerTo } from "../../core/pointer.ts";
import { claimOverdueRequests, releaseRequests } from "../../store/overdue-requests.ts";
import { selectPaused } from "../../store/pauses.ts";
import { listSources } from "../../store/requests.ts";
import type { Context } from "../context.ts";
import { dispatch } from "../dispatch.ts";

/** Requests of one source that a pass sends again. The rest are first in line at the next. */
const MAX_RESENDS_PER_SOURCE = 2000;

/** Sends a new message for each request whose last one is overdue: never sent, lost or late. */
export async function sweepRequests(context: Context): Promise<Record<string, number>> {
  const paused = await context.db.all(selectPaused("source"));
  const sources = (await listSources(context.db)).filter((source) =>
    paused.every(({ name }) => name !== source),
  );
  const now = context.now();
  const pass = { now, limit: MAX_RESENDS_PER_SOURCE, isQueueIdle: await isQueueIdle(context) };
  const claimed = await context.db.batch(sources.map((name) => claimOverdueRequests(name, pass)));
  const pointers = claimed.flat().map((request) => pointerTo("request", request));

  const unsent = (await dispatch(context, pointers)).map(({ id }) => id);
  if (unsent.length > 0) await context.db.all(releaseRequests(unsent, now));
  return { resent: pointers.length - unsent.length, unsent: unsent.length };
}

async function isQueueIdle({ ingestQueue }: Context): Promise<boolean> {
  try {
    return (await ingestQueue.metrics()).backlogCount === 0;
  } catch {
    // A hint that cannot be had must not stop the sweep.
    return false;
  }
}
