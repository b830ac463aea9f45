import { DAY_MS, HOUR_MS, MINUTE_MS } from "../../base/time.ts";
import type { AlertThresholds } from "../../define/alert-options.ts";
import { ALERT_RULES, type Alert, type Subject } from "../../formats/monitor.ts";
import {
  duplicatesIn,
  type Fraction,
  growth,
  refusalsIn,
  retriesIn,
  share,
  sum,
  type Totals,
} from "../../formats/totals.ts";
import {
  type ErasureGauges,
  RECENT_MS,
  type SpoolReading,
  type TotalsAt,
  type WithLag,
} from "./gauges.ts";
import {
  BUCKET_UNLISTED,
  blockedNote,
  counted,
  failedErasuresSummary,
  minutes,
  RECENT,
  runningErasuresSummary,
  spoolSummary,
  titleOf,
} from "./wording.ts";

/** Queues ends a consumer after 15 minutes, so no healthy one goes longer without a commit. */
const STUCK_AFTER_MS = 15 * MINUTE_MS;

/** How long a flagged `once` keeps its alert firing. No action clears the flag. */
const FLAGGED_MS = HOUR_MS;

/** How long a failed replay keeps its alert firing. Its status stays `failed` for good. */
export const FAILED_REPLAY_MS = HOUR_MS;

/** The period before the recent one that says what is usual. A day evens out the daily cycle. */
const USUAL_MS = DAY_MS;

/** A share of fewer items or attempts than this is noise. */
const MIN_COUNT_FOR_SHARE = 20;

const NO_BUCKET = "The Worker has no bucket now. What one held stays there.";

/** What a rule about a source or destination can see. */
interface Trend extends WithLag {
  now: number;
  silentAfterMinutes: number;
  /** How much each counter grew in the recent period, and in the day before that. */
  recent: Totals;
  usual: Totals;
  flagged: number;
}

/** What a rule about the whole deployment can see. */
interface Deployment {
  now: number;
  databaseBytes: number;
  failedReplays: number;
  erasures: ErasureGauges;
  spool: SpoolReading;
  subjects: readonly WithLag[];
  /** Answers for the times in `lookBack`. */
  totalsAt: TotalsAt;
  sources: ReadonlyMap<string, { silentAfterMinutes?: number }>;
}

/** An alert fires when `value` reaches `threshold`. */
interface Level {
  /** Null if it could not be measured. The alert then stays as it is. */
  value: number | null;
  threshold: number;
  summary: string;
}

export type Measure = Level & Pick<Alert, "rule" | "subject">;

type Rules<Facts> = { [Rule in Alert["rule"]]?: (facts: Facts, limits: AlertThresholds) => Level };

// To add a rule, write its function, list it in one of these, and add its name to ALERT_RULES.

const DESTINATION_RULES: Rules<Trend> = { stuck, lag, dead_letters: deadLetters };

const SOURCE_RULES: Rules<Trend> = {
  ...DESTINATION_RULES,
  flagged,
  duplicates,
  retries,
  refusals,
  silent,
  held_snapshots: heldSnapshots,
};

const DEPLOYMENT_RULES: Rules<Deployment> = {
  database_size: databaseSize,
  replay_failed: replayFailed,
  requests_spooled: requestsSpooled,
  bucket_unreachable: bucketUnreachable,
  erasure_failed: erasureFailed,
  erasure_slow: erasureSlow,
};

/** The times at which the rules need totals. No alert or chart looks back beyond `usualFrom`. */
export function lookBack(now: number): Record<"recentFrom" | "flaggedFrom" | "usualFrom", number> {
  const recentFrom = now - RECENT_MS;
  return { recentFrom, flaggedFrom: now - FLAGGED_MS, usualFrom: recentFrom - USUAL_MS };
}

/** Measures every rule, for every subject that it applies to. */
export function measureAll(deployment: Deployment, thresholds: AlertThresholds): Measure[] {
  const measure = <Facts>(rules: Rules<Facts>, facts: Facts, subject: Subject | null): Measure[] =>
    ALERT_RULES.flatMap((rule) => {
      const level = rules[rule]?.(facts, thresholds);
      return level ? [{ rule, ...level, subject }] : [];
    });
  const ofSubjects = deployment.subjects.flatMap((gauges) => {
    const { kind, name } = gauges;
    const rules = kind === "source" ? SOURCE_RULES : DESTINATION_RULES;
    return measure(rules, trendOf(gauges, deployment), { kind, name });
  });
  return [...ofSubjects, ...measure(DEPLOYMENT_RULES, deployment, null)];
}

function trendOf(gauges: WithLag, { now, totalsAt, sources }: Deployment): Trend {
  const { recentFrom, flaggedFrom, usualFrom } = lookBack(now);
  return {
    ...gauges,
    now,
    silentAfterMinutes: sources.get(gauges.name)?.silentAfterMinutes ?? Infinity,
    recent: growth(totalsAt(gauges, recentFrom), gauges.totals),
    usual: growth(totalsAt(gauges, usualFrom), totalsAt(gauges, recentFrom)),
    flagged: growth(totalsAt(gauges, flaggedFrom), gauges.totals).flagged ?? 0,
  };
}

function databaseSize({ databaseBytes }: Deployment, thresholds: AlertThresholds): Level {
  const value = databaseBytes / 1_000_000;
  const summary = `The database holds ${Math.round(value)} MB. Every write fails once it is full.`;
  return { value, threshold: thresholds.databaseMegabytes, summary };
}

