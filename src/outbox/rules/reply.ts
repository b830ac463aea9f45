/** A proxy lost contact with the receiver, which may have acted. 52x are Cloudflare's own. */
const GATEWAY_LOST_STATUSES = [502, 504, 520, 524];

/** What came of one call. */
export interface Reply {
  /** Null if no answer came. */
  status: number | null;
  /** The start of the answer's body. */
  text: string | null;
  /** Why no answer came, or where a redirect led. */
  error: string | null;
  retryAfterMs: number;
  durationMs: number | null;
}

type Meaning =
  | "delivered"
  /** The receiver will never take this delivery. */
  | "refused"
  /** The receiver is well, and still at work on an earlier copy. */
  | "in_progress"
  /** The destination would have failed any delivery, as with a wrong credential or a rate limit. */
  | "destination_fault"
  /** The destination may be down, or may fail on this delivery alone. */
  | "failed";

export function meaningOf({ status, retryAfterMs }: Reply): Meaning {
  if (status === null || status === 408) return "failed";
  if (status >= 200 && status < 300) return "delivered";
  if (status < 400 || status === 401 || status === 429) return "destination_fault";
  if (status === 503 && retryAfterMs > 0) return "destination_fault";
  if (status === 409) return "in_progress";
  return status < 500 ? "refused" : "failed";
}

/** Whether the receiver may have acted on the call without saying so. */
export function isUnknown({ status }: Reply): boolean {
  return status === null || GATEWAY_LOST_STATUSES.includes(status);
}
