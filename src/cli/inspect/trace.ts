import { requestLineOf } from "../../formats/delivery.ts";
import { Client } from "../client/client.ts";
import { clientCommand } from "../client/command.ts";
import { type ListOptions, noteIfCut, readPages } from "../client/pages.ts";
import type { AnswerOf } from "../client/routes.ts";
import { EXIT } from "../exit.ts";
import {
  counted,
  moment,
  note,
  print,
  printFields,
  printHeading,
  printTable,
  report,
} from "../terminal/output.ts";
import {
  answerOf,
  cellsOf,
  type Delivery,
  outcomesOf,
  rejectionOf,
  rowOf,
  senderOf,
} from "../terminal/phrases.ts";
import { replyNote, statusNote } from "./deliveries.ts";

type Trace = AnswerOf<"GET /v1/admin/trace">;
type Fact = [label: string, text: string | false | null];

const INCOMPLETE: Record<Trace["incomplete"][number], string> = {
  rows: "These items may name other rows too. `sluice row` shows any row.",
  pruned: "The ledger has more entries with this id, whose requests are pruned.",
  matches: "More ids start like this. Give more characters.",
  request: "The bucket could not be asked, and may hold a request with this id.",
};

const COMMANDS = { request: "trace", delivery: "deliveries", replay: "replays" };

export const traceCommand = clientCommand("trace")
  .summary("show what happened to an event, an entity or a request")
  .description(
    "Shows each arrival with what it said, its outcome and the calls it caused, and then the " +
      "rows as they stand. Exits with 2 if nothing has the id.",
  )
  .argument(
    "<id>",
    "an event id, an entity's key, or the start of a requestId, delivery key or replay id",
  )
  .sourceOption("search only this source")
  .tenantOption()
  .limitOption()
  .examples("sluice trace evt_1042", "sluice trace 7 --source purchases")
  .action(trace);

async function trace(id: string, options: ListOptions): Promise<void> {
  const query = { q: id, source: options.source, tenant: options.tenant };
  const paging = { list: "arrivals", limit: options.limit, merge } as const;
  const found = await readPages(new Client(options), "GET /v1/admin/trace", query, paging);
  report(options, found, show);
  noteIfCut(found.nextCursor !== null);
  for (const list of found.incomplete) note(INCOMPLETE[list]);
  if (!found.request && found.arrivals.length + found.pruned.length + found.matches.length === 0) {
    note(
      "Nothing has this id. It may be unprocessed yet, refused at the door, erased, or past retention.",
    );
    process.exitCode = EXIT.trouble;
  }
}

function merge(answer: Trace, page: Trace): void {
  const rows = new Map([...answer.rows, ...page.rows].map((row) => [rowOf(row), row]));
  answer.rows = [...rows.values()];
  answer.incomplete = [...new Set([...answer.incomplete, ...page.incomplete])];
}

function show({ request, arrivals, rows, pruned, matches }: Trace): void {
  if (request) {
    const { requestId, status, counts } = request;
    print(`Request to ${senderOf(request)}, ${status}: ${outcomesOf(counts)}`);
    printFacts([
      ["request", requestId],
      ["held", request.isSpooled === true && "in the bucket, until D1 takes it"],
      ...(arrivals.length === 0 ? originFacts(request.replyTo) : []),
    ]);
  }
  arrivals.forEach(showArrival);
  for (const { source, outcome, processedAt, requestId, index } of pruned) {
    printHeading(`${moment(processedAt)}  ${source}  ${outcome}`);
    printFields({ "  request": `${requestId} item ${index}, since pruned` });
  }
  if (rows.length > 0) printHeading("The rows as they stand");
  for (const { row, ...key } of rows)
    print(`  ${rowOf(key)}: ${row ? cellsOf(row) : "no such row"}`);
  if (matches.length > 0) printHeading("Ids that start like this");
  printTable(
    matches.map(({ kind, id, source, destination, status, createdAt }) => ({
      created: moment(createdAt),
      kind,
      of: destination ?? source,
      status,
      "show with": `sluice ${COMMANDS[kind]} ${id}`,
    })),
  );
}

