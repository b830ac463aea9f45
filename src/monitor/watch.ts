import { MINUTE_MS } from "../base/time.ts";
import type { Context } from "../engine/context.ts";
import { insertDeliveries } from "../engine/sql/owed-calls.ts";
import { pointerTo } from "../formats/pointer.ts";
import { sum } from "../formats/totals.ts";
import { classify } from "../platform/database.ts";
import { dispatch } from "../platform/dispatch.ts";
import { countFailedReplays } from "../replay/replays.ts";
import { announceAlerts } from "./announce-alerts.ts";
import { readGauges } from "./read-gauges.ts";
import { FAILED_REPLAY_MS, lookBack, measureAll } from "./rules/alert-rules.ts";
import { reviewAlerts } from "./rules/alert-state.ts";
import { saveMonitor, saveSweptAt } from "./sql/monitor.ts";
import { deleteSamplesBefore, insertSamples, readTotalsAt } from "./sql/samples.ts";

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
  const { now, monitor, sources, destinations } = await readGauges(context);
  const subjects = [...sources, ...destinations];
  const times = lookBack(now);
  const totalsAt = await readTotalsAt(context.db, subjects, [now, ...Object.values(times)]);
  const failedReplays = await context.db.first(countFailedReplays(now - FAILED_REPLAY_MS));
  const deployment = {
    now,
    subjects,
    totalsAt,
    sources: context.config.sources,
    databaseBytes: context.db.sizeBytes,
    failedReplays: failedReplays?.count ?? 0,
  };
  const measures = measureAll(deployment, context.config.alerts);
  const review = reviewAlerts(monitor.alerts, measures, now);
  const { alerts, deliveries } = await announceAlerts(context, review, now);
  const samples = subjects
    .filter((subject) => subject.lagMs > 0 || sum(subject.totals) !== sum(totalsAt(subject, now)))
    .map((subject) => ({ ...subject, at: now - (now % MINUTE_MS) }));
  const checkpoints = subjects.map(({ checkpoint }) => checkpoint);

  try {
    const [owed] = await context.db.batch([
      insertDeliveries(deliveries, now),
      ...saveMonitor({ revision: monitor.revision, checkpoints, alerts }),
      insertSamples(samples),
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
