import { SECOND_MS } from "../../base/time.ts";
import type { Destination } from "../../define/destination.ts";
import type { CircuitBreaker } from "../../formats/delivery.ts";
import { allowedPerSecond, isInDoubt } from "./circuit-breaker.ts";

/** Under a rate limit, a consumer books start times this far ahead, and waits for them. */
export const BOOK_AHEAD_MS = SECOND_MS;

/** What all consumers together may do to a destination at this moment. */
export interface Limits {
  inFlight: number;
  /** The least time between the starts of two calls. */
  gapMs: number;
}

export function limitsOf(destination: Destination, breaker: CircuitBreaker, now: number): Limits {
  const perSecond = Math.min(destination.callsPerSecond, allowedPerSecond(breaker, now));
  return {
    inFlight: isInDoubt(breaker) ? 1 : destination.concurrency,
    gapMs: Math.ceil(SECOND_MS / perSecond),
  };
}
