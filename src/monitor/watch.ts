import { MINUTE_MS } from "../base/time.ts";
import type { Context } from "../engine/context.ts";
import { insertDeliveries } from "../engine/sql/owed-calls.ts";
import { pointerTo } from "../formats/pointer.ts";
import { growth, sum } from "../formats/totals.ts";
import { classify } from "../platform/database.ts";
import { dispatch } from "../platform/dispatch.ts";
import { countFailedReplays } from "../replay/replays.ts";
import { announceAlerts } from "./announce-alerts.ts";
import { readGauges } from "./read-gauges.ts";
import {
  FAILED_REPLAY_MS,
  FLAGGED_MS,
  type Measure,
  measureDatabase,
  measureReplays,
  measureSubject,
  USUAL_MS,
} from "./rules/alert-rules.ts";
import { reviewAlerts } from "./rules/alert-state.ts";
import { RECENT_MS, type Reading } from "./rules/gauges.ts";
import { saveMonitor, saveSweptAt } from "./sql/monitor.ts";
import { deleteSamplesBefore, insertSamples, readTotalsAt, type TotalsAt } from "./sql/samples.ts";

/** Call it only when every duty of the sweep has succeeded: `/health` takes its word. */
export async function recordSweep(context: Context): Promise<Record<string, number>> {
  await context.db.all(saveSweptAt(context.now()));
  return {};
}

/**
 * Samples the counters and reviews the alerts. An alert's state and its delivery commit together,
 * and of two overlapping ticks only one commits, so each firing and recovery is sent once.
 */
export async function watch(context: Context): Promise<Record<string, number>> {
  const { now, monitor, sources, destinations } = await readGauges(context);
  const readings = [...sources, ...destinations];
  const times = lookBack(now);
  const totalsAt = await readTotalsAt(context.db, readings, [now, ...Object.values(times)]);
  const failedReplays = await context.db.first(countFailedReplays(now - FAILED_REPLAY_MS));
  const measures = [
    ...readings.flatMap((reading) => measure(context, reading, totalsAt, now)),
    measureDatabase(context.db.sizeBytes, context.config.alerts),
    measureReplays(failedReplays?.count ?? 0),
  ];
  const review = reviewAlerts(monitor.alerts, measures, now);
  const { alerts, deliveries } = await announceAlerts(context, review, now);
  const samples = readings
    .filter((reading) => reading.lagMs > 0 || sum(reading.totals) !== sum(totalsAt(reading, now)))
    .map(({ kind, name, totals, lagMs }) => ({ kind, name, totals, lagMs }));
  const marks = readings.map(({ mark }) => mark);

  try {
    const [owed] = await context.db.batch([
      insertDeliveries(deliveries, now),
      ...saveMonitor({ revision: monitor.revision, marks, alerts }),
      insertSamples(samples, now - (now % MINUTE_MS)),
      ...samples.map((sample) => deleteSamplesBefore(sample, times.usualFrom)),
    ]);
    await dispatch(
      context,
      owed.map((delivery) => pointerTo("delivery", delivery)),
    );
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

/** `usualFrom` is the furthest that any alert or chart looks back. */
function lookBack(now: number): { recentFrom: number; flaggedFrom: number; usualFrom: number } {
  const recentFrom = now - RECENT_MS;
  return { recentFrom, flaggedFrom: now - FLAGGED_MS, usualFrom: recentFrom - USUAL_MS };
}

function measure(
  { config }: Context,
  reading: Reading,
  totalsAt: TotalsAt,
  now: number,
): Measure[] {
  const { recentFrom, flaggedFrom, usualFrom } = lookBack(now);
  const trend = {
    ...reading,
    recent: growth(totalsAt(reading, recentFrom), reading.totals),
    usual: growth(totalsAt(reading, usualFrom), totalsAt(reading, recentFrom)),
    flagged: growth(totalsAt(reading, flaggedFrom), reading.totals).flagged ?? 0,
  };
  const { silentAfterMinutes } = config.sources.get(reading.name) ?? {};
  return measureSubject(trend, config.alerts, silentAfterMinutes, now);
}
