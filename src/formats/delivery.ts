export const OPEN_DELIVERY_STATUSES = ["queued", "sending", "retrying"] as const;
/** These wait for an operator, and are never pruned. */
export const STOPPED_DELIVERY_STATUSES = ["dead", "unknown"] as const;
export const FINISHED_DELIVERY_STATUSES = ["delivered", "discarded"] as const;
export const DELIVERY_STATUSES = [
  ...OPEN_DELIVERY_STATUSES,
  ...STOPPED_DELIVERY_STATUSES,
  ...FINISHED_DELIVERY_STATUSES,
] as const;

export type DeliveryStatus = (typeof DELIVERY_STATUSES)[number];

/** One call, as kept in `sluice_deliveries.attempts`. Until it ends, only `number` and `at` are set. */
export interface DeliveryAttempt {
  number: number;
  at: number;
  status: number | null;
  durationMs: number | null;
  reply: string | null;
  error: string | null;
}

/** What recent calls say about a destination as a whole. Kept in `sluice_destinations.health`. */
export interface CircuitBreaker {
  /** The keys of the deliveries that have failed since the destination last answered well. */
  suspects: string[];
  /** When the breaker opened. Null while it is closed, and calls go out as usual. */
  downSince: number | null;
  failedProbes: number;
  /** The failure that keeps the breaker open. */
  reason: string | null;
  /** No call starts before this. */
  notBefore: number;
  /** When the breaker last closed. The rate of calls ramps up from then. */
  resumedAt: number | null;
}
