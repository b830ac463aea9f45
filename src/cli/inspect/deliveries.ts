import { Option } from "commander";
import { DELIVERY_STATUSES, requestLineOf } from "../../formats/delivery.ts";
import { Client } from "../client/client.ts";
import { clientCommand } from "../client/command.ts";
import { type ListOptions, printList, readPages } from "../client/pages.ts";
import type { AnswerOf } from "../client/routes.ts";
import { CommandError } from "../exit.ts";
import { type Cell, moment, printFields, printSection, report } from "../terminal/output.ts";
import { answerOf, type Delivery } from "../terminal/phrases.ts";

export const deliveriesCommand = clientCommand("deliveries")
  .summary("list deliveries, or show one with its body and calls")
  .description("Lists deliveries, newest first. Given a key, it shows that one in full.")
  .argument("[key]", "a delivery's Idempotency-Key")
  .destinationOption("only this destination")
  .sourceOption("only those that this source caused")
  .tenantOption()
  .statusOption(DELIVERY_STATUSES)
  .periodOptions()
  .addOption(
    new Option(
      "--blocked",
      "list the order keys that are blocked, and by which delivery",
    ).conflicts(["source", "status", "from", "to"]),
  )
  .limitOption()
  .examples(
    "sluice deliveries -d accounting --status dead,unknown",
    "sluice deliveries -d crm --blocked",
    "sluice deliveries KEY",
  )
  .action(async (key: string | undefined, options: ListOptions & { blocked?: true }) => {
    const client = new Client(options);
    if (key === undefined) return (options.blocked ? listBlockedKeys : list)(client, options);
    if (options.blocked) throw new CommandError("--blocked lists order keys, so it takes no KEY.");
    report(options, await client.call("GET /v1/admin/deliveries/{key}", { key }), show);
  });

async function list(client: Client, options: ListOptions): Promise<void> {
  const { destination, source, tenant, status, from, to, limit } = options;
  const query = { destination, source, tenant, status, from, to };
  const paging = { list: "deliveries", limit } as const;
  const page = await readPages(client, "GET /v1/admin/deliveries", query, paging);
  report(options, page, () => printList("deliveries", page, page.deliveries.map(deliveryRow)));
}

async function listBlockedKeys(client: Client, options: ListOptions): Promise<void> {
  const { destination, tenant, limit } = options;
  const paging = { list: "blockedKeys", limit } as const;
  const page = await readPages(
    client,
    "GET /v1/admin/blocked-keys",
    { destination, tenant },
    paging,
  );
  const rows = page.blockedKeys.map(({ destination, orderKey, tenant, blockedBy, ...behind }) => ({
    destination,
    "order key": tenant ? `${orderKey} of ${tenant}` : orderKey,
    waiting: `${behind.waiting}${behind.hasMoreWaiting ? "+" : ""}`,
    "blocked by": blockedBy.key,
    status: blockedBy.status,
    created: moment(blockedBy.createdAt),
  }));
  report(options, page, () => printList("blocked order keys", page, rows));
}

export function deliveryRow(delivery: Delivery): Record<string, Cell> {
  const lastCall = delivery.attempts.at(-1);
  return {
    created: moment(delivery.createdAt),
    delivery: delivery.key,
    destination: delivery.destination,
    status: delivery.status,
    latest: statusNote(delivery) ?? (lastCall && answerOf(lastCall)),
  };
}

/** Why a delivery has its status, where its calls do not say. */
export function statusNote(delivery: Delivery): string | undefined {
  if (delivery.erasedAt) return "Its content is erased.";
  return markNote(delivery) ?? orderNote(delivery) ?? delivery.held?.detail;
}

function markNote({ marked }: Delivery): string | undefined {
  if (!marked) return undefined;
  return `Marked as delivered by ${marked.by ?? "an operator"} at ${moment(marked.at)}.`;
}

function orderNote({ blockedBy, replacedBy }: Delivery): string | undefined {
  if (replacedBy) return `Dropped for the newer ${replacedBy}.`;
  return blockedBy ? `Blocked by ${blockedBy.key}, which is ${blockedBy.status}.` : undefined;
}

export function replyNote({ reply }: Delivery): string | null {
  return reply && `${reply.requestId} to ${reply.source}, ${reply.status}`;
}

function show(delivery: AnswerOf<"GET /v1/admin/deliveries/{key}">): void {
  const { requestId, index } = delivery;
  printFields({
    Delivery: delivery.key,
    Destination: delivery.destination,
    Tenant: delivery.tenant,
    Name: delivery.name,
    Call: requestLineOf(delivery),
    "Order key": delivery.orderKey,
    Status: delivery.status,
    Operator: markNote(delivery),
    Order: orderNote(delivery),
    Held: delivery.held?.detail,
    Request: requestId && `${requestId} item ${index}`,
    Reply: replyNote(delivery),
    Created: moment(delivery.createdAt),
    Finished: moment(delivery.finishedAt),
    Erased: moment(delivery.erasedAt ?? null),
    "Next call": moment(delivery.nextAttemptAt),
    Body: delivery.format === "none" ? null : delivery.body,
  });
  printSection(
    delivery.attempts.map((call) => ({
      call: call.number,
      at: moment(call.at),
      ms: call.durationMs,
      answer: answerOf(call),
    })),
  );
}
