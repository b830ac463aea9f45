import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../../base/time.ts";
import type { CircuitBreaker } from "../../formats/delivery.ts";
import { meaningOf, type Reply } from "./reply.ts";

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

/** How many calls the destination may be sent at once. */
export function allowedCalls({ downSince, resumedAt }: CircuitBreaker, now: number): number {
  if (downSince !== null) return 1;
  if (resumedAt === null || now - resumedAt >= RAMP_MS) return Number.POSITIVE_INFINITY;
  return 1 + Math.floor(Math.max(now - resumedAt, 0) / RAMP_STEP_MS);
}

/** The breaker after one round of calls. */
export function breakerAfter(
  breaker: CircuitBreaker,
  calls: readonly { key: string; reply: Reply }[],
  now: number,
): CircuitBreaker {
  const faults = calls.filter(({ reply }) => meaningOf(reply) === "destination_fault");
  const failures = calls.filter(({ reply }) => meaningOf(reply) === "failed");
  if (faults.length > 0) return opened(breaker, faults, now);
  if (failures.length < calls.length) return closed(breaker, now);

  const suspects = [...new Set([...breaker.suspects, ...failures.map(({ key }) => key)])];
  const isDown = breaker.downSince !== null || suspects.length >= OUTAGE_DELIVERIES;
  return isDown ? opened(breaker, failures, now) : rampingUp({ ...breaker, suspects }, now);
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

function closed({ downSince, resumedAt }: CircuitBreaker, now: number): CircuitBreaker {
  return rampingUp({ ...CLOSED, resumedAt: downSince === null ? resumedAt : now }, now);
}

function rampingUp(breaker: CircuitBreaker, now: number): CircuitBreaker {
  const isResuming = Number.isFinite(allowedCalls(breaker, now));
  return { ...breaker, notBefore: isResuming ? now + SECOND_MS : 0 };
}
