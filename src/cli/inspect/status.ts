import prettyBytes from "pretty-bytes";
import { SECOND_MS } from "../../base/time.ts";
import { Client, type ClientOptions } from "../client/client.ts";
import { clientCommand } from "../client/command.ts";
import type { AnswerOf } from "../client/routes.ts";
import { EXIT } from "../exit.ts";
import {
  type Cell,
  counted,
  duration,
  printFields,
  printSection,
  report,
} from "../terminal/output.ts";

type Status = AnswerOf<"GET /v1/admin/status">;

/** What a deployment with a bucket answers while D1 is away. */
type Outage = Pick<Status, "at" | "health" | "concerns" | "spool">;

export const statusCommand = clientCommand("status")
  .summary("show alerts, concerns, and how each source and destination stands")
  .description("Shows how everything stands. Exits with 2 if health fails or an alert is firing.")
  .examples(
    "sluice status",
    "sluice status --url https://inbox.example.com --env-file .env.deployed",
  )
  .action(async (options: ClientOptions) => {
    const client = new Client(options);
    const answer = await client.call("GET /v1/admin/status", {}, { answeredBy: "health" });
    report(options, answer, () => (answer.sources ? show : showOutage)(client.url, answer));
    if (answer.health.status !== "ok" || answer.alerts.length > 0) {
      process.exitCode = EXIT.trouble;
    }
  });

function showOutage(url: string, outage: Outage): void {
  printFields({
    Sluice: url,
    State: "D1 DOES NOT ANSWER",
    Health: `FAILING: ${outage.health.problems.join(", ")}`,
    Alerts: "unknown",
    ...bucketOf(outage),
  });
  printSection(outage.concerns.map(({ code, summary }) => ({ concern: code, summary })));
}

function bucketOf({ at, spool }: Outage): Record<string, string> {
  if (spool === undefined) return {};
  if (spool === null) return { Bucket: "CANNOT BE LISTED" };
  const { requests, bytes, oldestAt, isCut } = spool;
  if (requests === 0 && !isCut) return { Bucket: "holds no request" };
  const count = `${isCut ? "at least " : ""}${counted(requests, "request")}`;
  const age = span(Date.parse(at) - Date.parse(oldestAt ?? at));
  const size = `${prettyBytes(bytes)} without large payloads`;
  return { Bucket: `holds ${count}, ${size}; the oldest came ${age} ago` };
}

/** An older Worker reports no erasures. */
function erasuresOf({ erasures }: Partial<Status>): Record<string, string> {
  if (!erasures || erasures.running + erasures.failed === 0) return {};
  const { running, oldestRunningId, failed, lastFailedId } = erasures;
  const parts = [
    running > 0 && `${running} running (the oldest is ${oldestRunningId})`,
    failed > 0 && `${failed} FAILED (the last is ${lastFailedId})`,
  ];
  return { Erasures: parts.filter(Boolean).join(", ") };
}

function show(url: string, status: Status): void {
  const { health, alerts, concerns, sources, destinations } = status;
  const ago = (time: string | null): string =>
    time ? `${span(Date.parse(status.at) - Date.parse(time))} ago` : "never";
  printFields({
    Sluice: url,
    State: status.allIsWell ? "all is well" : "NEEDS A LOOK",
    Health: health.status === "ok" ? "ok" : `FAILING: ${health.problems.join(", ")}`,
    Alerts: alerts.length === 0 ? "none" : `${alerts.length} FIRING`,
    Swept: ago(status.sweptAt),
    [status.databases ? "Databases" : "Database"]: prettyBytes(status.databaseBytes),
    ...bucketOf(status),
    ...erasuresOf(status),
  });
  const tables = [
    alerts.map(({ rule, subject, firedAt, summary }) => ({
      alert: rule,
      of: subject?.name,
      fired: ago(firedAt),
      summary,
    })),
    concerns.map(({ code, subject, summary }) => ({ concern: code, of: subject?.name, summary })),
    (status.databases ?? []).map(({ name, isUp, bytes, backlog, sweptAt }) => ({
      database: name,
      state: isUp ? "up" : "DOES NOT ANSWER",
      size: bytes === null ? null : prettyBytes(bytes),
      backlog,
      swept: isUp ? ago(sweptAt) : null,
    })),
    sources.map((source) => ({
      source: source.name,
      ...workOf(source),
      errors: percent(source.shares.error),
      duplicates: percent(source.shares.duplicate),
      "last request": ago(source.lastRequestAt),
    })),
    destinations.map((destination) => ({
      destination: destination.name,
      ...workOf(destination),
      blocked: destination.blocked,
      errors: percent(destination.shares.error),
      "last delivered": ago(destination.lastDeliveredAt),
    })),
    sources.flatMap(({ name, pausedTenants = [] }) =>
      pausedTenants.map((tenant) => ({ "paused tenant": tenant, of: name })),
    ),
    destinations.flatMap(({ name, held }) => (held ? [{ held: name, because: held.detail }] : [])),
    [
      ...sources.flatMap(({ name, totals }) => refusalsOf(name, totals.refusals)),
      ...refusalsOf("(no such source)", status.unknownSourceRefusals),
    ],
  ];
  tables.forEach(printSection);
}

function workOf(
  subject: Status["sources" | "destinations"][number],
): Record<string, string | number> {
  return {
    state: subject.state,
    backlog: subject.backlog,
    lag: span(subject.lagSeconds * SECOND_MS),
    dead: subject.deadLetters,
    retries: percent(subject.shares.retry),
  };
}

function refusalsOf(source: string, counts: Record<string, number>): Record<string, Cell>[] {
  return Object.entries(counts).map(([reason, count]) => ({
    "refused by": source,
    reason,
    "ever, at least": count,
  }));
}

function span(ms: number): string {
  return ms < SECOND_MS ? "0s" : duration(ms);
}

function percent(share: number): string {
  return share.toLocaleString("en-US", { style: "percent", maximumSignificantDigits: 2 });
}
