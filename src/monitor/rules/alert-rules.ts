import { DAY_MS, HOUR_MS, MINUTE_MS } from "../../base/time.ts";
import type { AlertThresholds } from "../../define/alert-options.ts";
import { ALERT_RULES, type Subject } from "../../formats/monitor.ts";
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
import { DEPLOYMENT_RULES, type Deployment } from "./deployment-alerts.ts";
import { latest, RECENT_MS, type WithLag } from "./gauges.ts";
import type { Level, Measure, Rules } from "./measure.ts";
import { blockedNote, counted, minutes, RECENT, titleOf } from "./wording.ts";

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

/** What a rule about a source or destination can see. */
interface Trend extends WithLag {
  now: number;
  silentAfterMinutes: number;
  /** No database that might have had a request is unheard of. */
  knowsLastRequest: boolean;
  /** How much each counter grew in the recent period, and in the day before that. */
  recent: Totals;
  usual: Totals;
  flagged: number;
}

// To add a rule, write its function, list it in one of these or in DEPLOYMENT_RULES,
// and add its name to ALERT_RULES.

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
  const ofDatabases = deployment.survey.databases.map(
    ({ name, fault }): Measure => ({
      rule: "database_down",
      subject: null,
      database: name,
      value: Number(fault !== null),
      threshold: 1,
      summary: `Database ${name} ${fault ?? "works."}`,
    }),
  );
  return [...ofSubjects, ...measure(DEPLOYMENT_RULES, deployment, null), ...ofDatabases];
}

function trendOf(gauges: WithLag, { now, totalsAt, sources, survey }: Deployment): Trend {
  const { recentFrom, flaggedFrom, usualFrom } = lookBack(now);
  return {
    ...gauges,
    now,
    lastActivityAt: latest(gauges.lastActivityAt, survey.lastRequests?.get(gauges.name) ?? null),
    knowsLastRequest: survey.lastRequests !== undefined,
    silentAfterMinutes: sources.get(gauges.name)?.silentAfterMinutes ?? Infinity,
    recent: growth(totalsAt(gauges, recentFrom), gauges.totals),
    usual: growth(totalsAt(gauges, usualFrom), totalsAt(gauges, recentFrom)),
    flagged: growth(totalsAt(gauges, flaggedFrom), gauges.totals).flagged ?? 0,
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

function silent(trend: Trend): Level {
  const { name, lastActivityAt, checkpoint, silentAfterMinutes, now } = trend;
  const value = now - (lastActivityAt ?? checkpoint.firstSeenAt);
  const summary =
    lastActivityAt === null
      ? `Source ${name} has had no request in the ${minutes(value)} since it was deployed.`
      : `Source ${name} had its last request ${minutes(value)} ago.`;
  const threshold = silentAfterMinutes * MINUTE_MS;
  return { value: trend.knowsLastRequest ? value : null, threshold, summary };
}
