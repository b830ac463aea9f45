import type { Context } from "../../engine/context.ts";
import { type Pointer, pointerTo } from "../../formats/pointer.ts";
import { dispatch } from "../../platform/dispatch.ts";
import { selectPaused } from "../../platform/pauses.ts";
import { listSources } from "../requests.ts";
import { claimOverdueRequests, releaseRequests } from "./overdue-requests.ts";

/** Requests of one source that a pass sends again. The rest are first in line at the next. */
const MAX_RESENDS_PER_SOURCE = 2000;

/** Sends a new message for each request whose last one is overdue: never sent, lost or late. */
export async function sweepRequests(context: Context): Promise<Record<string, number>> {
  const paused = await context.db.all(selectPaused("source"));
  const sources = (await listSources(context.db)).filter((source) =>
    paused.every(({ name }) => name !== source),
  );
  const pass = { now: context.now(), isQueueIdle: await isQueueIdle(context) };
  const claim = async (limit: number): Promise<Pointer[]> => {
    const claims = sources.map((name) => claimOverdueRequests(name, { ...pass, limit }));
    return (await context.db.batch(claims)).flat().map((request) => pointerTo("request", request));
  };

  // Each claim is a billed write, so one request of each source tries the queue for all the others.
  const first = await claim(1);
  const refused = (await dispatch(context, first)).map(({ id }) => id);
  if (refused.length > 0) await context.db.all(releaseRequests(refused, pass.now));
  if (first.length === 0 || refused.length > 0) return { resent: 0, unsent: refused.length };

  // Those that are not sent keep their claim, so a queue that fails only under load is tried less
  // and less often.
  const rest = await claim(MAX_RESENDS_PER_SOURCE - 1);
  const unsent = (await dispatch(context, rest)).length;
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
