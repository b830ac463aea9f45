import { isoTime, SECOND_MS } from "../base/time.ts";
import type { Config } from "../define/config.ts";
import type { Context } from "../engine/context.ts";
import {
  duplicatesIn,
  failedCallsIn,
  growth,
  itemsIn,
  refusalsIn,
  rejectionsIn,
  retriesIn,
  share,
  type Totals,
} from "../formats/totals.ts";
import { readEach } from "./ask-database.ts";
import { type DeploymentReading, readDeployment } from "./read-deployment.ts";
import type { DestinationGauges, SourceGauges } from "./read-gauges.ts";
import { assess, deploymentConcerns, type SubjectFacts } from "./rules/concerns.ts";
import type { SpoolReading, WithLag } from "./rules/gauges.ts";
import { showSpool } from "./spool.ts";
import type { DestinationStatus, SourceStatus, Status, subjectFields } from "./status-schema.ts";

/** The state of the deployment. Its cost grows with the backlog, not with history. */
export async function status(context: Context): Promise<Status> {
  const { reading, spool } = await readDeployment(context, readEach);
  if (!reading) throw new Error("No database answered.");
  return statusOf(context.config, reading, spool);
}

/** Judges and presents what was read. It makes no call. */
export function statusOf(config: Config, reading: DeploymentReading, spool: SpoolReading): Status {
  const { now, alerts, health, sources, destinations, databases, ...gauges } = reading;
  const unreachable = databases.filter((one) => !one.reading).map(({ name }) => name);
  const assessed = <Own extends WithLag>(subject: Own): Assessed<Own> => {
    const listed = subject.kind === "source" ? config.sources : config.destinations;
    const facts = { ...subject, now, configured: listed.has(subject.name) };
    const recent = growth(reading.earlierTotals(subject), subject.totals);
    return { ...facts, ...assess(facts, alerts), recent };
  };
  const subjects = { sources: sources.map(assessed), destinations: destinations.map(assessed) };
  const concerns = [
    ...deploymentConcerns({ ...gauges, now, spool, health, unreachable }, alerts),
    ...[...subjects.sources, ...subjects.destinations].flatMap((subject) => subject.concerns),
  ];
  return {
    at: isoTime(now),
    allIsWell: concerns.length === 0 && alerts.length === 0,
    health,
    sweptAt: isoTime(reading.sweptAt),
    databaseBytes: gauges.databaseBytes,
    alerts: alerts.map((alert) => ({ ...alert, firedAt: isoTime(alert.firedAt) })),
    concerns,
    alertDestination: config.alerts.destination,
    sources: subjects.sources.map(sourceStatus),
    destinations: subjects.destinations.map(destinationStatus),
    unknownSourceRefusals: refusalsIn(gauges.unknownSource.totals),
    erasures: { ...gauges.erasures, oldestRunningAt: isoTime(gauges.erasures.oldestRunningAt) },
    spool: showSpool(spool),
    ...(databases.length > 1 && {
      databases: databases.map(({ name, reading: own }) => ({
        name,
        isUp: own !== undefined,
        bytes: own?.databaseBytes ?? null,
        sweptAt: isoTime(own?.monitor.sweptAt ?? null),
        backlog: own ? own.sources.reduce((count, { backlog }) => count + backlog, 0) : null,
      })),
    }),
  };
}

type Assessed<Own> = Own & SubjectFacts & ReturnType<typeof assess> & { recent: Totals };

function subjectStatus(subject: Assessed<WithLag>): Pick<SourceStatus, keyof typeof subjectFields> {
  const { name, state, configured, held, lagMs, backlog, deadLetters } = subject;
  const paused = held?.code === "paused";
  return { name, state, configured, paused, lagSeconds: lagMs / SECOND_MS, backlog, deadLetters };
}

function sourceStatus(source: Assessed<SourceGauges>): SourceStatus {
  const { queued, processing, retrying, waiting, totals, recent } = source;
  const { reruns = 0, ties = 0, flagged = 0, attempts = 0, retries = 0 } = totals;
  return {
    ...subjectStatus(source),
    requests: { queued, processing, retrying, waiting },
    deadRequests: source.deadRequests,
    rejectedItems: source.rejectedItems,
    heldSnapshots: source.heldSnapshots,
    ...(source.pausedTenants?.length && { pausedTenants: source.pausedTenants }),
    lastRequestAt: isoTime(source.lastActivityAt),
    lastRefusedAt: isoTime(source.lastRefusal?.at ?? null),
    totals: {
      items: itemsIn(totals, source.waitingItems),
      reruns,
      waits: totals.waiting ?? 0,
      ties,
      flagged,
      attempts,
      retries,
      refusals: refusalsIn(totals),
    },
    shares: {
      retry: share(retriesIn(recent)),
      error: share(rejectionsIn(recent)),
      duplicate: share(duplicatesIn(recent)),
    },
  };
}

function destinationStatus(destination: Assessed<DestinationGauges>): DestinationStatus {
  const { recent } = destination;
  const { delivered = 0, dropped = 0, attempts = 0, retries = 0 } = destination.totals;
  return {
    ...subjectStatus(destination),
    held: destination.held,
    blocked: destination.blocked,
    lastAttemptAt: isoTime(destination.lastAttemptAt),
    lastDeliveredAt: isoTime(destination.lastDeliveredAt),
    totals: { delivered, dropped, attempts, retries },
    shares: { retry: share(retriesIn(recent)), error: share(failedCallsIn(recent)) },
  };
}
