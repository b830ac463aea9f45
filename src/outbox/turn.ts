import type { Context } from "../engine/context.ts";
import { Budget } from "../platform/budget.ts";
import { classify } from "../platform/database.ts";
import { dispatch } from "../platform/dispatch.ts";
import { abortIfSending, type Backlog, readBacklog, selectClaimed } from "./backlog.ts";
import { callDestination, type Endpoint } from "./call.ts";
import { type DeliveryWithBody, type StoredDelivery, saveDeliveries } from "./deliveries.ts";
import { recordCalls } from "./record-calls.ts";
import { allowedCalls } from "./rules/circuit-breaker.ts";
import { started } from "./rules/state.ts";
import { nextRound } from "./wake.ts";

interface DeliveryTurn {
  endpoint: Endpoint;
  backlog: Backlog;
  connections: number;
  /** Called as each round's calls go out, with a promise of their answers. */
  onCalls?(answers: Promise<unknown>): void;
}

/** Calls one destination in rounds, then sends the message that starts its next turn. */
export async function takeDeliveryTurn(context: Context, turn: DeliveryTurn): Promise<void> {
  const { name, destination } = turn.endpoint;
  const budget = new Budget(context, "deliveries");
  const width = Math.min(turn.connections, destination.concurrency);
  let { backlog } = turn;
  while (!budget.isSpent()) {
    const due = dueIn(backlog, width, context.now());
    if (due.length === 0) break;
    await runRound(context, { ...turn, backlog }, due);
    budget.spend(1);
    // Read again after recording: other consumers acked new deliveries' messages during the round.
    backlog = await readBacklog(context.db, name);
  }
  const next = nextRound(backlog, context.now());
  if (next) await dispatch(context, [next.pointer], next.waitMs);
}

function dueIn(backlog: Backlog, width: number, now: number): StoredDelivery[] {
  if (nextRound(backlog, now)?.waitMs !== 0) return [];
  // Probe with the newest delivery. If the receiver is up and only fails on the oldest ones, a
  // probe with one of those would keep the breaker open.
  if (backlog.breaker.downSince !== null && backlog.newest) return [backlog.newest];
  const due = backlog.next.filter(({ notBefore }) => (notBefore ?? 0) <= now);
  return due.slice(0, Math.min(width, allowedCalls(backlog.breaker, now)));
}

async function runRound(
  context: Context,
  { endpoint, backlog, onCalls }: DeliveryTurn,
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
  await recordCalls(context, { name, destination, breaker: backlog.breaker, calls: await calls });
}

/** Leases all of `due`, or none if another consumer or an operator came first. */
async function claim(
  context: Context,
  { name, destination }: Endpoint,
  due: readonly StoredDelivery[],
): Promise<DeliveryWithBody[]> {
  const claimId = context.newId();
  const lease = { destination, claim: claimId, now: context.now() };
  const states = due.map((delivery) => started(delivery, lease));
  return context.db
    .batch([abortIfSending(name), ...saveDeliveries(states), selectClaimed(name, claimId)])
    .then(([, , , claimed]) => claimed)
    .catch(async (error) => {
      if (classify(error) === "lost_race") return [];
      // The claim may have committed. If so, make the calls, or they would be recorded as crashed.
      const claimed = await context.db.all(selectClaimed(name, claimId));
      if (claimed.length === 0) throw error;
      return claimed;
    });
}
