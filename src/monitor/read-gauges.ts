import type { Context } from "../engine/context.ts";
import type { Subject } from "../formats/monitor.ts";
import { refusalsIn, type Totals, UNKNOWN_SOURCE } from "../formats/totals.ts";
import { listSources } from "../inbox/requests.ts";
import { selectDestinationStates, stateIn } from "../outbox/destinations.ts";
import { type Hold, holdOf } from "../outbox/show-deliveries.ts";
import { pausedTenantsOf, selectPaused } from "../platform/pauses.ts";
import {
  findPlacementFaults,
  type PlacementFault,
  selectPlacementFacts,
} from "../tenants/placement-faults.ts";
import {
  type Counters,
  type ErasureGauges,
  earliest,
  type Gauges,
  RECENT_MS,
  type WithLag,
  withLag,
} from "./rules/gauges.ts";
import { selectErasureGauges } from "./sql/erasures.ts";
import {
  type DestinationGaugeRow,
  type SourceGaugeRow,
  selectCounters,
  selectDestinationGauges,
  selectSourceGauges,
} from "./sql/gauges.ts";
import { type Monitor, selectFirstRequest, selectMonitor, toMonitor } from "./sql/monitor.ts";
import { readTotalsAt } from "./sql/samples.ts";

export type SourceGauges = Gauges & SourceGaugeRow;
export type DestinationGauges = Omit<Gauges, "held"> & DestinationGaugeRow & { held: Hold | null };

/** One database at one moment. Status, metrics, charts and alerts all start from it. */
interface DatabaseGauges {
  now: number;
  monitor: Monitor;
  firstRequestAt: number | undefined;
  /** Those in the configuration, and any other that still has requests or deliveries. */
  sources: WithLag<SourceGauges>[];
  destinations: WithLag<DestinationGauges>[];
  unknownSource: Counters;
  erasures: ErasureGauges;
  databaseBytes: number;
  placementFaults: PlacementFault[];
}

/** All that status needs from one database. */
export interface DatabaseReading extends DatabaseGauges {
  /** As they stood `RECENT_MS` ago. */
  earlierTotals(subject: Subject): Totals;
}

export async function readDatabase(context: Context): Promise<DatabaseReading> {
  const gauges = await readGauges(context);
  const subjects = [...gauges.sources, ...gauges.destinations];
  const then = gauges.now - RECENT_MS;
  const totalsAt = await readTotalsAt(context.db, subjects, [then]);
  return { ...gauges, earlierTotals: (subject) => totalsAt(subject, then) };
}

/** `at` gives the readings of several databases one time. */
export async function readGauges(context: Context, at?: number): Promise<DatabaseGauges> {
  const { config, db } = context;
  // In one database, so that their alert sees them all.
  if (db.number === 0) await context.refusals.save(context);
  const names = [...new Set([...config.sources.keys(), ...(await listSources(db))])].sort();
  const now = at ?? context.now();
  const [
    [monitorRow],
    [first],
    [erasures],
    [placementFacts],
    counters,
    paused,
    sourceRows,
    destinationRows,
    ...states
  ] = await db.batch([
    selectMonitor(),
    selectFirstRequest(),
    selectErasureGauges(),
    selectPlacementFacts(),
    selectCounters(now),
    selectPaused("source"),
    selectSourceGauges(names),
    selectDestinationGauges([...config.destinations.keys()]),
    ...selectDestinationStates(),
  ]);
  if (!erasures) throw new Error("D1 gave no row for the erasures' gauges.");
  const monitor = toMonitor(monitorRow);
  const countersOf = (kind: Gauges["kind"], name: string): Counters => {
    const row = counters.find((one) => one.kind === kind && one.name === name);
    return {
      totals: JSON.parse(row?.totals ?? "{}"),
      minuteStartTotals: JSON.parse(row?.minuteStartTotals ?? "{}"),
      lastRefusal: lastRefusalOf(JSON.parse(row?.raisedAt ?? "{}")),
    };
  };

  const sources = sourceRows.map((row) =>
    sourceGauges(row, countersOf("source", row.name), paused),
  );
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
    erasures,
    databaseBytes: db.sizeBytes,
    placementFaults: await findPlacementFaults(context, placementFacts),
  };
}

function lastRefusalOf(raisedAt: Record<string, number>): Counters["lastRefusal"] {
  const times = refusalsIn(raisedAt);
  const at = Math.max(0, ...Object.values(times));
  return at === 0 ? null : { at, codes: Object.keys(times).filter((code) => times[code] === at) };
}

function sourceGauges(
  row: SourceGaugeRow,
  counters: Counters,
  paused: readonly { name: string }[],
): SourceGauges {
  return {
    ...row,
    ...counters,
    kind: "source",
    held: paused.some(({ name }) => name === row.name) ? { code: "paused" } : null,
    pausedTenants: pausedTenantsOf(paused, row.name),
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