function textOf({ text, textState, requestId, index }: Trace["arrivals"][number]): string {
  const whole = `\`sluice payload ${requestId} ${index}\``;
  if (textState === "erased") return "(erased with its subject's data)";
  if (textState === "pruned") return "(retention has removed its payload)";
  if (text === null) return `(not read for this page: see ${whole})`;
  // In JSON, a line break is only layout.
  const line = text.trim().replace(/\s*\n\s*/g, " ");
  if (textState === "whole") return line;
  return `${line}… (the first ${counted(text.length, "character")}: see ${whole})`;
}

function showArrival(arrival: Trace["arrivals"][number]): void {
  const { requestId, index, error, ledger, waitsFor, flagged, deliveries, deliveryCount } = arrival;
  const event = [arrival.eventId, arrival.eventType].filter(Boolean).join("  ");
  const isOtherCopy = ledger && (ledger.requestId !== requestId || ledger.index !== index);
  const facts: Fact[] = [
    ["event", event],
    ["entity", arrival.entity],
    ["request", `${requestId} item ${index}${arrival.edited ? ", edited" : ""}`],
    [arrival.edited ? "edit" : "said", textOf(arrival)],
    ...originFacts(arrival.replyTo),
    ["error", error && rejectionOf(error)],
    ["original", isOtherCopy && `${ledger.requestId} item ${ledger.index}`],
    ["waits for", waitsFor && `${rowOf(waitsFor)} until ${moment(waitsFor.until)}`],
    ["tie", arrival.tie && "other content had the same version, so receipt order decided"],
    ["flagged", flagged && `once(${flagged.join(", ")}) was used for other effects`],
    ["discarded", moment(arrival.discardedAt)],
    ["earlier", arrival.mayLackEarlier && `only the last ${arrival.earlier.length} runs are kept`],
    ...arrival.earlier.map(
      ({ processedAt, outcome, error }): Fact => [
        "earlier",
        `${moment(processedAt)} ${outcome}${error ? `, ${rejectionOf(error)}` : ""}`,
      ],
    ),
    ["attempt", unkept(arrival.attempts)],
    ...arrival.attempts
      .filter(({ outcome }) => outcome === "failed" || outcome === "crashed")
      .map(
        ({ at, outcome, error }): Fact => ["attempt", `${moment(at)} ${outcome} ${error ?? ""}`],
      ),
    ...deliveries.flatMap(deliveryFacts),
    [
      "delivery",
      deliveryCount > deliveries.length &&
        `only the first ${deliveries.length} of ${deliveryCount} are shown`,
    ],
  ];
  printHeading(`${moment(arrival.receivedAt)}  ${senderOf(arrival)}  ${arrival.outcome}`);
  printFacts(facts);
}

function deliveryFacts(delivery: Delivery): Fact[] {
  const { key, destination, status, attempts } = delivery;
  const why = statusNote(delivery) ?? "";
  return [
    ["delivery", `${key} to ${destination}, ${status}. ${why}`],
    ["sends", delivery.path && requestLineOf(delivery)],
    ["call", unkept(attempts)],
    ...attempts.map((call): Fact => ["call", `${moment(call.at)} ${answerOf(call)}`]),
    ["reply", replyNote(delivery)],
  ];
}

/** Only the latest attempts and calls are stored, and their numbers show how many came before. */
function unkept([first]: readonly { number: number }[]): string | false {
  return first !== undefined && first.number > 1 && `${first.number - 1} earlier, no longer kept`;
}

function originFacts(origin: Trace["arrivals"][number]["replyTo"]): Fact[] {
  if (!origin) return [];
  const { key, destination, requestId, index, eventId } = origin;
  return [
    ["reply to", destination ? `${key} to ${destination}` : `${key}, since pruned`],
    ["caused by", requestId && `${requestId} item ${index}${eventId ? `, event ${eventId}` : ""}`],
  ];
}

function printFacts(facts: readonly Fact[]): void {
  for (const [label, text] of facts) {
    if (text) print(`  ${label.padEnd(11)}${text.trimEnd()}`);
  }
}
