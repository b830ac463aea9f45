import type { Context } from "../engine/context.ts";
import { refusalsIn, UNKNOWN_SOURCE } from "../formats/totals.ts";
import { listSources } from "../inbox/requests.ts";
import { selectDestinationStates, stateIn } from "../outbox/destinations.ts";
import { type Hold, holdOf } from "../outbox/show-deliveries.ts";
import { selectPaused } from "../platform/pauses.ts";
import { type Counters, earliest, type Gauges, type WithLag, withLag } from "./rules/gauges.ts";
import {
  type DestinationGaugeRow,
  type SourceGaugeRow,
  selectCounters,
  selectDestinationGauges,
  selectSourceGauges,
} from "./sql/gauges.ts";
import { type Monitor, selectFirstRequest, selectMonitor, toMonitor } from "./sql/monitor.ts";

export type SourceGauges = Gauges & SourceGaugeRow;
export type DestinationGauges = Omit<Gauges, "held"> & DestinationGaugeRow & { held: Hold | null };

/** The deployment at one moment. Status, metrics, charts and alerts all start from it. */
interface DeploymentGauges {
  now: number;
  monitor: Monitor;
  firstRequestAt: number | undefined;
  /** Those in the configuration, and any other that still has requests or deliveries. */
  sources: WithLag<SourceGauges>[];
  destinations: WithLag<DestinationGauges>[];
  unknownSource: Counters;
}

export async function readGauges(context: Context): Promise<DeploymentGauges> {
  const { config, db } = context;
  await context.refusals.save(context);
  const names = [...new Set([...config.sources.keys(), ...(await listSources(db))])].sort();
  const now = context.now();
  const [[monitorRow], [first], counters, paused, sourceRows, destinationRows, ...states] =
    await db.batch([
      selectMonitor(),
      selectFirstRequest(),
      selectCounters(now),
      selectPaused("source"),
      selectSourceGauges(names),
      selectDestinationGauges([...config.destinations.keys()]),
      ...selectDestinationStates(),
    ]);
  const monitor = toMonitor(monitorRow);
  const countersOf = (kind: Gauges["kind"], name: string): Counters => {
    const row = counters.find((one) => one.kind === kind && one.name === name);
    return {
      totals: JSON.parse(row?.totals ?? "{}"),
      minuteStartTotals: JSON.parse(row?.minuteStartTotals ?? "{}"),
      lastRefusal: lastRefusalOf(JSON.parse(row?.raisedAt ?? "{}")),
    };
  };

  const sources = sourceRows.map((row) => {
    const isPaused = paused.some(({ name }) => name === row.name);
    return sourceGauges(row, countersOf("source", row.name), isPaused);
  });
  const destinations = await Promise.all(
    destinationRows.map(async (row) => {
      const held = await holdOf(context, row.name, stateIn(states, row.name));
      return destinationGauges(row, countersOf("destination", row.name), held);
    }),
  );
  return {
    now,
    monitor,
    firstRequestAt: first?.receivedAt,
    sources: sources.map((gauges) => withLag(gauges, monitor.checkpoints, now)),
    destinations: destinations.map((gauges) => withLag(gauges, monitor.checkpoints, now)),
    unknownSource: countersOf("source", UNKNOWN_SOURCE),
  };
}

function lastRefusalOf(raisedAt: Record<string, number>): Counters["lastRefusal"] {
  const times = refusalsIn(raisedAt);
  const at = Math.max(0, ...Object.values(times));
  return at === 0 ? null : { at, codes: Object.keys(times).filter((code) => times[code] === at) };
}

function sourceGauges(row: SourceGaugeRow, counters: Counters, isPaused: boolean): SourceGauges {
  return {
    ...row,
    ...counters,
    kind: "source",
    held: isPaused ? { code: "paused" } : null,
    backlog: row.queued + row.processing + row.retrying + row.waiting,
    deadLetters: row.deadRequests + row.rejectedItems,
    oldestAt: earliest(row.oldestReadyAt, row.oldestRetryingAt),
    readyAt: earliest(row.oldestReadyAt, row.nextRetryAt),
    lastActivityAt: row.lastRequestAt,
  };
}

function destinationGauges(
  row: DestinationGaugeRow,
  counters: Counters,
  held: Hold | null,
): DestinationGauges {
  return {
    ...row,
    ...counters,
    kind: "destination",
    held,
    deadLetters: row.dead + row.unknown,
    oldestAt: row.oldestOpenAt,
    readyAt: earliest(row.oldestReadyAt, row.nextRetryAt),
    lastActivityAt: row.lastAttemptAt,
  };
}