function replayFailed({ failedReplays }: Deployment): Level {
  const summary = `In the last hour, ${counted(failedReplays, "replay")} failed.`;
  return { value: failedReplays, threshold: 1, summary };
}

function requestsSpooled({ spool, now }: Deployment, { spooledMinutes }: AlertThresholds): Level {
  const threshold = spooledMinutes * MINUTE_MS;
  if (spool === null) return { value: null, threshold, summary: BUCKET_UNLISTED };
  if (spool === undefined) return { value: 0, threshold, summary: NO_BUCKET };
  return { value: now - (spool.oldestAt ?? now), threshold, summary: spoolSummary(spool, now) };
}

function bucketUnreachable({ spool }: Deployment): Level {
  if (spool === null) return { value: 1, threshold: 1, summary: BUCKET_UNLISTED };
  return { value: 0, threshold: 1, summary: spool ? "The bucket can be listed." : NO_BUCKET };
}

function erasureFailed({ erasures }: Deployment): Level {
  return { value: erasures.failed, threshold: 1, summary: failedErasuresSummary(erasures) };
}

function erasureSlow({ erasures, now }: Deployment, { erasureMinutes }: AlertThresholds): Level {
  return {
    value: now - (erasures.oldestRunningAt ?? now),
    threshold: erasureMinutes * MINUTE_MS,
    summary: runningErasuresSummary(erasures, now),
  };
}

function stuck(trend: Trend): Level {
  const { stalledMs, backlog } = trend;
  const stall = `has not moved its due work for ${minutes(stalledMs)}`;
  const summary = `${titleOf(trend)} ${stall}; the backlog is ${backlog}.`;
  return { value: stalledMs, threshold: STUCK_AFTER_MS, summary };
}

function lag(trend: Trend, { lagMinutes }: AlertThresholds): Level {
  const { lagMs, backlog, held } = trend;
  const hold = held ? ` It is ${held.code.replace("_", " ")}.` : "";
  const behind = `${titleOf(trend)} is ${minutes(lagMs)} behind; the backlog is ${backlog}.`;
  return {
    value: held?.code === "paused" ? 0 : lagMs,
    threshold: lagMinutes * MINUTE_MS,
    summary: behind + hold + blockedNote(trend),
  };
}

function deadLetters(trend: Trend, thresholds: AlertThresholds): Level {
  const value = trend.deadLetters;
  const summary = `${titleOf(trend)} has ${counted(value, "dead letter")}.${blockedNote(trend)}`;
  return { value, threshold: thresholds.deadLetters, summary };
}

function heldSnapshots({ name, heldSnapshots: value = 0 }: Trend): Level {
  const summary = `Source ${name} has ${counted(value, "snapshot")} whose deletes wait for an operator.`;
  return { value, threshold: 1, summary };
}

function flagged({ name, flagged: value }: Trend, thresholds: AlertThresholds): Level {
  const repeats = `${counted(value, "repeat")} of a business key in source ${name}`;
  const summary = `In the last hour, ${repeats} asked for different actions.`;
  return { value, threshold: thresholds.flagged, summary };
}

function duplicates({ name, recent, usual }: Trend, thresholds: AlertThresholds): Level {
  const rise = shareRise(
    `items of source ${name} were duplicates`,
    duplicatesIn(recent),
    duplicatesIn(usual),
  );
  return { threshold: thresholds.duplicateShareRise, ...rise };
}

function retries({ name, recent, usual }: Trend, thresholds: AlertThresholds): Level {
  const rise = shareRise(`attempts of source ${name} failed`, retriesIn(recent), retriesIn(usual));
  return { threshold: thresholds.retryShareRise, ...rise };
}

function shareRise(
  what: string,
  recent: Fraction,
  usual: Fraction,
): Pick<Level, "value" | "summary"> {
  const percent = Math.round(share(usual) * 100);
  return {
    value: recent.whole < MIN_COUNT_FOR_SHARE ? 0 : share(recent) - share(usual),
    summary: `In ${RECENT}, ${recent.part} of ${recent.whole} ${what}; ${percent}% is usual.`,
  };
}

function refusals({ name, recent, usual }: Trend, thresholds: AlertThresholds): Level {
  const byCode = Object.entries(refusalsIn(recent)).filter(([, count]) => count > 0);
  const reasons = byCode.map(([code, count]) => `${count} ${code}`).join(", ") || "none";
  const perMinute = (totals: Totals, ms: number): number =>
    sum(refusalsIn(totals)) / (ms / MINUTE_MS);
  return {
    value: perMinute(recent, RECENT_MS) - perMinute(usual, USUAL_MS),
    threshold: thresholds.refusalsPerMinuteRise,
    summary: `Refusals by source ${name} in ${RECENT}: ${reasons}.`,
  };
}

function silent({ name, lastActivityAt, checkpoint, silentAfterMinutes, now }: Trend): Level {
  const value = now - (lastActivityAt ?? checkpoint.firstSeenAt);
  const summary =
    lastActivityAt === null
      ? `Source ${name} has had no request in the ${minutes(value)} since it was deployed.`
      : `Source ${name} had its last request ${minutes(value)} ago.`;
  return { value, threshold: silentAfterMinutes * MINUTE_MS, summary };
}
