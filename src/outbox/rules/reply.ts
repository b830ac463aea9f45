/** A proxy lost contact with the receiver, which may have acted. 52x are Cloudflare's own. */
const GATEWAY_LOST_STATUSES = [502, 504, 520, 524];

/** The receiver is well, and still at work on an earlier copy of the call. */
const IN_PROGRESS_STATUS = 409;

/** After one of these, as after no answer, the receiver may yet act on the call. */
export const UNSETTLED_STATUSES = [...GATEWAY_LOST_STATUSES, IN_PROGRESS_STATUS];

/** What one missing record gets, and also what every call to a wrong URL or account gets. */
export const TURNED_AWAY_STATUSES = [403, 404, 405, 410];

/** What came of one call. */
export interface Reply {
  /** Null if no answer came. */
  status: number | null;
  /** The start of the answer's body. */
  text: string | null;
  /** Why no answer came, or where a redirect led. */
  error: string | null;
  retryAfterMs: number;
  /** Null if Sluice lost track of the call. */
  durationMs: number | null;
}

export type Meaning =
  | "delivered"
  /** The receiver will never take this delivery. */
  | "refused"
  /** Refused, unless other deliveries are turned away too. */
  | "turned_away"
  | "in_progress"
  /** Sluice failed to record the answer, which says nothing about the destination. */
  | "unrecorded"
  /** The destination would have failed any delivery, as with a wrong credential or a rate limit. */
  | "destination_fault"
  /** The destination may be down, or may fail on this delivery alone. */
  | "failed";

export function meaningOf({ status, retryAfterMs, durationMs }: Reply): Meaning {
  if (durationMs === null) return "unrecorded";
  if (status === null || status === 408) return "failed";
  if (status >= 200 && status < 300) return "delivered";
  if (status < 400 || status === 401 || status === 429) return "destination_fault";
  if (status === 503 && retryAfterMs > 0) return "destination_fault";
  if (status === IN_PROGRESS_STATUS) return "in_progress";
  if (TURNED_AWAY_STATUSES.includes(status)) return "turned_away";
  return status < 500 ? "refused" : "failed";
}

/** Whether the receiver may have acted on the call without saying so. */
export function isUnknown({ status }: Reply): boolean {
  return status === null || GATEWAY_LOST_STATUSES.includes(status);
}
