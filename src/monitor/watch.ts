import { DAY_MS, isoTime, MINUTE_MS, startOf } from "../base/time.ts";
import { callContent } from "../define/call-content.ts";
import { hasSeveralDatabases } from "../define/config.ts";
import type { Context } from "../engine/context.ts";
import { insertDeliveries, type NewDelivery } from "../engine/sql/owed-calls.ts";
import type { Alert } from "../formats/monitor.ts";
import { pointerTo } from "../formats/pointer.ts";
import { sum } from "../formats/totals.ts";
import { findEndpoint } from "../outbox/call.ts";
import { reviewDeadLetterCounts } from "../platform/dead-letter-counts.ts";
import { dispatch } from "../platform/dispatch.ts";
import { classify } from "../platform/failures.ts";
import { countFailedReplays } from "../replay/replays.ts";
import { readGauges } from "./read-gauges.ts";
import { FAILED_REPLAY_MS, lookBack, measureAll } from "./rules/alert-rules.ts";
import { type Review, reviewAlerts } from "./rules/alert-state.ts";
import type { WithLag } from "./rules/gauges.ts";
import { namingDatabase } from "./rules/wording.ts";
import { readSpool } from "./spool.ts";
import { saveMonitor, saveSweptAt } from "./sql/monitor.ts";
import { deleteSamplesBefore, insertSamples, readTotalsAt, type Sample } from "./sql/samples.ts";
import { surveyOthers } from "./survey.ts";

/** Call it only when every duty of the sweep has succeeded: `/health` relies on it. */
export async function recordSweep(context: Context): Promise<Record<string, number>> {
  await context.db.all(saveSweptAt(context.now()));
  return {};
}

/**
 * Samples the counters and reviews the alerts. An alert's state and its delivery commit together,
 * and of two overlapping ticks only one commits, so each firing and recovery is sent once.
 */
export async function watch(context: Context): Promise<Record<string, number>> {
  const { now, monitor, sources, destinations, erasures, databaseBytes, placementFaults } =
    await readGauges(context);
  // A second try, so that one stray error fires no alert.
  const spool = (await readSpool(context)) ?? (await readSpool(context));
  const subjects = [...sources, ...destinations];
  const times = lookBack(now);
  const totalsAt = await readTotalsAt(context.db, subjects, [now, ...Object.values(times)]);
  const failedReplays = await context.db.first(countFailedReplays(now - FAILED_REPLAY_MS));
  const deployment = {
    now,
    subjects,
    totalsAt,
    sources: context.config.sources,
    databaseBytes,
    erasures,
    placementFaults,
    survey: await surveyOthers(context, monitor),
    spool,
    failedReplays: failedReplays?.count ?? 0,
  };
  const measures = measureAll(deployment, context.config.alerts);
  const review = reviewAlerts(monitor.alerts, measures, now);
  const { alerts, deliveries } = await announceAlerts(context, review, now);
  const samples = subjects
    .map((subject) => sampleOf(subject, now))
    .filter((sample) => sample.lagMs > 0 || sum(sample.totals) !== sum(totalsAt(sample, now)));
  const checkpoints = subjects.map(({ checkpoint }) => checkpoint);
  const names = {
    source: sources.map(({ name }) => name),
    destination: destinations.map(({ name }) => name),
  };
  const isFirstOfDay = now % DAY_MS < MINUTE_MS;

  try {
    const [owed] = await context.db.batch([
      insertDeliveries(deliveries, now),
      ...saveMonitor({ revision: monitor.revision, checkpoints, alerts }),
      insertSamples(samples),
      ...samples.map((sample) => deleteSamplesBefore(sample, times.usualFrom)),
      ...reviewDeadLetterCounts(names, { recounts: isFirstOfDay }),
    ]);
    const pointers = owed.map((delivery) => pointerTo("delivery", delivery));
    await dispatch(context, pointers);
  } catch (error) {
    if (classify(error) === "lost_race") return {};
    throw error;
  }

  for (const state of ["fired", "recovered"] as const) {
    for (const { rule, subject, summary } of review[state]) {
      context.log({ event: `alert_${state}`, rule, subject, summary });
    }
  }
  return {
    sampled: samples.length,
    fired: review.fired.length,
    recovered: review.recovered.length,
  };
}

/** A tick may come at any second, so it samples the subject as it was when the minute began. */
function sampleOf({ kind, name, minuteStartTotals, lagMs }: WithLag, now: number): Sample {
  const at = startOf(MINUTE_MS, now);
  return { kind, name, at, totals: minuteStartTotals, lagMs: Math.max(lagMs - (now - at), 0) };
}

/**
 * The deliveries that a review calls for, and the alerts to store with them. Nothing is owed to a
 * destination that has no URL yet, so no backlog grows; what still fires goes out once it has one.
 */
async function announceAlerts(
  context: Context,
  { fired, stillFiring, recovered }: Review,
  now: number,
): Promise<{ alerts: Alert[]; deliveries: NewDelivery[] }> {
  const firing = [...stillFiring, ...fired];
  const { destination } = context.config.alerts;
  if (destination === null || !(await findEndpoint(context, destination)).ok) {
    return { alerts: firing, deliveries: [] };
  }
  // An alert about the alerts destination is not sent: it would queue behind the backlog it reports.
  const isToSend = ({ sent, subject }: Alert): boolean =>
    !sent && !(subject?.kind === "destination" && subject.name === destination);
  const shown = (alert: Alert): Alert =>
    hasSeveralDatabases(context.config) ? namingDatabase(alert, context.db.name) : alert;
  const bodies = [
    ...firing.filter(isToSend).map((alert) => bodyOf("firing", shown(alert), now)),
    ...recovered.filter(({ sent }) => sent).map((alert) => bodyOf("recovered", shown(alert), now)),
  ];
  return {
    alerts: firing.map((alert) => (isToSend(alert) ? { ...alert, sent: true } : alert)),
    deliveries: bodies.map((body) => ({
      ...callContent(body, {}),
      key: `alert_${context.newId()}`,
      destination,
      name: null,
      orderKey: null,
      origin: null,
    })),
  };
}

/** Slack shows `text`. The rest is for programs, which need `at` as calls are unordered. */
function bodyOf(state: "firing" | "recovered", alert: Alert, now: number): object {
  const { rule, subject, database, summary, firedAt } = alert;
  return {
    text: `[Sluice] ${state.toUpperCase()}: ${rule}. ${summary}`,
    alert: {
      state,
      rule,
      subject,
      ...(database && { database }),
      summary,
      firedAt: isoTime(firedAt),
      at: isoTime(now),
    },
  };
}
