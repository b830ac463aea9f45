export const OPEN_DELIVERY_STATUSES = ["queued", "sending", "retrying"] as const;
/** These wait for an operator, and are never pruned. */
export const STOPPED_DELIVERY_STATUSES = ["dead", "unknown"] as const;
export const FINISHED_DELIVERY_STATUSES = ["delivered", "discarded"] as const;
/** A delivery in one of these blocks the later ones of its order key. */
export const OWED_DELIVERY_STATUSES = [
  ...OPEN_DELIVERY_STATUSES,
  ...STOPPED_DELIVERY_STATUSES,
] as const;
export const DELIVERY_STATUSES = [
  ...OWED_DELIVERY_STATUSES,
  ...FINISHED_DELIVERY_STATUSES,
] as const;

export type DeliveryStatus = (typeof DELIVERY_STATUSES)[number];

export const METHODS = ["POST", "PUT", "PATCH", "DELETE", "GET"] as const;
export type Method = (typeof METHODS)[number];

/** With `none`, the stored body is empty and the call has no body. */
export const BODY_FORMATS = ["json", "form", "none"] as const;
export type BodyFormat = (typeof BODY_FORMATS)[number];

/** What every call of a delivery sends. None of it ever changes. */
export interface CallContent {
  method: Method;
  /** What follows the destination's URL, already escaped: `/orders/7?notify=true`. */
  path: string | null;
  format: BodyFormat;
  body: string;
}

/** Starts the order key that an `ifStale: "drop"` call gets from its row, if it names none. */
export const ROW_ORDER_KEY_PREFIX = "sluice:row:";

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
  /** The keys of the deliveries that have failed or been turned away since the destination last answered well. */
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

/** "PUT /orders/7", as the CLI and the console name a call. */
export function requestLineOf(
  call: Pick<CallContent, "method" | "path"> & { erasedAt?: string },
): string {
  const { method, path, erasedAt } = call;
  if (erasedAt) return `${method} (erased)`;
  return path === null ? method : `${method} ${path}`;
}

/** A call that a preview foresees, in one line. A plain POST is only its body. */
export function describeCall(call: CallContent & { orderKey: string | null }): string {
  const isPlain = call.method === "POST" && call.path === null;
  const order = call.orderKey !== null && `(order key ${call.orderKey})`;
  return [!isPlain && requestLineOf(call), call.body, order].filter(Boolean).join(" ");
}
