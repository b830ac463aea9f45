import type { Destination } from "../../define/destination.ts";
import type { DeliveryAttempt, DeliveryStatus } from "../../formats/delivery.ts";
import type { JudgedCall } from "./circuit-breaker.ts";
import { isUnknown } from "./reply.ts";

// Changes of a delivery's status are functions here, and `saveDeliveries` stores the result. Those
// that choose their own rows are SQL: `claimDue`, `dropReplaced`, `reviveTurnedAway`, `bringForward`.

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
  /** When the next attempt may start. */
  notBefore: number | null;
  finishedAt: number | null;
  attempts?: DeliveryAttempt[];
  /** Steps of the retry schedule used up since it was created or resent. */
  failures?: number;
}

interface Attempted extends DeliveryRef {
  attempts: DeliveryAttempt[];
  failures: number;
  firstTriedAt: number | null;
}

interface CallOutcome extends JudgedCall {
  destination: Destination;
  /** The destination is down or may be, with this answer counted. */
  isInDoubt: boolean;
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
  const { reply, meaning, destination, isProbe, isInDoubt, now, random } = outcome;
  const retryIn = (backOffMs: number): DeliveryChange =>
    retrying(delivery, now + Math.max(Math.round(backOffMs), reply.retryAfterMs));
  if (meaning === "delivered") return ended(delivery, "delivered", now);
  if (meaning === "refused") return ended(delivery, "dead", now);
  if (isUnknown(reply) && destination.ifUnknown === "stop") return ended(delivery, "unknown", now);
  if (now - (delivery.firstTriedAt ?? now) >= destination.maxAgeMs) {
    return ended(delivery, "dead", now);
  }
  // What is the destination's fault uses up none of the delivery's retries.
  if (meaning === "turned_away") return isInDoubt ? retryIn(0) : ended(delivery, "dead", now);
  if (meaning === "destination_fault" || (isProbe && meaning !== "in_progress")) return retryIn(0);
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

/** The same key and bytes, with a fresh retry schedule and age. */
export function resent(delivery: DeliveryRef, now: number): DeliveryChange {
  return { ...retrying(delivery, now), failures: 0 };
}

export function markedDelivered(delivery: DeliveryRef, now: number): DeliveryChange {
  return ended(delivery, "delivered", now);
}

export function discarded(delivery: DeliveryRef, now: number): DeliveryChange {
  return ended(delivery, "discarded", now);
}

function retrying({ key, revision }: DeliveryRef, at: number): DeliveryChange {
  return { key, revision, status: "retrying", notBefore: at, finishedAt: null };
}

function ended({ key, revision }: DeliveryRef, status: DeliveryStatus, at: number): DeliveryChange {
  return { key, revision, status, notBefore: null, finishedAt: at };
}
