import { DAY_MS, SECOND_MS } from "../../base/time.ts";

/** A receiver that asks for more is more likely wrong than down for so long. */
const MAX_RETRY_AFTER_MS = DAY_MS;

/** A proxy's word that it lost the receiver, which may have acted. 52x are Cloudflare's own. */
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
  /** No delivery would have fared better. */
  | "destination_fault"
  /** The destination may be down, or choke on this delivery alone. */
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

/** `Retry-After` is seconds or an HTTP date. Anything else asks for no wait. */
export function retryAfterMs(header: string | null, now: number): number {
  if (header === null) return 0;
  const seconds = Number(header);
  const waitMs = Number.isNaN(seconds) ? Date.parse(header) - now : seconds * SECOND_MS;
  return waitMs > 0 ? Math.min(Math.ceil(waitMs), MAX_RETRY_AFTER_MS) : 0;
}
