import { requestLineOf } from "../../formats/delivery.ts";
import { Client, clientCommand } from "../client/client.ts";
import { type ListOptions, noteIfCut, readPages } from "../client/pages.ts";
import type { AnswerOf } from "../client/routes.ts";
import { EXIT } from "../exit.ts";
import { moment, note, print, printFields, printHeading, report } from "../terminal/output.ts";
import { answerOf, type Delivery, outcomesOf, rejectionOf, rowOf } from "../terminal/phrases.ts";
import { replyNote, statusNote } from "./deliveries.ts";

type Trace = AnswerOf<"GET /v1/admin/trace">;
type Fact = [label: string, text: string | false | null];

export const traceCommand = clientCommand("trace")
  .summary("show what happened to an event, an entity or a request")
  .description(
    "Shows each arrival with its outcome and the calls it caused. Exits with 2 if there is none.",
  )
  .argument("<id>", "an event id, an entity's key or a requestId")
  .sourceOption("search only this source")
  .limitOption()
  .examples("sluice trace evt_1042", "sluice trace 7 --source purchases")
  .action(trace);

async function trace(id: string, options: ListOptions): Promise<void> {
  const query = { q: id, source: options.source };
  const paging = { list: "arrivals", limit: options.limit } as const;
  const found = await readPages(new Client(options), "GET /v1/admin/trace", query, paging);
  report(options, found, show);
  noteIfCut(found.nextCursor !== null);
  if (!found.request && found.arrivals.length + found.pruned.length === 0) {
    note("Nothing has this id. It may be unprocessed yet, refused at the door, or past retention.");
    process.exitCode = EXIT.trouble;
  }
}

function show({ request, arrivals, pruned }: Trace): void {
  if (request) {
    print(`Request to ${request.source}, ${request.status}: ${outcomesOf(request.counts)}`);
    if (arrivals.length === 0) printFacts(originFacts(request.replyTo));
  }
  arrivals.forEach(showArrival);
  for (const { source, outcome, processedAt, requestId, index } of pruned) {
    printHeading(`${moment(processedAt)}  ${source}  ${outcome}`);
    printFields({ "  request": `${requestId} item ${index}, since pruned` });
  }
}

function showArrival(arrival: Trace["arrivals"][number]): void {
  const { requestId, index, error, ledger, waitsFor, flagged } = arrival;
  const event = [arrival.eventId, arrival.eventType].filter(Boolean).join("  ");
  const isOtherCopy = ledger && (ledger.requestId !== requestId || ledger.index !== index);
  const facts: Fact[] = [
    ["event", event],
    ["entity", arrival.entity],
    ["request", `${requestId} item ${index}${arrival.edited ? ", edited" : ""}`],
    ...originFacts(arrival.replyTo),
    ["error", error && rejectionOf(error)],
    ["original", isOtherCopy && `${ledger.requestId} item ${ledger.index}`],
    ["waits for", waitsFor && `${rowOf(waitsFor)} until ${moment(waitsFor.until)}`],
    ["tie", arrival.tie && "other content had the same version, so receipt order decided"],
    ["flagged", flagged && `once(${flagged.join(", ")}) was used for other effects`],
    ["discarded", moment(arrival.discardedAt)],
    ...arrival.earlier.map(
      ({ processedAt, outcome, error }): Fact => [
        "earlier",
        `${moment(processedAt)} ${outcome}${error ? `, ${rejectionOf(error)}` : ""}`,
      ],
    ),
    ...arrival.attempts
      .filter(({ outcome }) => outcome === "failed" || outcome === "crashed")
      .map(
        ({ at, outcome, error }): Fact => ["attempt", `${moment(at)} ${outcome} ${error ?? ""}`],
      ),
    ...arrival.deliveries.flatMap(deliveryFacts),
  ];
  printHeading(`${moment(arrival.receivedAt)}  ${arrival.source}  ${arrival.outcome}`);
  printFacts(facts);
}

function deliveryFacts(delivery: Delivery): Fact[] {
  const { key, destination, status, attempts } = delivery;
  const why = statusNote(delivery) ?? "";
  return [
    ["delivery", `${key} to ${destination}, ${status}. ${why}`],
    ["sends", delivery.path && requestLineOf(delivery)],
    ...attempts.map((call): Fact => ["call", `${moment(call.at)} ${answerOf(call)}`]),
    ["reply", replyNote(delivery)],
  ];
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
