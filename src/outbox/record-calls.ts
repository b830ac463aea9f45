import { sql } from "drizzle-orm";
import type { Destination } from "../define/destination.ts";
import type { Context } from "../engine/context.ts";
import type { CircuitBreaker, DeliveryStatus } from "../formats/delivery.ts";
import type { NewRequest } from "../payload/new-requests.ts";
import { MAX_HELD_BYTES } from "../platform/budget.ts";
import { addToCounters } from "../platform/counters.ts";
import type { Statement } from "../platform/database.ts";
import { addDeadLetters } from "../platform/dead-letter-counts.ts";
import { classify } from "../platform/failures.ts";
import { type Backlog, inFlight, readBacklog } from "./backlog.ts";
import { DELIVERY, reviveTurnedAway, type StoredDelivery, saveDeliveries } from "./deliveries.ts";
import { type DestinationState, saveDestination } from "./destinations.ts";
import { storeReplies } from "./replies.ts";
import { breakerAfter, isInDoubt, judge } from "./rules/circuit-breaker.ts";
import type { Reply } from "./rules/reply.ts";
import { answered } from "./rules/state.ts";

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
  /** The reply, if it is to be stored as a request. */
  replyRequest?: NewRequest;
  /** It was started while the breaker was open. */
  isProbe: boolean;
}

interface Answers {
  name: string;
  destination: Destination;
  state: DestinationState;
  calls: readonly Call[];
  /** The consumer has no other call to the destination in flight. */
  isLast: boolean;
}

interface CallRecord {
  /** They commit once, and roll their batch back if a call's lease has been lost. */
  statements: Statement[];
  breaker: CircuitBreaker;
  /** To call when they have committed. */
  log(): void;
}

/** The first of these calls, as many as one transaction can record, and at least one. */
export function recordable(calls: readonly Call[]): Call[] {
  let bytes = 0;
  return calls.filter(({ replyRequest }, position) => {
    bytes += replyRequest?.sizeBytes ?? 0;
    return position === 0 || bytes <= MAX_HELD_BYTES;
  });
}

/** What to store of some answers: the deliveries' next states, replies and counts, and the breaker. */
export function recordOf(context: Context, answers: Answers): CallRecord {
  const { name, destination, state, calls, isLast } = answers;
  const before = state.breaker;
  if (calls.length === 0) return { statements: [], breaker: before, log() {} };
  const now = context.now();
  const judged = calls.map((call) => {
    const { key, attempts } = call.delivery;
    return { ...call, key, meaning: judge(call, attempts.at(-2), state, now) };
  });
  const breaker = breakerAfter(before, judged, { now, isLast });
  const shared = { destination, isInDoubt: isInDoubt(breaker), now };
  const states = judged.map((call) =>
    answered(call.delivery, { ...call, ...shared, random: context.random() }),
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
  const lastDeliveredAt = counts.delivered > 0 ? now : null;
  const [wasDown, isDown] = [before.downSince !== null, breaker.downSince !== null];
  const statements = [
    ...saveDeliveries(states),
    ...storeReplies(
      context,
      calls.flatMap(({ replyRequest }) => replyRequest ?? []),
    ),
    saveDestination({ name, breaker, lastAttemptAt: now, lastDeliveredAt }, before),
    addToCounters({ kind: "destination", name }, counts, now),
    ...addDeadLetters("dead_deliveries", name, counts.dead),
    ...addDeadLetters("unknown_deliveries", name, counts.unknown),
    ...(isDown && before.suspects.length > 0 ? reviveTurnedAway(before.suspects, now) : []),
  ];

  const log = (): void => {
    for (const { key, status, attempts } of states) {
      const { number: attempt, status: replyStatus, durationMs } = attempts.at(-1) ?? {};
      const outcome = { status, attempt, replyStatus, durationMs };
      const entry = { event: "delivery_attempted", destination: name, key, ...outcome };
      context.logItem(entry, status === "delivered" ? "routine" : "failure");
    }
    if (wasDown === isDown) return;
    context.log({ event: isDown ? "destination_down" : "destination_up", destination: name });
  };
  return { statements, breaker, log };
}

/** Reads a destination's backlog. Calls whose lease has expired are first recorded as crashed. */
export async function recoverBacklog(
  context: Context,
  name: string,
  destination: Destination,
): Promise<Backlog & { crashed: number }> {
  const { db } = context;
  const state = await readBacklog(db, name);
  const now = context.now();
  if (state.sending.every(({ notBefore }) => (notBefore ?? 0) > now)) {
    return { ...state, crashed: 0 };
  }
  const expired = await db.all(DELIVERY.select(sql`${inFlight(name)} AND not_before <= ${now}`));
  const isProbe = state.breaker.downSince !== null;
  const calls = expired.map((delivery) => ({ delivery, reply: CRASH, isProbe }));
  const record = recordOf(context, { name, destination, state, calls, isLast: false });
  try {
    await db.batch(record.statements);
    record.log();
  } catch (error) {
    // Another consumer has recorded them, or their own has after all.
    if (classify(error) !== "lost_race") throw error;
  }
  return { ...(await readBacklog(db, name)), crashed: calls.length };
}
