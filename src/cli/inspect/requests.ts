import { isFinal, needsOperator, REQUEST_STATUSES } from "../../formats/request.ts";
import { Client } from "../client/client.ts";
import { clientCommand } from "../client/command.ts";
import { type ListOptions, noteIfCut, printList, readPages } from "../client/pages.ts";
import type { Receipt } from "../client/routes.ts";
import { EXIT } from "../exit.ts";
import { moment, note, printFields, printSection, report } from "../terminal/output.ts";
import { outcomesOf, senderOf, snapshotOf } from "../terminal/phrases.ts";
import { deliveryRow } from "./deliveries.ts";

export const requestsCommand = clientCommand("requests")
  .summary("list requests, or show the receipt of one")
  .description(
    "Lists requests, newest first. Given an id it shows the receipt, and exits with 2 if the " +
      "request is dead, or has a rejected item or a held snapshot, or with 3 if it is not finished.",
  )
  .argument("[requestId]")
  .sourceOption("only this source")
  .tenantOption()
  .statusOption(REQUEST_STATUSES)
  .periodOptions()
  .limitOption()
  .examples("sluice requests --status partial,failed --from 2h", "sluice requests REQUEST_ID")
  .action((requestId: string | undefined, options: ListOptions) =>
    requestId === undefined ? list(options) : showReceipt(requestId, options),
  );

async function list(options: ListOptions): Promise<void> {
  const { source, tenant, status, from, to, limit } = options;
  const query = { source, tenant, status, from, to };
  const client = new Client(options);
  const paging = { list: "requests", limit } as const;
  const page = await readPages(client, "GET /v1/admin/requests", query, paging);
  const rows = page.requests.map((request) => ({
    received: moment(request.receivedAt),
    request: request.requestId,
    source: senderOf(request),
    status: request.status,
    items: outcomesOf(request.counts),
  }));
  report(options, page, () => printList("requests", page, rows));
}

async function showReceipt(requestId: string, options: ListOptions): Promise<void> {
  const client = new Client(options);
  const read = (after: { errorsAfter?: number; deliveriesAfter?: string }): Promise<Receipt> =>
    client.call("GET /v1/requests/{requestId}", { requestId, ...after });
  const receipt = await read({});
  const { errors, deliveries, counts, status } = receipt;
  while (errors.length < Math.min(counts.rejected, options.limit)) {
    const more = await read({ errorsAfter: errors.at(-1)?.index });
    if (more.errors.length === 0) break;
    errors.push(...more.errors);
  }
  while (receipt.nextDeliveriesAfter && deliveries.length < options.limit) {
    const more = await read({ deliveriesAfter: receipt.nextDeliveriesAfter });
    deliveries.push(...more.deliveries);
    receipt.nextDeliveriesAfter = more.nextDeliveriesAfter;
  }
  if (receipt.requestId !== requestId.toLowerCase()) {
    note(`${requestId} repeated an earlier request, and did not run. This is that one's receipt.`);
  }
  report(options, { ...receipt, errors: errors.slice(0, options.limit) }, show);
  noteIfCut(counts.rejected > options.limit || receipt.nextDeliveriesAfter !== undefined);
  if (counts.rejected > 0 || needsOperator(status)) process.exitCode = EXIT.trouble;
  else if (!isFinal(status)) process.exitCode = EXIT.unfinished;
}

function repairsOf({ isEdited, isDue, isDiscarded }: Receipt["errors"][number]): string[] {
  const states = { edited: isEdited, queued: isDue, discarded: isDiscarded };
  return Object.entries(states).flatMap(([state, holds]) => (holds ? state : []));
}

function show(receipt: Receipt): void {
  const hasRepairs = receipt.errors.some((error) => repairsOf(error).length > 0);
  printFields({
    Request: receipt.requestId,
    Source: receipt.source,
    Tenant: receipt.tenant,
    "Reply to": receipt.replyTo && `delivery ${receipt.replyTo.key}`,
    Status: receipt.isSpooled ? "queued, and held in the bucket until D1 takes it" : receipt.status,
    Items: outcomesOf(receipt.counts),
    Snapshot: receipt.snapshot && snapshotOf(receipt.snapshot, receipt.requestId),
    Received: moment(receipt.receivedAt),
    Finished: moment(receipt.finishedAt),
    "Next attempt": moment(receipt.nextAttemptAt),
  });
  printSection(
    receipt.attempts.map(({ number, at, outcome, error }) => ({
      attempt: number,
      at: moment(at),
      outcome,
      error,
    })),
  );
  printSection(
    receipt.errors.map((error) => ({
      item: `${error.index}`,
      code: error.code,
      field: error.pointer,
      ...(hasRepairs && { repair: repairsOf(error).join(", ") }),
      message: error.message,
    })),
  );
  printSection(receipt.deliveries.map(deliveryRow));
}
