import { messageOf } from "../base/errors.ts";
import { MINUTE_MS, SECOND_MS } from "../base/time.ts";
import { MAX_OPEN_CALLS } from "../define/destination.ts";
import type { Context } from "../engine/context.ts";
import { ACK, type Pointer, type Verdict } from "../formats/pointer.ts";
import { Budget } from "../platform/budget.ts";
import { dispatch } from "../platform/dispatch.ts";
import { readBacklog } from "./backlog.ts";
import { findEndpoint } from "./call.ts";
import { selectDestinationsOf } from "./deliveries.ts";
import { recoverBacklog } from "./record-calls.ts";
import { takeDeliveryTurn } from "./turn.ts";
import { nextRound, wakeDestination } from "./wake.ts";

/** How often a consumer that waits for a slow answer checks the other destinations. */
const CHECK_OTHERS_MS = SECOND_MS;

/** For the messages of a turn that D1 failed: long enough for a round's lease to run out. */
const RETRY: Verdict = { kind: "retry", delayMs: MINUTE_MS };

/**
 * Deliveries wait in D1, in one backlog for each destination. A message for the front of a backlog
 * starts a turn, which calls in rounds and ends by sending a message for the new front. Any other
 * message is acked with no work, so one destination's backlog never holds up another's.
 */
export async function deliver(context: Context, pointers: readonly Pointer[]): Promise<Verdict[]> {
  const rows = await context.db.all(selectDestinationsOf(pointers.map(({ id }) => id)));
  const names = new Map(rows.map(({ key, destination }) => [key, destination]));
  const known = pointers.filter(({ id }) => names.has(id));
  const groups = [...Map.groupBy(known, ({ id }) => names.get(id) as string)];

  // Each destination has connections of its own. Those that get none go to another consumer.
  const served = groups.slice(0, MAX_OPEN_CALLS);
  const connections = Math.floor(MAX_OPEN_CALLS / served.length);
  const passedOn = groups.slice(MAX_OPEN_CALLS).flatMap(([, group]) => group);
  const failed = await dispatch(context, passedOn);

  await Promise.all(
    served.map(async ([name, group]) => {
      try {
        await serve(context, name, group, connections);
      } catch (error) {
        logFailure(context, name, error);
        failed.push(...group);
      }
    }),
  );
  return pointers.map((pointer) => (failed.includes(pointer) ? RETRY : ACK));
}

async function serve(
  context: Context,
  name: string,
  pointers: readonly Pointer[],
  connections: number,
): Promise<void> {
  const found = await findEndpoint(context, name);
  if (!found.ok) {
    context.log({ event: "deliveries_held", destination: name, reason: found.detail });
    return;
  }
  const endpoint = found.value;
  const { crashed, ...backlog } = await recoverBacklog(context, name, endpoint.destination);
  const isForFront = backlog.next.some(({ key, revision }) =>
    pointers.some((pointer) => pointer.id === key && pointer.generation === revision),
  );
  if (!isForFront && crashed === 0) return;
  if (connections === 1) return takeDeliveryTurn(context, { endpoint, backlog, connections });

  // Queues may start no second consumer while this one waits for a slow answer, so this one keeps
  // a connection free and serves the other destinations with it.
  let servingOthers = Promise.resolve();
  const onCalls = (answers: Promise<unknown>): void => {
    servingOthers = servingOthers.then(() => serveOthers(context, name, answers));
  };
  try {
    await takeDeliveryTurn(context, { endpoint, backlog, connections: connections - 1, onCalls });
  } finally {
    await servingOthers;
  }
}

/** Gives the other destinations turns until the answers are in. It never throws. */
async function serveOthers(
  context: Context,
  own: string,
  answers: Promise<unknown>,
): Promise<void> {
  const others = [...context.config.destinations.keys()].filter((name) => name !== own);
  const budget = new Budget(context, "otherDestinations");
  while (others.length > 0 && (await isPendingAfter(context, answers, CHECK_OTHERS_MS))) {
    for (const name of others) {
      if (budget.isSpent()) return;
      await serveIfDue(context, name).catch((error) => logFailure(context, name, error));
    }
  }
}

async function serveIfDue(context: Context, name: string): Promise<void> {
  const found = await findEndpoint(context, name);
  if (!found.ok) return;
  const backlog = await readBacklog(context.db, name);
  if (nextRound(backlog, context.now())?.waitMs !== 0) return;
  await takeDeliveryTurn(context, { endpoint: found.value, backlog, connections: 1 });
}

function isPendingAfter(context: Context, work: Promise<unknown>, ms: number): Promise<boolean> {
  const { promise, resolve } = Promise.withResolvers<boolean>();
  const cancelTimer = context.startTimer(ms, () => resolve(true));
  const settled = (): void => resolve(false);
  work.then(settled, settled);
  return promise.finally(cancelTimer);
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
  const rows = await context.db.all(selectDestinationsOf(pointers.map(({ id }) => id)));
  for (const name of new Set(rows.map(({ destination }) => destination))) {
    const counts = await wakeDestination(context, name);
    context.log({ event: "delivery_messages_dead_lettered", destination: name, ...counts });
  }
  return pointers.map(() => ACK);
}
