import { MINUTE_MS } from "../../base/time.ts";
import type { Alert, Subject } from "../../formats/monitor.ts";
import {
  type ErasureGauges,
  type Gauges,
  holdsRequests,
  RECENT_MS,
  type SpoolGauges,
  WATCHED_ERASURES,
} from "./gauges.ts";

export const RECENT = `the last ${RECENT_MS / MINUTE_MS} minutes`;

/** "Source purchases", to begin a sentence. */
export function titleOf({ kind, name }: Subject): string {
  return `${kind === "source" ? "Source" : "Destination"} ${name}`;
}

/** A sentence to append, if any call is blocked. */
export function blockedNote({ blocked }: Gauges): string {
  return blocked ? ` Order keys block ${counted(blocked, "call")}.` : "";
}

// A concern and the alert of the same name share these. They are true at recovery too.

export const BUCKET_UNLISTED =
  "The bucket could not be listed, so what it holds is unknown. The doctor has the cause.";

export function spoolSummary(spool: SpoolGauges, now: number): string {
  if (!holdsRequests(spool)) return "The bucket holds no request that D1 has yet to take.";
  const count = `${spool.isCut ? "at least " : ""}${counted(spool.requests, "request")}`;
  const heldMs = now - (spool.oldestAt ?? now);
  const age = heldMs < MINUTE_MS ? "under a minute" : minutes(heldMs);
  return `The bucket holds ${count} that D1 has yet to take; the oldest came ${age} ago.`;
}

export function failedErasuresSummary({ failed }: ErasureGauges): string {
  if (failed === 0) return `None of the last ${WATCHED_ERASURES} erasures is left to repeat.`;
  return `${counted(failed, "erasure")} failed, so personal data remains. Fix the cause, and erase again.`;
}

export function runningErasuresSummary(erasures: ErasureGauges, now: number): string {
  const { running, retrying, oldestRunningAt } = erasures;
  if (oldestRunningAt === null) return "No erasure is running.";
  const errors = retrying > 0 ? ` The latest step of ${counted(retrying, "erasure")} failed.` : "";
  const age = minutes(Math.max(now - oldestRunningAt, 0));
  return `Sluice has yet to finish ${counted(running, "erasure")}; the oldest began ${age} ago.${errors}`;
}

export function placementSummary(faults: readonly { summary: string }[]): string {
  const all = faults.map(({ summary }) => summary).join(" ");
  return all || "Every source and tenant lives where the configuration says.";
}

/** For a Worker with several databases, each of which has alerts of its own. */
export function namingDatabase(alert: Alert, database: string): Alert {
  return alert.database ? alert : { ...alert, database, summary: `${database}: ${alert.summary}` };
}

export function minutes(ms: number): string {
  return counted(Math.floor(ms / MINUTE_MS), "minute");
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}
