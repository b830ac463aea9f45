import type { Context } from "../../engine/context.ts";
import {
  ACK,
  MESSAGE_GRACE_MS,
  type Pointer,
  pointerTo,
  type Verdict,
} from "../../formats/pointer.ts";
import { dispatch } from "../../platform/dispatch.ts";
import { classify } from "../../platform/failures.ts";
import { selectPaused } from "../../platform/pauses.ts";
import {
  type Backlog,
  deleteBacklog,
  guardBacklog,
  pointerToBacklog,
  renewRequests,
  saveBacklog,
  selectBacklogs,
  selectPage,
} from "./backlogs.ts";

/** Requests in one transaction, and so ten calls to the queue. */
const PAGE_REQUESTS = 1000;

/** Sends the next page of each backlog that a queue batch points to, unless its source is paused. */
export async function sendBacklogs(
  context: Context,
  pointers: readonly Pointer[],
): Promise<Verdict[]> {
  const [backlogs, paused] = await context.db.batch([selectBacklogs(), selectPaused("source")]);
  for (const backlog of backlogs) {
    const { source, generation } = backlog;
    const isWanted = pointers.some((one) => one.id === source && one.generation === generation);
    if (isWanted && paused.every(({ name }) => name !== source)) await sendPage(context, backlog);
  }
  return pointers.map(() => ACK);
}

/** The message for the next page goes behind this page's, so the consumers set the pace. */
export async function sendPage(context: Context, backlog: Backlog): Promise<void> {
  const page = await context.db.all(selectPage(backlog, PAGE_REQUESTS + 1));
  const now = context.now();
  const seqs = page.slice(0, PAGE_REQUESTS).map(({ seq }) => seq);
  const rest = page[PAGE_REQUESTS];
  const dueAt = now + MESSAGE_GRACE_MS;
  const next = rest && { ...backlog, ...rest, generation: backlog.generation + 1, dueAt };
  try {
    const [renewed] = await context.db.batchReturning(
      [guardBacklog(backlog), next ? saveBacklog(next) : deleteBacklog(backlog)],
      [renewRequests(seqs, now)],
    );
    const due = renewed.filter(({ notBefore }) => (notBefore ?? 0) <= now);
    const pointers = due.map((request) => pointerTo("request", request));
    const unsent = await dispatch(context, pointers);
    // A queue that refuses messages gets no more until the sweep tries it.
    if (next && unsent.length === 0) await dispatch(context, [pointerToBacklog(next)]);
  } catch (error) {
    if (classify(error) !== "lost_race") throw error;
  }
}
