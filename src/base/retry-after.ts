import { DAY_MS, SECOND_MS } from "./time.ts";

/** A server that asks for more is more likely wrong than down for so long. */
const MAX_RETRY_AFTER_MS = DAY_MS;

/** `Retry-After` is seconds or an HTTP date. Anything else asks for no wait. */
export function retryAfterMs(header: string | null, now: number): number {
  if (header === null) return 0;
  const seconds = Number(header);
  const waitMs = Number.isNaN(seconds) ? Date.parse(header) - now : seconds * SECOND_MS;
  return waitMs > 0 ? Math.min(Math.ceil(waitMs), MAX_RETRY_AFTER_MS) : 0;
}
