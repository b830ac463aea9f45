import { SECOND_MS } from "../base/time.ts";
import type { Context } from "../engine/context.ts";
import { classify } from "../platform/database.ts";
import { dispatch } from "../platform/dispatch.ts";
import { abortIfSending, type Line, readLine, saveDeliveries, selectClaimed } from "./backlog.ts";
import { callDestination, type Endpoint } from "./call.ts";
import { deliveryOf, type StoredDelivery } from "./deliveries.ts";
import { recordCalls } from "./record-calls.ts";
import { allowedCalls } from "./rules/circuit-breaker.ts";
import { started } from "./rules/state.ts";
import { nextRound } from "./wake.ts";

/** No round starts later in a turn, so a slow destination soon goes to the back of the queue. */
const TURN_MS = 5 * SECOND_MS;

/** A round takes three D1 calls. Six turns stay well within an invocation's 1,000. */
const MAX_ROUNDS = 25;

interface DeliveryTurn {
  endpoint: Endpoint;
  line: Line;
  connections: number;
  /** Told of the calls of each round as they go out. */
  onCalls?(answers: Promise<unknown>): void;
}

/** Calls one destination in rounds, then sends the message that starts its next turn. */
export async function takeDeliveryTurn(context: Context, turn: DeliveryTurn): Promise<void> {
  const { name, destination } = turn.endpoint;
  const endsAt = context.now() + TURN_MS;
  const width = Math.min(turn.connections, destination.concurrency);
  let { line } = turn;
  for (let round = 0; round < MAX_ROUNDS && context.now() < endsAt; round++) {
    const due = dueIn(line, width, context.now());
    if (due.length === 0) break;
    await runRound(context, { ...turn, line }, due);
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
  { endpoint, line, onCalls }: DeliveryTurn,
  due: readonly StoredDelivery[],
): Promise<void> {
  const claimed = await claim(context, endpoint, due);
  if (claimed.length === 0) return;
  const calls = Promise.all(
    claimed.map(async (delivery) => ({
      delivery,
      reply: await callDestination(context, endpoint, delivery),
    })),
  );
  onCalls?.(calls);
  const { name, destination } = endpoint;
  await recordCalls(context, { name, destination, health: line.health, calls: await calls });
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
