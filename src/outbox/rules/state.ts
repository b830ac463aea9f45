import { SECOND_MS } from "../../base/time.ts";
import type { Destination } from "../../define/destination.ts";
import type { DeliveryAttempt, DeliveryStatus } from "../../formats/delivery.ts";
import { isUnknown, meaningOf, type Reply } from "./reply.ts";

// Every change of a delivery's status is a function here. `saveDeliveries` stores the result.

/** A lease lasts this much longer than the call's timeout, which leaves time to record the answer. */
const RECORD_GRACE_MS = 45 * SECOND_MS;

/** The newest attempts that a delivery remembers. Probes and resends have no other bound. */
const KEPT_ATTEMPTS = 20;

/** The share by which a back-off may be cut, so that calls which failed together retry apart. */
const JITTER = 0.2;

/** A delivery as it was read. A change is saved only if the row still has this revision. */
export interface DeliveryRef {
  key: string;
  revision: number;
}

/** A delivery's next state. `attempts` and `failures` keep their stored values if left out. */
export interface DeliveryChange extends DeliveryRef {
  status: DeliveryStatus;
  /** The round that holds the lease, while it is `sending`. */
  claim: string | null;
  /** When the lease ends (`sending`), or the next attempt may start (`retrying`). */
  notBefore: number | null;
  finishedAt: number | null;
  attempts?: DeliveryAttempt[];
  /** Steps of the retry schedule used up since it was created or resent. */
  failures?: number;
}

type Attempted = DeliveryRef & { attempts: DeliveryAttempt[]; failures: number };

/** Takes a lease. The attempt is stored before the call, since a crash reaches no `catch`. */
export function started(
  delivery: Attempted,
  { destination, claim, now }: { destination: Destination; claim: string; now: number },
): DeliveryChange {
  const number = (delivery.attempts.at(-1)?.number ?? 0) + 1;
  const attempt = { number, at: now, status: null, durationMs: null, reply: null, error: null };
  const attempts = [...delivery.attempts, attempt].slice(-KEPT_ATTEMPTS);
  const leaseEndsAt = now + destination.timeoutMs + RECORD_GRACE_MS;
  return { ...open(delivery, "sending", leaseEndsAt), claim, attempts };
}

interface CallOutcome {
  reply: Reply;
  destination: Destination;
  /** The circuit breaker was open, so a failure does not use up one of the delivery's retries. */
  isProbe: boolean;
  now: number;
  /** From 0 to 1. */
  random: number;
}

/** Ends an attempt. An expired lease counts as a call that got no answer. */
export function answered(
  delivery: Attempted,
  outcome: CallOutcome,
): DeliveryChange & Pick<Attempted, "attempts"> {
  const { status, durationMs, text, error } = outcome.reply;
  const attempts = delivery.attempts.map((attempt, position, all) =>
    position === all.length - 1 ? { ...attempt, status, durationMs, reply: text, error } : attempt,
  );
  return { ...afterReply(delivery, outcome), attempts };
}

function afterReply(delivery: Attempted, outcome: CallOutcome): DeliveryChange {
  const { reply, destination, isProbe, now, random } = outcome;
  const retryIn = (backOffMs: number): DeliveryChange =>
    open(delivery, "retrying", now + Math.max(Math.round(backOffMs), reply.retryAfterMs));
  const meaning = meaningOf(reply);
  if (meaning === "delivered") return ended(delivery, "delivered", now);
  if (meaning === "refused") return ended(delivery, "dead", now);
  if (isUnknown(reply) && destination.ifUnknown === "stop") return ended(delivery, "unknown", now);
  if (isProbe && meaning !== "in_progress") return retryIn(0);
  const backOffMs = destination.retryDelaysMs[delivery.failures];
  if (backOffMs === undefined) return ended(delivery, "dead", now);
  return { ...retryIn(backOffMs * (1 - JITTER * random)), failures: delivery.failures + 1 };
}

/** The statuses from which an operator may make each repair. None touches a call in flight. */
const REPAIRABLE = {
  resend: ["retrying", "dead", "unknown", "delivered", "discarded"],
  markDelivered: ["queued", "retrying", "dead", "unknown"],
  discard: ["queued", "retrying", "dead", "unknown"],
} as const satisfies Record<string, readonly DeliveryStatus[]>;

export function canRepair(repair: keyof typeof REPAIRABLE, status: DeliveryStatus): boolean {
  return REPAIRABLE[repair].some((allowed) => allowed === status);
}

/** The same key and bytes, with a fresh retry schedule. */
export function resent(delivery: DeliveryRef, now: number): DeliveryChange {
  return { ...open(delivery, "retrying", now), failures: 0 };
}

export function markedDelivered(delivery: DeliveryRef, now: number): DeliveryChange {
  return ended(delivery, "delivered", now);
}

export function discarded(delivery: DeliveryRef, now: number): DeliveryChange {
  return ended(delivery, "discarded", now);
}

function open({ key, revision }: DeliveryRef, status: DeliveryStatus, at: number): DeliveryChange {
  return { key, revision, status, claim: null, notBefore: at, finishedAt: null };
}

function ended({ key, revision }: DeliveryRef, status: DeliveryStatus, at: number): DeliveryChange {
  return { key, revision, status, claim: null, notBefore: null, finishedAt: at };
}
