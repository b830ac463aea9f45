import { z } from "zod";
import { isoTime, SECOND_MS } from "../base/time.ts";
import type { Config } from "../define/config.ts";
import type { Context } from "../engine/context.ts";
import { ALERT_RULES, SUBJECT_KINDS } from "../formats/monitor.ts";
import { OUTCOMES } from "../formats/outcomes.ts";
import { OPEN_STATUSES } from "../formats/request.ts";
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
import { holdSchema } from "../outbox/show-deliveries.ts";
import { healthOf, healthSchema } from "./health.ts";
import {
  type DatabaseReading,
  type DestinationGauges,
  readDatabase,
  type SourceGauges,
} from "./read-gauges.ts";
import {
  assess,
  CONCERNS,
  deploymentConcerns,
  STATES,
  type SubjectFacts,
} from "./rules/concerns.ts";
import { RECENT_MS, type SpoolReading, type WithLag } from "./rules/gauges.ts";
import { readSpool, showSpool, spoolSchema } from "./spool.ts";

const refusalsSchema = z.record(z.string(), z.int()).describe("By code. A lower bound.");

const subjectFields = {
  name: z.string(),
  state: z.enum(STATES).describe("What matters most. Only `ok`, `unused` and `removed` are fine."),
  configured: z.boolean().describe("False if only its stored work remains."),
  paused: z.boolean(),
  lagSeconds: z.number().describe("How long the oldest unfinished work has been owed."),
  backlog: z.int().describe("Unfinished requests or deliveries."),
  deadLetters: z.int(),
};

const sourceStatusSchema = z.object({
  ...subjectFields,
  requests: z.record(z.enum(OPEN_STATUSES), z.int()).describe("The backlog by status."),
  deadRequests: z.int(),
  rejectedItems: z.int(),
  heldSnapshots: z.int(),
  lastRequestAt: z.iso.datetime().nullable(),
  lastRefusedAt: z.iso.datetime().nullable(),
  totals: z
    .object({
      items: z
        .record(z.enum(OUTCOMES), z.int())
        .describe("Each item once, by how it first ended. `waiting` is those that wait now."),
      reruns: z.int().describe("Runs of items that had ended before, as in a retry."),
      waits: z.int().describe("Runs after which an item had to wait for a row."),
      ties: z.int(),
      flagged: z.int(),
      attempts: z.int(),
      retries: z.int().describe("Attempts that failed or crashed."),
      refusals: refusalsSchema,
    })
    .describe("Since the first deploy."),
  shares: z
    .object({ retry: z.number(), error: z.number(), duplicate: z.number() })
    .describe("Failed attempts, rejected items and duplicate items in the last 15 minutes."),
});

const destinationStatusSchema = z.object({
  ...subjectFields,
  held: holdSchema.nullable().describe("Why it is not being called."),
  blocked: z.int().describe("Deliveries that wait for an earlier one of their order key."),
  lastAttemptAt: z.iso.datetime().nullable(),
  lastDeliveredAt: z.iso.datetime().nullable(),
  totals: z
    .object({
      delivered: z.int(),
      dropped: z.int().describe("Waiting deliveries that a newer one replaced."),
      attempts: z.int(),
      retries: z.int().describe("Calls that were not a delivery's first."),
    })
    .describe("Since the first deploy."),
  shares: z
    .object({ retry: z.number(), error: z.number() })
    .describe("Repeated calls and failed calls in the last 15 minutes."),
});

const subjectSchema = z.object({ kind: z.enum(SUBJECT_KINDS), name: z.string() }).nullable();

const concernSchema = z.object({
  code: z.enum(CONCERNS),
  subject: subjectSchema,
  summary: z.string(),
});

const alertSchema = z.object({
  rule: z.enum(ALERT_RULES),
  subject: subjectSchema,
  summary: z.string(),
  firedAt: z.iso.datetime(),
  sent: z.boolean().describe("Whether it was handed to the alerts destination."),
});

const erasuresSchema = z.object({
  running: z.int(),
  retrying: z.int().describe("Those running whose latest step failed."),
  oldestRunningAt: z.iso.datetime().nullable(),
  oldestRunningId: z.uuid().nullable(),
  failed: z.int().describe("Until each of their subjects has been erased again, or lifted."),
  lastFailedId: z.uuid().nullable(),
});

export const statusSchema = z.object({
  at: z.iso.datetime(),
  allIsWell: z.boolean().describe("There is no alert and no concern."),
  health: healthSchema,
  sweptAt: z.iso.datetime().nullable().describe("When the sweep last succeeded."),
  databaseBytes: z.int(),
  alerts: z.array(alertSchema).describe("Those firing at the latest cron tick."),
  concerns: z.array(concernSchema).describe("What needs a look now, and is not among the alerts."),
  alertDestination: z.string().nullable(),
  sources: z.array(sourceStatusSchema),
  destinations: z.array(destinationStatusSchema),
  unknownSourceRefusals: refusalsSchema,
  erasures: erasuresSchema,
  spool: spoolSchema,
});

export type Status = z.infer<typeof statusSchema>;
export type SourceStatus = z.infer<typeof sourceStatusSchema>;
export type DestinationStatus = z.infer<typeof destinationStatusSchema>;

/** The state of the deployment. Its cost grows with the backlog, not with history. */
export async function status(context: Context): Promise<Status> {
  const [reading, spool] = await Promise.all([readDatabase(context), readSpool(context)]);
  return statusOf(context.config, reading, spool);
}

/** Judges and presents what was read. It makes no call. */
export function statusOf(config: Config, reading: DatabaseReading, spool: SpoolReading): Status {
  const { now, monitor, sources, destinations, totalsAt, ...gauges } = reading;
  const recentFrom = now - RECENT_MS;
  const health = healthOf(monitor, gauges.firstRequestAt, now);
  const assessed = <Own extends WithLag>(subject: Own): Assessed<Own> => {
    const listed = subject.kind === "source" ? config.sources : config.destinations;
    const facts = { ...subject, now, configured: listed.has(subject.name) };
    const recent = growth(totalsAt(subject, recentFrom), subject.totals);
    return { ...facts, ...assess(facts, monitor.alerts), recent };
  };
  const subjects = { sources: sources.map(assessed), destinations: destinations.map(assessed) };
  const concerns = [
    ...deploymentConcerns(
      { ...gauges, now, spool, healthProblems: health.problems },
      monitor.alerts,
    ),
    ...[...subjects.sources, ...subjects.destinations].flatMap((subject) => subject.concerns),
  ];
  return {
    at: isoTime(now),
    allIsWell: concerns.length === 0 && monitor.alerts.length === 0,
    health,
    sweptAt: isoTime(monitor.sweptAt),
    databaseBytes: gauges.databaseBytes,
    alerts: monitor.alerts.map((alert) => ({ ...alert, firedAt: isoTime(alert.firedAt) })),
    concerns,
    alertDestination: config.alerts.destination,
    sources: subjects.sources.map(sourceStatus),
    destinations: subjects.destinations.map(destinationStatus),
    unknownSourceRefusals: refusalsIn(gauges.unknownSource.totals),
    erasures: { ...gauges.erasures, oldestRunningAt: isoTime(gauges.erasures.oldestRunningAt) },
    spool: showSpool(spool),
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
