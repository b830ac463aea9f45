import { SECOND_MS } from "../../base/time.ts";
import type { Destination } from "../../define/destination.ts";
import type { DeliveryStatus } from "../../formats/delivery.ts";
import { isUnknown, meaningOf, type Reply } from "./reply.ts";

/** The time, beyond its timeout, that a call has to be recorded before it is taken for crashed. */
const RECORD_GRACE_MS = 45 * SECOND_MS;

/** The newest attempts that a delivery remembers. Probes and resends have no other bound. */
const KEPT_ATTEMPTS = 20;

/** The share by which a pause may be cut, so that what failed together does not return together. */
const JITTER = 0.2;

interface DeliveryAttempt {
  number: number;
  at: number;
  status: number | null;
  durationMs: number | null;
  reply: string | null;
  error: string | null;
}

/** The part of a delivery that changes. */
export interface DeliveryState {
  key: string;
  status: DeliveryStatus;
  /** Rises with every change. A change is saved only over the generation that it started from. */
  generation: number;
  attempts: DeliveryAttempt[];
  /** Steps of the retry schedule used up since it was created or resent. */
  failures: number;
  /** When the lease ends (`sending`), or the next attempt may start (`retrying`). */
  notBefore: number | null;
  finishedAt: number | null;
}

/** The attempt is on record before the call, as a crash reaches no `catch`. */
export function started(delivery: DeliveryState, to: Destination, now: number): DeliveryState {
  const number = (delivery.attempts.at(-1)?.number ?? 0) + 1;
  const attempt = { number, at: now, status: null, durationMs: null, reply: null, error: null };
  return {
    ...delivery,
    status: "sending",
    attempts: [...delivery.attempts, attempt].slice(-KEPT_ATTEMPTS),
    notBefore: now + to.timeoutMs + RECORD_GRACE_MS,
  };
}

interface Circumstances {
  destination: Destination;
  /** The destination was known to be down, so a failure is not held against the delivery. */
  isProbe: boolean;
  now: number;
  /** From 0 to 1. */
  random: number;
}

export function answered(
  delivery: DeliveryState,
  reply: Reply,
  { destination, isProbe, now, random }: Circumstances,
): DeliveryState {
  const { status, durationMs, text, error } = reply;
  const attempts = delivery.attempts.map((attempt, position, all) =>
    position === all.length - 1 ? { ...attempt, status, durationMs, reply: text, error } : attempt,
  );
  const ended = (status: DeliveryStatus): DeliveryState => ({
    ...delivery,
    status,
    attempts,
    notBefore: null,
    finishedAt: now,
  });
  const retried = (pauseMs: number, failures: number): DeliveryState => ({
    ...delivery,
    status: "retrying",
    attempts,
    failures,
    notBefore: now + Math.max(Math.round(pauseMs), reply.retryAfterMs),
  });

  const meaning = meaningOf(reply);
  if (meaning === "delivered") return ended("delivered");
  if (meaning === "refused") return ended("dead");
  if (isUnknown(reply) && destination.ifUnknown === "stop") return ended("unknown");
  if (isProbe && meaning !== "in_progress") return retried(0, delivery.failures);
  const pauseMs = destination.retryDelaysMs[delivery.failures];
  if (pauseMs === undefined) return ended("dead");
  return retried(pauseMs * (1 - JITTER * random), delivery.failures + 1);
}
