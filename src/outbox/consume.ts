import { messageOf } from "../base/errors.ts";
import { MINUTE_MS } from "../base/time.ts";
import { CALLS_PER_CONSUMER } from "../define/destination.ts";
import type { Context } from "../engine/context.ts";
import { ACK, ANY_GENERATION, type Pointer, type Verdict } from "../formats/pointer.ts";
import { Budget } from "../platform/budget.ts";
import { dispatch } from "../platform/dispatch.ts";
import { nextCall, readBacklog } from "./backlog.ts";
import { findEndpoint } from "./call.ts";
import { selectDestinationsOf } from "./deliveries.ts";
import { advanceOrder } from "./order.ts";
import { recoverBacklog } from "./record-calls.ts";
import { DeliveryTurn, LOOK_AGAIN_MS } from "./turn.ts";
import { wakeDestination } from "./wake.ts";
import { isPendingAfter } from "./window.ts";

/** For the messages of a turn that D1 failed: long enough for a usual lease to run out. */
const RETRY: Verdict = { kind: "retry", delayMs: MINUTE_MS };

/**
 * Deliveries wait in D1, in one backlog for each destination. A message for the front of a backlog
 * starts a turn, which ends by sending a message for the new front. Any other message starts no
 * call, so one destination's backlog never holds up another's.
 */
export async function deliver(
  context: Context,
  pointers: readonly Pointer[],
  sharers = 1,
): Promise<Verdict[]> {
  const names = await destinationsOf(context, pointers);
  const known = pointers.filter(({ id }) => names.has(id));
  const groups = [...Map.groupBy(known, ({ id }) => names.get(id) as string)];

  // The destinations share this consumer's connections. Those that get none go to another consumer.
  const share = Math.max(Math.floor(CALLS_PER_CONSUMER / sharers), 1);
  const served = new Map(groups.slice(0, share));
  const connections = (): number => Math.floor(share / served.size);
  const passedOn = groups.slice(share).flatMap(([, group]) => group);
  const failed = await dispatch(context, passedOn);

  const turns = Promise.all(
    [...served].map(async ([name, group]) => {
      try {
        await serve(context, name, group, connections);
      } catch (error) {
        logFailure(context, name, error);
        failed.push(...group);
      }
      served.delete(name);
    }),
  );
  await Promise.all([turns, sharers === 1 && serveOthers(context, served, turns)]);
  return pointers.map((pointer) => (failed.includes(pointer) ? RETRY : ACK));
}

/**
 * The destination of each delivery, by its key. What a delivery replaces is dropped here, when its
 * message comes, or it would stay blocked until the older one's next attempt.
 */
async function destinationsOf(
  context: Context,
  pointers: readonly Pointer[],
): Promise<Map<string, string>> {
  const rows = await context.db.all(selectDestinationsOf(pointers.map(({ id }) => id)));
  const replacing = rows.filter(({ topic }) => topic !== null);
  await context.db.batch(advanceOrder(replacing, context.now()));
  return new Map(rows.map(({ key, destination }) => [key, destination]));
}

async function serve(
  context: Context,
  name: string,
  pointers: readonly Pointer[],
  connections: () => number,
): Promise<void> {
  const found = await findEndpoint(context, name);
  if (!found.ok) {
    context.log({ event: "deliveries_held", destination: name, reason: found.detail });
    return;
  }
  const endpoint = found.value;
  const { crashed, ...backlog } = await recoverBacklog(context, name, endpoint.destination);
  const isForFront = ({ id, generation }: Pointer): boolean =>
    generation === ANY_GENERATION ||
    backlog.next.some(({ key, revision }) => id === key && generation === revision);
  if (crashed === 0 && !pointers.some(isForFront)) return;
  const budget = new Budget(context, "deliveries");
  await new DeliveryTurn(context, { endpoint, backlog, budget, connections }).run();
}

/**
 * Queues may start no second consumer while this one is busy, so this one serves the other
 * destinations through its sixth connection until its own turns end. It never throws.
 */
async function serveOthers(
  context: Context,
  served: ReadonlyMap<string, unknown>,
  turns: Promise<unknown>,
): Promise<void> {
  const names = [...context.config.destinations.keys()];
  while (names.length > 1 && (await isPendingAfter(context, turns, LOOK_AGAIN_MS))) {
    for (const name of names.filter((other) => !served.has(other))) {
      const budget = new Budget(context, "otherDestinations");
      if (budget.isSpent() || served.size === 0) return;
      await serveIfDue(context, name, budget).catch((error) => logFailure(context, name, error));
    }
  }
}

async function serveIfDue(context: Context, name: string, budget: Budget): Promise<void> {
  const found = await findEndpoint(context, name);
  if (!found.ok) return;
  const endpoint = found.value;
  const backlog = await readBacklog(context.db, name);
  if (nextCall(backlog, endpoint.destination, context.now())?.waitMs !== 0) return;
  await new DeliveryTurn(context, { endpoint, backlog, budget, connections: () => 1 }).run();
}

function logFailure(context: Context, destination: string, error: unknown): void {
  context.log({ event: "delivery_turn_failed", destination, reason: messageOf(error) });
}

/**
 * Takes the messages on which consumers kept failing. Only attempts on record in D1 make a
 * delivery dead, never a message, so a late copy cannot kill one that was just resent.
 */
export async function deadLetterDeliveries(
  context: Context,
  pointers: readonly Pointer[],
): Promise<Verdict[]> {
  for (const name of new Set((await destinationsOf(context, pointers)).values())) {
    const counts = await wakeDestination(context, name);
    context.log({ event: "delivery_messages_dead_lettered", destination: name, ...counts });
  }
  return pointers.map(() => ACK);
}
