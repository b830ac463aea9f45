import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../../base/time.ts";
import type { CircuitBreaker, DeliveryAttempt } from "../../formats/delivery.ts";
import { type Meaning, meaningOf, type Reply, TURNED_AWAY_STATUSES } from "./reply.ts";

/** The breaker opens when this many different deliveries fail in a row. Fewer may just be bad ones. */
const OUTAGE_DELIVERIES = 3;

/** An open breaker lets one call through as a probe. This back-off doubles with each failed probe. */
const FIRST_PROBE_MS = 15 * SECOND_MS;

/** The longest back-off, and so the longest that a recovery goes unnoticed. */
const MAX_PROBE_PAUSE_MS = 5 * MINUTE_MS;

/** The longest that one `Retry-After` may hold up the destination's other deliveries. */
const MAX_ASKED_PAUSE_MS = HOUR_MS;

/** After an outage, calls resume at one a second, and at one more with each step. */
const RAMP_STEP_MS = 10 * SECOND_MS;
const RAMP_MS = MINUTE_MS;

export const CLOSED: CircuitBreaker = {
  suspects: [],
  downSince: null,
  failedProbes: 0,
  reason: null,
  notBefore: 0,
  resumedAt: null,
};

/** Whether it is down, or so many deliveries in a row have failed that it may be. */
export function isInDoubt({ downSince, suspects }: CircuitBreaker): boolean {
  return downSince !== null || suspects.length >= OUTAGE_DELIVERIES;
}

function isRampingUp({ resumedAt }: CircuitBreaker, now: number): boolean {
  return resumedAt !== null && now - resumedAt < RAMP_MS;
}

export function allowedPerSecond(breaker: CircuitBreaker, now: number): number {
  if (breaker.downSince !== null) return 1;
  if (!isRampingUp(breaker, now)) return Number.POSITIVE_INFINITY;
  return 1 + Math.floor(Math.max(now - (breaker.resumedAt ?? now), 0) / RAMP_STEP_MS);
}

export interface JudgedCall {
  key: string;
  reply: Reply;
  meaning: Meaning;
  /** It was started while the breaker was open. */
  isProbe: boolean;
}

/**
 * The meaning of a reply. Being turned away is the delivery's own fault if the destination has just
 * passed a probe, or has taken another call since it last turned this one away. Otherwise a run of
 * missing records would open the breaker again and again.
 */
export function judge(
  { reply, isProbe }: Pick<JudgedCall, "reply" | "isProbe">,
  previous: DeliveryAttempt | undefined,
  { breaker, lastDeliveredAt }: { breaker: CircuitBreaker; lastDeliveredAt: number | null },
  now: number,
): Meaning {
  const meaning = meaningOf(reply);
  if (meaning !== "turned_away" || isProbe) return meaning;
  const isSingledOut =
    previous !== undefined &&
    TURNED_AWAY_STATUSES.includes(previous.status ?? 0) &&
    (lastDeliveredAt ?? 0) >= previous.at;
  return isSingledOut || isRampingUp(breaker, now) ? "refused" : meaning;
}

/**
 * The breaker after some answers. Failures open it only once the consumer has no other call in
 * flight, as any of those may yet show that the destination is well. Only a probe closes it.
 */
export function breakerAfter(
  breaker: CircuitBreaker,
  answered: readonly JudgedCall[],
  { now, isLast }: { now: number; isLast: boolean },
): CircuitBreaker {
  const isOpen = breaker.downSince !== null;
  const calls = answered.filter(
    ({ meaning, isProbe }) => meaning !== "unrecorded" && (isProbe || !isOpen),
  );
  if (calls.length === 0) return breaker;
  const faults = calls.filter(({ meaning }) => meaning === "destination_fault");
  const failures = calls.filter(({ meaning }) => meaning === "failed" || meaning === "turned_away");
  if (faults.length > 0) return opened(breaker, faults, now);
  if (failures.length < calls.length) {
    return { ...CLOSED, resumedAt: isOpen ? now : breaker.resumedAt };
  }
  const suspects = [...new Set([...breaker.suspects, ...failures.map(({ key }) => key)])];
  const doubted = { ...breaker, suspects };
  return isOpen || (isLast && isInDoubt(doubted)) ? opened(breaker, failures, now) : doubted;
}

function opened(
  breaker: CircuitBreaker,
  calls: readonly { reply: Reply }[],
  now: number,
): CircuitBreaker {
  const failedProbes = breaker.downSince === null ? 0 : breaker.failedProbes + 1;
  const askedMs = Math.max(...calls.map(({ reply }) => reply.retryAfterMs));
  const ownMs = Math.min(FIRST_PROBE_MS * 2 ** failedProbes, MAX_PROBE_PAUSE_MS);
  const reply = calls[0]?.reply;
  return {
    ...CLOSED,
    downSince: breaker.downSince ?? now,
    failedProbes,
    reason: reply?.status ? `It answered ${reply.status}.` : (reply?.error ?? null),
    notBefore: now + (askedMs > 0 ? Math.min(askedMs, MAX_ASKED_PAUSE_MS) : ownMs),
  };
}
