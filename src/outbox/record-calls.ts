import { SECOND_MS } from "../base/time.ts";
import type { Destination } from "../define/destination.ts";
import type { Context } from "../engine/context.ts";
import type { CircuitBreaker, DeliveryStatus } from "../formats/delivery.ts";
import { addToCounters } from "../platform/counters.ts";
import { classify, type Statement } from "../platform/database.ts";
import { addDeadLetters } from "../platform/dead-letter-counts.ts";
import { type Backlog, readBacklog } from "./backlog.ts";
import { type StoredDelivery, saveDeliveries } from "./deliveries.ts";
import { saveDestination } from "./destinations.ts";
import { breakerAfter } from "./rules/circuit-breaker.ts";
import type { Reply } from "./rules/reply.ts";
import { answered } from "./rules/state.ts";

/** An answer that goes unrecorded costs a repeated call or an operator's time, so D1 gets more tries. */
const RECORD_PAUSES_MS = [0, SECOND_MS];

/** Stands in for the answer to a call whose lease has expired. */
const CRASH: Reply = {
  status: null,
  text: null,
  error: "The consumer stopped between the call and its record. The call may have arrived.",
  retryAfterMs: 0,
  durationMs: null,
};

export interface Call {
  delivery: StoredDelivery;
  reply: Reply;
}

interface Round {
  name: string;
  destination: Destination;
  /** As it was when the round was claimed. Nothing else changes it while a round is in flight. */
  breaker: CircuitBreaker;
  calls: readonly Call[];
}

/** Commits a round's outcomes, its counts and the circuit breaker, exactly once. */
export async function recordCalls(context: Context, round: Round): Promise<void> {
  const { name, destination, breaker, calls } = round;
  const now = context.now();
  const isProbe = breaker.downSince !== null;
  const states = calls.map(({ delivery, reply }) =>
    answered(delivery, { reply, destination, isProbe, now, random: context.random() }),
  );
  const count = (wanted: DeliveryStatus): number =>
    states.filter(({ status }) => status === wanted).length;
  const counts = {
    attempts: states.length,
    retries: states.filter(({ attempts }) => attempts.length > 1).length,
    delivered: count("delivered"),
    dead: count("dead"),
    unknown: count("unknown"),
  };
  const replies = calls.map(({ delivery, reply }) => ({ key: delivery.key, reply }));
  const after = breakerAfter(breaker, replies, now);
  const lastDeliveredAt = counts.delivered > 0 ? now : null;
  await commit(context, [
    ...saveDeliveries(states),
    saveDestination({ name, breaker: after, lastAttemptAt: now, lastDeliveredAt }),
    addToCounters({ kind: "destination", name }, counts),
    ...addDeadLetters("dead_deliveries", name, counts.dead),
    ...addDeadLetters("unknown_deliveries", name, counts.unknown),
  ]);

  for (const { key, status, attempts } of states) {
    const { number: attempt, status: replyStatus, durationMs } = attempts.at(-1) ?? {};
    const outcome = { status, attempt, replyStatus, durationMs };
    const entry = { event: "delivery_attempted", destination: name, key, ...outcome };
    context.logItem(entry, status === "delivered" ? "routine" : "failure");
  }
  if (isProbe !== (after.downSince !== null)) {
    context.log({ event: isProbe ? "destination_up" : "destination_down", destination: name });
  }
}

async function commit(context: Context, statements: readonly Statement[]): Promise<void> {
  for (let tries = 0; ; tries++) {
    try {
      await context.db.batch(statements);
      return;
    } catch (error) {
      // Already recorded: an earlier try committed and then threw, or the lease expired.
      if (classify(error) === "lost_race") return;
      const pauseMs = RECORD_PAUSES_MS[tries];
      if (pauseMs === undefined) throw error;
      if (pauseMs > 0) await context.sleep(pauseMs);
    }
  }
}

/** Reads a destination's backlog. A round whose lease has expired is first recorded as crashed. */
export async function recoverBacklog(
  context: Context,
  name: string,
  destination: Destination,
): Promise<Backlog & { crashed: number }> {
  const backlog = await readBacklog(context.db, name);
  const hasCrashed = backlog.sending.some(({ notBefore }) => (notBefore ?? 0) <= context.now());
  if (!hasCrashed) return { ...backlog, crashed: 0 };
  const calls = backlog.sending.map((delivery) => ({ delivery, reply: CRASH }));
  await recordCalls(context, { name, destination, breaker: backlog.breaker, calls });
  return { ...(await readBacklog(context.db, name)), crashed: calls.length };
}
