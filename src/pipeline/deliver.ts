import { allowedCalls } from "../core/delivery-health.ts";
import { started } from "../core/delivery-state.ts";
import { MAX_OPEN_CALLS } from "../core/destination.ts";
import { messageOf } from "../core/errors.ts";
import { ACK, type Pointer, type Verdict } from "../core/pointer.ts";
import { MINUTE_MS, SECOND_MS } from "../core/time.ts";
import { classify } from "../store/database.ts";
import { deliveryOf, type StoredDelivery } from "../store/deliveries.ts";
import {
  abortIfSending,
  type Line,
  readLine,
  saveDeliveries,
  selectClaimed,
  selectDestinationsOf,
} from "../store/delivery-line.ts";
import { callDestination, type Endpoint, findEndpoint } from "./call-destination.ts";
import type { Context } from "./context.ts";
import { dispatch } from "./dispatch.ts";
import { recordCalls, recoverLine } from "./record-calls.ts";
import { nextRound } from "./wake-destination.ts";

/** No round starts later in a turn, so a slow destination soon goes to the back of the queue. */
const TURN_MS = 5 * SECOND_MS;

/** A round takes three D1 calls. Six destinations stay well within an invocation's 1,000. */
const MAX_ROUNDS = 25;

/** For the messages of a turn that D1 failed: long enough for a round's lease to run out. */
const RETRY: Verdict = { kind: "retry", delayMs: MINUTE_MS };

/**
 * Deliveries wait in D1, in one line for each destination. A message for the front of a line
 * starts a turn, which calls in rounds and ends by sending a message for the new front. Any other
 * message is acked unworked, so one destination's backlog never stands in the way of another.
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
        await takeTurn(context, name, group, connections);
      } catch (error) {
        context.log({ event: "delivery_turn_failed", destination: name, reason: messageOf(error) });
        failed.push(...group);
      }
    }),
  );
  return pointers.map((pointer) => (failed.includes(pointer) ? RETRY : ACK));
}

async function takeTurn(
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
  const recovered = await recoverLine(context, name, endpoint.destination);
  const isForFront = recovered.next.some(({ key, generation }) =>
    pointers.some((pointer) => pointer.id === key && pointer.generation === generation),
  );
  if (!isForFront && recovered.crashed === 0) return;

  let line: Line = recovered;
  const endsAt = context.now() + TURN_MS;
  const width = Math.min(connections, endpoint.destination.concurrency);
  for (let round = 0; round < MAX_ROUNDS && context.now() < endsAt; round++) {
    const due = dueIn(line, width, context.now());
    if (due.length === 0) break;
    await runRound(context, endpoint, line, due);
    // Read after the record, this sees whatever had its message acked while the round was out.
    line = await readLine(context.db, name);
  }
  const next = nextRound(line, context.now());
  if (next) await dispatch(context, [next.pointer], next.waitMs);
}

function dueIn(line: Line, width: number, now: number): StoredDelivery[] {
  if (nextRound(line, now)?.waitMs !== 0) return [];
  // A run of deliveries that the receiver chokes on looks like an outage. The newest shows it up.
  if (line.health.downSince !== null && line.newest) return [line.newest];
  const due = line.next.filter(({ notBefore }) => (notBefore ?? 0) <= now);
  return due.slice(0, Math.min(width, allowedCalls(line.health, now)));
}

async function runRound(
  context: Context,
  endpoint: Endpoint,
  { health }: Line,
  due: readonly StoredDelivery[],
): Promise<void> {
  const claimed = await claim(context, endpoint, due);
  if (claimed.length === 0) return;
  const calls = await Promise.all(
    claimed.map(async (delivery) => ({
      delivery,
      reply: await callDestination(context, endpoint, delivery),
    })),
  );
  const { name, destination } = endpoint;
  await recordCalls(context, { name, destination, health, calls });
}

/** Takes all of `due`, or none if another consumer or an operator came first. */
async function claim(
  context: Context,
  { name, destination }: Endpoint,
  due: readonly StoredDelivery[],
): Promise<(StoredDelivery & { body: string })[]> {
  const claimId = context.newId();
  const states = due.map((delivery) => started(delivery, destination, context.now()));
  const rows = await context.db
    .batch([abortIfSending(name), ...saveDeliveries(states, claimId), selectClaimed(name, claimId)])
    .then(([, , , claimed]) => claimed)
    .catch(async (error) => {
      if (classify(error) === "lost_race") return [];
      // It may have committed. Left alone, calls that were never made would pass for crashed ones.
      const claimed = await context.db.all(selectClaimed(name, claimId));
      if (claimed.length === 0) throw error;
      return claimed;
    });
  return rows.map((row) => ({ ...deliveryOf(row), body: row.body }));
}
