import type { Context } from "../../engine/context.ts";
import { ACK, type Pointer, pointerTo, type Verdict } from "../../formats/pointer.ts";
import { Budget, MAX_HELD_BYTES } from "../../platform/budget.ts";
import { dispatch } from "../../platform/dispatch.ts";
import { selectPaused } from "../../platform/pauses.ts";
import { type StoredRequest, selectRequests } from "../requests.ts";
import { crashed, died, hasCrashed, isOutOfAttempts, needsConsumer } from "../state.ts";
import { giveWay, selectBurstStart } from "./give-way.ts";
import { transition } from "./transition.ts";
import { takeRequestTurn } from "./turn.ts";

/** A request with more items than this is large, and lets the others of its batch go first. */
const MAX_SHARING_ITEMS = 2000;

/** Works on the requests that a queue batch points to, and says what to do with each message. */
export async function processRequests(
  context: Context,
  pointers: readonly Pointer[],
): Promise<Verdict[]> {
  const [rows, paused, [burstStart]] = await context.db.batch([
    selectRequests(pointers.map(({ id }) => id)),
    selectPaused("source"),
    selectBurstStart,
  ]);
  const pointedTo = rows.filter((request) =>
    pointers.some((pointer) => pointsTo(pointer, request)),
  );
  const open = await markDead(context, await noticeCrashes(context, pointedTo));
  const wanted = open.filter(({ source }) => paused.every(({ name }) => name !== source));
  const latest = new Map(wanted.map((request) => [request.id, request]));

  // A lease that ran out since `noticeCrashes` counts as a crash when its message comes again.
  const ready = wanted.filter(
    (request) =>
      request.status !== "processing" &&
      waitMs(request, context.now()) === 0 &&
      !isOutOfAttempts(request),
  );
  await giveWay(context, ready, burstStart);
  const budget = new Budget(context, "requests");
  const unclaimed = new Set(ready.map(({ id }) => id));
  for (const group of groupsOf(ready)) {
    if (budget.isSpent()) break;
    for (const request of await takeRequestTurn(context, group, budget)) {
      latest.set(request.id, request);
      unclaimed.delete(request.id);
    }
  }

  // A request that got no turn is sent again as a new message. A retry would use up one of the
  // message's own, and so move it towards the DLQ.
  const putBack = ready.filter(({ id }) => unclaimed.has(id));
  await dispatch(
    context,
    putBack.map((request) => pointerTo("request", request)),
  );
  return pointers.map((pointer) => {
    const request = latest.get(pointer.id);
    if (!request || !pointsTo(pointer, request) || unclaimed.has(pointer.id)) return ACK;
    // A request that has just failed its last attempt waits for nothing. Its message is out of
    // retries too, so it goes to the DLQ, whose consumer marks the request dead.
    return { kind: "retry", delayMs: waitMs(request, context.now()) };
  });
}

function pointsTo({ id, generation }: Pointer, request: StoredRequest): boolean {
  return id === request.id && generation === request.generation && needsConsumer(request);
}

/** Until another consumer's lease ends, or the next attempt is due. */
function waitMs({ notBefore }: StoredRequest, now: number): number {
  return Math.max((notBefore ?? 0) - now, 0);
}

/**
 * Counts the attempt of each request whose lease ran out as failed. If another consumer is doing
 * the same, these are left out, to it or to the sweep.
 */
async function noticeCrashes(
  context: Context,
  requests: readonly StoredRequest[],
): Promise<StoredRequest[]> {
  const now = context.now();
  const lost = requests.filter((request) => hasCrashed(request, now));
  const saved = await transition(
    context,
    lost.map((request) => crashed(request, now)),
  );
  return [...requests.filter((request) => !lost.includes(request)), ...(saved ?? [])];
}

/** Marks the requests that have no attempt left as dead, and returns those that are still open. */
async function markDead(
  context: Context,
  requests: readonly StoredRequest[],
): Promise<readonly StoredRequest[]> {
  const dead = requests.filter(isOutOfAttempts).map((request) => died(request, context.now()));
  const saved = await transition(context, dead);
  return saved ? requests.filter((request) => !isOutOfAttempts(request)) : requests;
}

/**
 * Requests of one source share transactions, in receipt order. Large ones come after them, and
 * last those that have failed, each alone: if one kills the isolate again, it takes no other's
 * attempt with it.
 */
function groupsOf(requests: readonly StoredRequest[]): StoredRequest[][] {
  const isAlone = ({ failures, sizeBytes, itemCount }: StoredRequest): boolean =>
    failures > 0 || sizeBytes > MAX_HELD_BYTES / 2 || itemCount > MAX_SHARING_ITEMS;
  const ordered = requests.toSorted((a, b) => a.failures - b.failures || a.seq - b.seq);
  const groups: StoredRequest[][] = [];
  const sharing = ordered.filter((request) => !isAlone(request));
  for (const ofSource of Map.groupBy(sharing, ({ source }) => source).values()) {
    let bytes = Number.POSITIVE_INFINITY;
    for (const request of ofSource) {
      bytes += request.sizeBytes;
      if (bytes > MAX_HELD_BYTES) {
        groups.push([]);
        bytes = request.sizeBytes;
      }
      groups.at(-1)?.push(request);
    }
  }
  return [...groups, ...ordered.filter(isAlone).map((request) => [request])];
}
