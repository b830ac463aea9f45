import { SECOND_MS } from "../base/time.ts";
import { hasSeveralDatabases } from "../define/config.ts";
import type { Context } from "../engine/context.ts";
import { isWhole, type OutageStatus, statusOrOutage } from "./outage-status.ts";
import type { DestinationStatus, SourceStatus, Status } from "./status-schema.ts";

/** Label values are names from the configuration and Sluice's own words, so none needs escaping. */
type Labels = Record<string, string>;

/** Null leaves the line out: the age of what has never happened is not zero. */
type Point = [labels: Labels, value: number | null];

type Family = [name: string, help: string, points: Point[]];

/** They are left out while D1 is away. */
const DATABASE_FAMILIES = [deploymentFamilies, sourceFamilies, destinationFamilies];

/** The status in Prometheus's text format. A name that ends in `_total` is a counter. */
export async function metrics(context: Context): Promise<string> {
  const current = await statusOrOutage(context);
  const isHealthy = current.health.status === "ok";
  const families: Family[] = [
    ["healthy", "1 while /health answers 200.", only(Number(isHealthy))],
    ...databaseUp(context, current),
    ...bucketFamilies(current),
    ...(isWhole(current) ? DATABASE_FAMILIES.flatMap((familiesOf) => familiesOf(current)) : []),
  ];
  // A total without one database's part would pass for a counter that was reset.
  const isPartial = isWhole(current) && current.databases?.some(({ isUp }) => !isUp);
  const shown = families.filter(([name]) => !(isPartial && name.endsWith("_total")));
  return shown.flatMap(linesOf).join("");
}

/** A lone database with no bucket fails the scrape when it is away, so it needs no such line. */
function databaseUp({ config, bucket }: Context, current: Status | OutageStatus): Family[] {
  const isUp = (name: string): boolean =>
    isWhole(current) && !current.databases?.some((one) => one.name === name && !one.isUp);
  const isOne = !hasSeveralDatabases(config);
  const points = config.databases.bindings.map(
    (database): Point => [isOne ? {} : { database }, Number(isUp(database))],
  );
  return isOne && !bucket ? [] : [["database_up", "1 if D1 answered this scrape.", points]];
}

function bucketFamilies(current: Status | OutageStatus): Family[] {
  const { at, spool } = current;
  if (spool === undefined) return [];
  const heldSeconds = spool && (age(spool.oldestAt, at) ?? 0);
  return [
    ["bucket_up", "1 if the bucket could be listed.", only(Number(spool !== null))],
    ["spool_requests", "Requests held in the bucket.", only(spool?.requests)],
    ["spool_bytes", "Their size, without large payloads.", only(spool?.bytes)],
    ["spool_lag_seconds", "How long the oldest has been held.", only(heldSeconds)],
    ["spool_cut", "1 if there are more than were counted.", only(spool && Number(spool.isCut))],
  ];
}

function deploymentFamilies(status: Status): Family[] {
  const { at, sweptAt, databaseBytes, databases, alerts, erasures } = status;
  const sizes = databases?.map(({ name, bytes }): Point => [{ database: name }, bytes]);
  const erasingSeconds = age(erasures.oldestRunningAt, at) ?? 0;
  const firing = alerts.map(
    ({ rule, subject, database }): Point => [
      { rule, ...(subject && { [subject.kind]: subject.name }), ...(database && { database }) },
      1,
    ],
  );
  return [
    ["last_sweep_age_seconds", "Time since the sweep succeeded.", only(age(sweptAt, at))],
    ["database_size_bytes", "Size of the whole D1 database.", sizes ?? only(databaseBytes)],
    ["alert_firing", "1 for each alert that is firing.", firing],
    ["erasures_running", "Erasures that have not ended.", only(erasures.running)],
    ["erasures_failed", "Failed erasures that are left to repeat.", only(erasures.failed)],
    ["erasure_lag_seconds", "How long the oldest has been running.", only(erasingSeconds)],
  ];
}

