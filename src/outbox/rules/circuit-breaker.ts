import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../../base/time.ts";
import { meaningOf, type Reply } from "./reply.ts";

/** So many different deliveries failing in a row are an outage. Fewer may be bad themselves. */
const OUTAGE_DELIVERIES = 3;

/** The pause before the first probe. It doubles with each that fails. */
const FIRST_PROBE_MS = 15 * SECOND_MS;

/** The longest that a recovery goes unnoticed. */
const MAX_PROBE_PAUSE_MS = 5 * MINUTE_MS;

/** The longest that one `Retry-After` may hold the deliveries which it did not answer. */
const MAX_ASKED_PAUSE_MS = HOUR_MS;

/** After an outage, calls resume at one a second, and at one more with each step. */
const RAMP_STEP_MS = 10 * SECOND_MS;
const RAMP_MS = MINUTE_MS;

/** What recent calls say about a destination as a whole. */
export interface Health {
  /** The keys that have failed since it last answered well. */
  suspects: string[];
  /** When Sluice backed off. Null while the destination is taken to be up. */
  downSince: number | null;
  failedProbes: number;
  /** The failure that keeps it backed off. */
  reason: string | null;
  /** No call starts before this. */
  notBefore: number;
  resumedAt: number | null;
}

export const HEALTHY: Health = {
  suspects: [],
  downSince: null,
  failedProbes: 0,
  reason: null,
  notBefore: 0,
  resumedAt: null,
};

/** How many calls the destination can bear at once. */
export function allowedCalls({ downSince, resumedAt }: Health, now: number): number {
  if (downSince !== null) return 1;
  if (resumedAt === null || now - resumedAt >= RAMP_MS) return Number.POSITIVE_INFINITY;
  return 1 + Math.floor(Math.max(now - resumedAt, 0) / RAMP_STEP_MS);
}

/** The health after one round of calls. */
export function healthAfter(
  health: Health,
  calls: readonly { key: string; reply: Reply }[],
  now: number,
): Health {
  const faults = calls.filter(({ reply }) => meaningOf(reply) === "destination_fault");
  const failures = calls.filter(({ reply }) => meaningOf(reply) === "failed");
  if (faults.length > 0) return backedOff(health, faults, now);
  if (failures.length < calls.length) return answering(health, now);

  const suspects = [...new Set([...health.suspects, ...failures.map(({ key }) => key)])];
  const isDown = health.downSince !== null || suspects.length >= OUTAGE_DELIVERIES;
  return isDown ? backedOff(health, failures, now) : paced({ ...health, suspects }, now);
}

function backedOff(health: Health, calls: readonly { reply: Reply }[], now: number): Health {
  const failedProbes = health.downSince === null ? 0 : health.failedProbes + 1;
  const askedMs = Math.max(...calls.map(({ reply }) => reply.retryAfterMs));
  const ownMs = Math.min(FIRST_PROBE_MS * 2 ** failedProbes, MAX_PROBE_PAUSE_MS);
  const reply = calls[0]?.reply;
  return {
    ...HEALTHY,
    downSince: health.downSince ?? now,
    failedProbes,
    reason: reply?.status ? `It answered ${reply.status}.` : (reply?.error ?? null),
    notBefore: now + (askedMs > 0 ? Math.min(askedMs, MAX_ASKED_PAUSE_MS) : ownMs),
  };
}

function answering({ downSince, resumedAt }: Health, now: number): Health {
  return paced({ ...HEALTHY, resumedAt: downSince === null ? resumedAt : now }, now);
}

function paced(health: Health, now: number): Health {
  const isResuming = Number.isFinite(allowedCalls(health, now));
  return { ...health, notBefore: isResuming ? now + SECOND_MS : 0 };
}
