import type { Context } from "../engine/context.ts";
import { type Totals, UNKNOWN_SOURCE } from "../formats/totals.ts";
import { listSources } from "../inbox/requests.ts";
import {
  type DestinationGaugeRow,
  selectDestinationGauges,
  standingOf,
} from "../outbox/destinations.ts";
import { type Hold, holdOf } from "../outbox/show-deliveries.ts";
import { selectPaused } from "../platform/pauses.ts";
import { earliest, type Gauges, type Reading, readingOf } from "./rules/gauges.ts";
import {
  type DeliveriesDueRow,
  type SourceGaugeRow,
  selectDeliveriesDue,
  selectSourceGauges,
  selectTotals,
} from "./sql/gauges.ts";
import { type Monitor, selectFirstRequest, selectMonitor, toMonitor } from "./sql/monitor.ts";

export type SourceGauges = Gauges & SourceGaugeRow;
export type DestinationGauges = Omit<Gauges, "held"> & DestinationGaugeRow & { held: Hold | null };

/** The deployment at one moment. Status, metrics, charts and alerts all start from it. */
export interface Snapshot {
  now: number;
  monitor: Monitor;
  firstRequestAt: number | undefined;
  /** Those in the configuration, and any other that still has requests or deliveries. */
  sources: Reading<SourceGauges>[];
  destinations: Reading<DestinationGauges>[];
  unknownSourceTotals: Totals;
}

export async function readGauges(context: Context): Promise<Snapshot> {
  const { config, db } = context;
  await context.refusals.save(context);
  const names = [...new Set([...config.sources.keys(), ...(await listSources(db))])].sort();
  const now = context.now();
  const [[monitorRow], [first], counters, paused, sourceRows, destinationRows, due] =
    await db.batch([
      selectMonitor(),
      selectFirstRequest(),
      selectTotals(),
      selectPaused("source"),
      selectSourceGauges(names),
      selectDestinationGauges([...config.destinations.keys()]),
      selectDeliveriesDue(),
    ]);
  const monitor = toMonitor(monitorRow);
  const totalsOf = (kind: Gauges["kind"], name: string): Totals =>
    JSON.parse(counters.find((row) => row.kind === kind && row.name === name)?.totals ?? "{}");

  const sources = sourceRows.map((row) => {
    const isPaused = paused.some(({ name }) => name === row.name);
    return sourceGauges(row, totalsOf("source", row.name), isPaused);
  });
  const destinations = await Promise.all(
    destinationRows.map(async (row) => {
      const held = await holdOf(context, row.name, standingOf(row));
      const ownDue = due.find(({ name }) => name === row.name);
      return destinationGauges(row, totalsOf("destination", row.name), held, ownDue);
    }),
  );
  return {
    now,
    monitor,
    firstRequestAt: first?.receivedAt,
    sources: sources.map((gauges) => readingOf(gauges, monitor.marks, now)),
    destinations: destinations.map((gauges) => readingOf(gauges, monitor.marks, now)),
    unknownSourceTotals: totalsOf("source", UNKNOWN_SOURCE),
  };
}

function sourceGauges(row: SourceGaugeRow, totals: Totals, isPaused: boolean): SourceGauges {
  return {
    ...row,
    kind: "source",
    held: isPaused ? { code: "paused" } : null,
    backlog: row.queued + row.processing + row.retrying + row.waiting,
    deadLetters: row.deadRequests + row.rejectedItems,
    oldestAt: earliest(row.oldestReadyAt, row.oldestRetryingAt),
    readyAt: earliest(row.oldestReadyAt, row.nextRetryAt),
    lastActivityAt: row.lastRequestAt,
    totals,
  };
}

function destinationGauges(
  row: DestinationGaugeRow,
  totals: Totals,
  held: Hold | null,
  due: DeliveriesDueRow | undefined,
): DestinationGauges {
  return {
    ...row,
    kind: "destination",
    held,
    deadLetters: row.dead + row.unknown,
    oldestAt: row.oldestOpenAt,
    readyAt: due ? earliest(due.oldestReadyAt, due.nextRetryAt) : null,
    lastActivityAt: row.lastAttemptAt,
    totals,
  };
}