function sourceFamilies({ at, sources, unknownSourceRefusals }: Status): Family[] {
  const each = (pick: (source: SourceStatus) => number | null): Point[] =>
    sources.map((source) => [{ source: source.name }, pick(source)]);
  const by = (label: string, pick: (source: SourceStatus) => Record<string, number>): Point[] =>
    sources.flatMap((source) => split({ source: source.name }, label, pick(source)));
  const refusals = [
    ...by("reason", (s) => s.totals.refusals),
    ...split({}, "reason", unknownSourceRefusals),
  ];
  const deadLetters = by("kind", (s) => ({ request: s.deadRequests, item: s.rejectedItems }));
  // The items that wait can become fewer, which a counter must not. So it counts their waits.
  const ended = by("outcome", ({ totals }) => ({ ...totals.items, waiting: totals.waits }));
  const silences = each((s) => age(s.lastRequestAt, at));
  return [
    ["source_lag_seconds", "How long the oldest request has been owed.", each((s) => s.lagSeconds)],
    ["source_backlog", "Unfinished requests.", by("status", (s) => s.requests)],
    ["source_dead_letters", "Dead requests and rejected items.", deadLetters],
    ["source_held_snapshots", "Snapshots whose deletes are held.", each((s) => s.heldSnapshots)],
    ["source_paused", "1 while paused.", each((s) => Number(s.paused))],
    ["source_paused_tenants", "Tenants paused by name.", each((s) => s.pausedTenants?.length ?? 0)],
    ["source_last_request_age_seconds", "Time since a request was accepted.", silences],
    ["source_waiting_items", "Items that wait for a row.", each((s) => s.totals.items.waiting)],
    ["source_items_total", "Items by how they first ended, and waits for a row.", ended],
    ["source_reruns_total", "Runs of items that had ended before.", each((s) => s.totals.reruns)],
    ["source_attempts_total", "Attempts that ended.", each((s) => s.totals.attempts)],
    ["source_retries_total", "Attempts that failed or crashed.", each((s) => s.totals.retries)],
    ["source_ties_total", "Other content at an equal version.", each((s) => s.totals.ties)],
    ["source_flagged_total", "Repeats of a once that differed.", each((s) => s.totals.flagged)],
    ["source_refusals_total", "Requests turned away. A lower bound.", refusals],
    ["source_retry_ratio", "Share of recent attempts that failed.", each((s) => s.shares.retry)],
    ["source_error_ratio", "Share of recent items rejected.", each((s) => s.shares.error)],
    ["source_duplicate_ratio", "Share of recent items repeated.", each((s) => s.shares.duplicate)],
  ];
}

function destinationFamilies({ at, destinations }: Status): Family[] {
  const each = (pick: (destination: DestinationStatus) => number | null): Point[] =>
    destinations.map((destination) => [{ destination: destination.name }, pick(destination)]);
  const lags = each((d) => d.lagSeconds);
  const silences = each((d) => age(d.lastDeliveredAt, at));
  return [
    ["destination_lag_seconds", "How long the oldest delivery has been owed.", lags],
    ["destination_backlog", "Unfinished deliveries.", each((d) => d.backlog)],
    ["destination_blocked", "Deliveries behind another of their key.", each((d) => d.blocked)],
    ["destination_dead_letters", "Dead and unknown deliveries.", each((d) => d.deadLetters)],
    ["destination_paused", "1 while paused.", each((d) => Number(d.paused))],
    ["destination_held", "1 while paused, unset or backed off.", each((d) => (d.held ? 1 : 0))],
    ["destination_last_delivery_age_seconds", "Time since a call succeeded.", silences],
    ["destination_delivered_total", "Calls that succeeded.", each((d) => d.totals.delivered)],
    ["destination_dropped_total", "Replaced while they waited.", each((d) => d.totals.dropped)],
    ["destination_attempts_total", "Calls made.", each((d) => d.totals.attempts)],
    ["destination_retries_total", "Calls that were a repeat.", each((d) => d.totals.retries)],
    ["destination_retry_ratio", "Share of recent calls repeated.", each((d) => d.shares.retry)],
    ["destination_error_ratio", "Share of recent calls that failed.", each((d) => d.shares.error)],
  ];
}

function only(value: number | null = null): Point[] {
  return [[{}, value]];
}

function split(labels: Labels, label: string, counts: Record<string, number>): Point[] {
  return Object.entries(counts).map(([word, count]) => [{ ...labels, [label]: word }, count]);
}

function age(time: string | null, now: string): number | null {
  return time === null ? null : Math.max(Date.parse(now) - Date.parse(time), 0) / SECOND_MS;
}

function linesOf([name, help, points]: Family): string[] {
  const metric = `sluice_${name}`;
  return [
    `# HELP ${metric} ${help}\n`,
    `# TYPE ${metric} ${name.endsWith("_total") ? "counter" : "gauge"}\n`,
    ...points
      .filter(([, value]) => value !== null)
      .map(([labels, value]) => `${metric}${labelText(labels)} ${value}\n`),
  ];
}

function labelText(labels: Labels): string {
  const pairs = Object.entries(labels).map(([label, value]) => `${label}="${value}"`);
  return pairs.length === 0 ? "" : `{${pairs.join(",")}}`;
}
