import type { Context } from "../../engine/context.ts";
import { ACK, type Pointer, pointerTo, type Verdict } from "../../formats/pointer.ts";
import { Budget, heldBytesOf } from "../../platform/budget.ts";
import { dispatch } from "../../platform/dispatch.ts";
import { isPaused } from "../../platform/pauses.ts";
import type { StoredRequest } from "../requests.ts";
import { crashed, died, hasCrashed, isOutOfAttempts, needsConsumer } from "../state.ts";
import { type Claim, claim, readAndClaimNew } from "./claim.ts";
import { giveWay } from "./give-way.ts";
import { groupsOf } from "./groups.ts";
import { transition } from "./transition.ts";
import { takeRequestTurn } from "./turn.ts";

/** Works on the requests that a queue batch points to, and says what to do with each message. */
export async function processRequests(
  context: Context,
  pointers: readonly Pointer[],
): Promise<Verdict[]> {
  const budget = new Budget(context, "requests");
  const { claimed, others, paused } = await readAndClaimNew(context, pointers);
  const latest = new Map<string, StoredRequest>();
  const takeTurn = async (claim: Claim): Promise<void> => {
    for (const request of await takeRequestTurn(context, claim, budget))
      latest.set(request.id, request);
  };
  await giveWay(context, claimed.requests);
  for (const requests of groupsOf(claimed.requests)) {
    await takeTurn({ requests, payloads: [...claimed.payloads], due: [] });
  }

  const pointedTo = others.filter((request) =>
    pointers.some((pointer) => pointsTo(pointer, request)),
  );
  const open = await markDead(context, await noticeCrashes(context, pointedTo));
  const wanted = open.filter((request) => !isPaused(paused, request));
  // A lease that ran out since `noticeCrashes` counts as a crash when its message comes again.
  const { ready = [], early = [] } = Object.groupBy(wanted, (request) =>
    request.status !== "processing" &&
    waitMs(request, context.now()) === 0 &&
    !isOutOfAttempts(request)
      ? "ready"
      : "early",
  );
  for (const request of early) latest.set(request.id, request);
  await giveWay(context, ready);
  const room = context.bytesInFlight.reserve(context);
  try {
    for (const group of groupsOf(ready)) {
      const bytes = group.reduce((sum, request) => sum + heldBytesOf(request), 0);
      if (budget.isSpent() || !(await room.resize(bytes))) break;
      const won = await claim(context, group);
      if (won.requests.length > 0) await takeTurn(won);
    }
  } finally {
    room.release();
  }

  // A request that got no turn is sent again as a new message. A retry would use up one of the
  // message's own, and so move it towards the DLQ.
  const putBack = ready.filter(({ id }) => !latest.has(id));
  await dispatch(
    context,
    putBack.map((request) => pointerTo("request", request)),
  );
  return pointers.map((pointer) => {
    const request = latest.get(pointer.id);
    if (!request || !pointsTo(pointer, request)) return ACK;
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
