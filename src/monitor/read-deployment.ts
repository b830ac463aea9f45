import type { Context } from "../engine/context.ts";
import type { Alert } from "../formats/monitor.ts";
import { addUp } from "../formats/totals.ts";
import { wrongDatabases } from "../tenants/placement-faults.ts";
import type { askDatabases } from "./ask-database.ts";
import { type Health, healthInOutage, healthOf, joinHealth } from "./health.ts";
import { joinCounters, joinDestinations, joinErasures, joinSources } from "./join-gauges.ts";
import { type DatabaseReading, readDatabase } from "./read-gauges.ts";
import { earliest, type SpoolReading } from "./rules/gauges.ts";
import { namingDatabase } from "./rules/wording.ts";
import { readSpools } from "./spool.ts";

/** How one database stands. `reading` is undefined if it did not answer. */
export interface DatabaseState {
  name: string;
  reading: DatabaseReading | undefined;
}

/** The databases that answered, as if they were one. */
export interface DeploymentReading extends Omit<DatabaseReading, "monitor" | "firstRequestAt"> {
  alerts: Alert[];
  /** That of the database which has gone longest without a sweep. */
  sweptAt: number | null;
  health: Health;
  databases: DatabaseState[];
}

/** `reading` is undefined if no database answered. */
export async function readDeployment(
  context: Context,
  ask: typeof askDatabases,
): Promise<{ reading: DeploymentReading | undefined; spool: SpoolReading }> {
  const [answers, spool] = await Promise.all([ask(context, readDatabase), readSpools(context)]);
  const databases = answers.map(({ context: own, value }) => ({
    name: own.db.name,
    reading: value,
  }));
  const isRead = databases.some(({ reading }) => reading);
  return { reading: isRead ? joinReadings(context, databases, spool) : undefined, spool };
}

function joinReadings(
  context: Context,
  databases: DatabaseState[],
  spool: SpoolReading,
): DeploymentReading {
  const parts = databases.flatMap(({ name, reading }) => (reading ? { name, ...reading } : []));
  const now = Math.max(...parts.map((part) => part.now));
  const isOne = databases.length === 1;
  const healths = databases.map(({ name, reading }) => ({
    name,
    health: reading
      ? healthOf(reading.monitor, reading.firstRequestAt, now)
      : healthInOutage(spool),
  }));
  return {
    now,
    databases,
    health: joinHealth(healths),
    alerts: parts.flatMap(({ name, monitor }) =>
      monitor.alerts.map((alert) => (isOne ? alert : namingDatabase(alert, name))),
    ),
    sweptAt: earliest(...parts.map(({ monitor }) => monitor.sweptAt)),
    sources: joinSources(context.config, parts),
    destinations: joinDestinations(parts),
    unknownSource: joinCounters(parts.map((part) => part.unknownSource)),
    erasures: joinErasures(parts.map((part) => part.erasures)),
    databaseBytes: parts.reduce((bytes, part) => bytes + part.databaseBytes, 0),
    placementFaults: [...wrongDatabases(context), ...parts.flatMap((part) => part.placementFaults)],
    earlierTotals: (subject) => addUp(parts.map((part) => part.earlierTotals(subject))),
  };
}
