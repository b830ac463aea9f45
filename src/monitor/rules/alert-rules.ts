import { DAY_MS, HOUR_MS, MINUTE_MS } from "../../base/time.ts";
import type { AlertThresholds } from "../../define/alert-options.ts";
import {
  duplicatesIn,
  type Fraction,
  refusalsIn,
  retriesIn,
  share,
  sum,
  type Totals,
} from "../../formats/totals.ts";
import { type Gauges, RECENT_MS, type Reading } from "./gauges.ts";

export const ALERT_RULES = [
  "stuck",
  "lag",
  "dead_letters",
  "flagged",
  "duplicates",
  "retries",
  "refusals",
  "silent",
  "database_size",
  "replay_failed",
] as const;

/** Queues ends a consumer after 15 minutes, so no healthy one goes longer without a commit. */
const STUCK_AFTER_MS = 15 * MINUTE_MS;

/** How long a flagged `once` keeps its alert up. Nothing resolves one, so time must. */
export const FLAGGED_MS = HOUR_MS;

/** How long a failed replay keeps its alert up. It stays failed, even once another has done its work. */
export const FAILED_REPLAY_MS = HOUR_MS;

/** The period before the recent one that says what is usual. A day evens out the daily cycle. */
export const USUAL_MS = DAY_MS;

/** A share of fewer items or attempts than this is noise. */
const MIN_SAMPLE_SIZE = 20;

const RECENT = `the last ${RECENT_MS / MINUTE_MS} minutes`;

/** A reading with what its counters did lately. */
interface Trend extends Reading {
  recent: Totals;
  usual: Totals;
  flagged: number;
}

/** One rule, measured for one subject. Its summary holds names and numbers, never a payload. */
export interface Measure {
  rule: (typeof ALERT_RULES)[number];
  /** Null for the deployment as a whole. */
  subject: Pick<Gauges, "kind" | "name"> | null;
  value: number;
  threshold: number;
  /** Names the subject. True on either side of the threshold, as it is sent on recovery too. */
  summary: string;
}

type Finding = Omit<Measure, "subject">;

export function measureSubject(
  trend: Trend,
  thresholds: AlertThresholds,
  silentAfterMinutes: number | undefined,
  now: number,
): Measure[] {
  const findings = [stuck(trend), lag(trend, thresholds), deadLetters(trend, thresholds)];
  if (trend.kind === "source") {
    findings.push(
      flagged(trend, thresholds),
      duplicates(trend, thresholds),
      retries(trend, thresholds),
      refusals(trend, thresholds),
      silent(trend, silentAfterMinutes ?? Infinity, now),
    );
  }
  const subject = { kind: trend.kind, name: trend.name };
  return findings.map((finding) => ({ ...finding, subject }));
}

export function measureDatabase(sizeBytes: number, thresholds: AlertThresholds): Measure {
  const value = sizeBytes / 1_000_000;
  const threshold = thresholds.databaseMegabytes;
  const summary = `The database holds ${Math.round(value)} MB. Every write fails once it is full.`;
  return { rule: "database_size", subject: null, value, threshold, summary };
}

export function measureReplays(failed: number): Measure {
  const summary = `In the last hour, ${counted(failed, "replay")} failed.`;
  return { rule: "replay_failed", subject: null, value: failed, threshold: 1, summary };
}

/** "Source purchases", to begin a sentence. */
export function titleOf({ kind, name }: Pick<Gauges, "kind" | "name">): string {
  return `${kind === "source" ? "Source" : "Destination"} ${name}`;
}

function stuck(trend: Trend): Finding {
  const { stalledMs, backlog } = trend;
  const stall = `has not moved its due work for ${minutes(stalledMs)}`;
  const summary = `${titleOf(trend)} ${stall}; the backlog is ${backlog}.`;
  return { rule: "stuck", value: stalledMs, threshold: STUCK_AFTER_MS, summary };
}

function lag(trend: Trend, { lagMinutes }: AlertThresholds): Finding {
  const { lagMs, backlog, held } = trend;
  const hold = held ? ` It is ${held.code.replace("_", " ")}.` : "";
  return {
    rule: "lag",
    value: held?.code === "paused" ? 0 : lagMs,
    threshold: lagMinutes * MINUTE_MS,
    summary: `${titleOf(trend)} is ${minutes(lagMs)} behind; the backlog is ${backlog}.${hold}`,
  };
}

function deadLetters(trend: Trend, thresholds: AlertThresholds): Finding {
  const value = trend.deadLetters;
  const summary = `${titleOf(trend)} has ${counted(value, "dead letter")}.`;
  return { rule: "dead_letters", value, threshold: thresholds.deadLetters, summary };
}

function flagged({ name, flagged: value }: Trend, thresholds: AlertThresholds): Finding {
  const repeats = `${counted(value, "repeat")} of a business key in source ${name}`;
  const summary = `In the last hour, ${repeats} asked for different actions.`;
  return { rule: "flagged", value, threshold: thresholds.flagged, summary };
}

function duplicates({ name, recent, usual }: Trend, thresholds: AlertThresholds): Finding {
  const rise = shareRise(
    `items of source ${name} were duplicates`,
    duplicatesIn(recent),
    duplicatesIn(usual),
  );
  return { rule: "duplicates", threshold: thresholds.duplicateShareRise, ...rise };
}

function retries({ name, recent, usual }: Trend, thresholds: AlertThresholds): Finding {
  const rise = shareRise(`attempts of source ${name} failed`, retriesIn(recent), retriesIn(usual));
  return { rule: "retries", threshold: thresholds.retryShareRise, ...rise };
}

function shareRise(
  what: string,
  recent: Fraction,
  usual: Fraction,
): Pick<Finding, "value" | "summary"> {
  const percent = Math.round(share(usual) * 100);
  return {
    value: recent.whole < MIN_SAMPLE_SIZE ? 0 : share(recent) - share(usual),
    summary: `In ${RECENT}, ${recent.part} of ${recent.whole} ${what}; ${percent}% is usual.`,
  };
}

function refusals({ name, recent, usual }: Trend, thresholds: AlertThresholds): Finding {
  const byCode = Object.entries(refusalsIn(recent)).filter(([, count]) => count > 0);
  const reasons = byCode.map(([code, count]) => `${count} ${code}`).join(", ") || "none";
  const perMinute = (totals: Totals, ms: number): number =>
    sum(refusalsIn(totals)) / (ms / MINUTE_MS);
  return {
    rule: "refusals",
    value: perMinute(recent, RECENT_MS) - perMinute(usual, USUAL_MS),
    threshold: thresholds.refusalsPerMinuteRise,
    summary: `Refusals by source ${name} in ${RECENT}: ${reasons}.`,
  };
}

function silent({ name, lastActivityAt, mark }: Trend, afterMinutes: number, now: number): Finding {
  const value = now - (lastActivityAt ?? mark.firstSeenAt);
  const summary =
    lastActivityAt === null
      ? `Source ${name} has had no request in the ${minutes(value)} since it was deployed.`
      : `Source ${name} had its last request ${minutes(value)} ago.`;
  return { rule: "silent", value, threshold: afterMinutes * MINUTE_MS, summary };
}

function minutes(ms: number): string {
  return counted(Math.floor(ms / MINUTE_MS), "minute");
}

function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}
