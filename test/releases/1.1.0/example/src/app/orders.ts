import { z } from "zod";
import { type Action, bearer, id, lookup, source, target } from "sluice-d1";
import { crm } from "./crm.ts";
import { orderLines, orders, products, refunds } from "./tables.ts";

const orderRows = target(orders, {
  key: ["id"],
  version: "integer",
  merge: "columns",
  subject: "customerId",
  erase: ["email"],
});
const lineRows = target(orderLines, {
  key: ["orderId", "lineId"],
  scope: ["orderId"],
  version: "integer",
});
const refundRows = target(refunds, { key: ["id"] });

const common = { eventId: id(), orderId: id(), customerId: id() };
const change = { ...common, version: z.union([z.int(), z.bigint()]) };

const orderEvent = z.discriminatedUnion("type", [
  z.object({
    type: z.literal("order.saved"),
    ...change,
    email: z.string(),
    status: z.string(),
    lines: z.array(z.object({ lineId: id(), sku: id(), quantity: z.int() })),
  }),
  z.object({
    type: z.literal("order.patched"),
    ...change,
    status: z.string().optional(),
    note: z.string().nullish(),
  }),
  z.object({ type: z.literal("refund.created"), ...common, refundId: id(), amountMinor: z.int() }),
]);

/** An order with its lines and refunds, from events that may come in any order. */
export const orderEvents = source({
  auth: bearer("INGEST_TOKEN"),
  schema: orderEvent,
  event: {
    id: "eventId",
    type: "type",
    entity: "orderId",
    types: ["order.saved", "order.patched", "refund.created"],
  },
  subject: "customerId",
  targets: [orderRows, lineRows, refundRows],
  handle(event) {
    const { orderId, customerId } = event;
    if (event.type === "refund.created") {
      return [refundRows.insert({ id: event.refundId, orderId, amountMinor: event.amountMinor })];
    }
    const { status, version } = event;
    if (event.type === "order.patched") {
      return [
        orderRows.update({ id: orderId, status, note: event.note }, { version }),
        ...tellCrm(event),
      ];
    }
    const lines = event.lines.map(({ lineId, sku, quantity }) => ({
      lineId,
      quantity,
      productId: lookup(products, { sku }, "id"),
    }));
    return [
      orderRows.upsert(
        { id: orderId, customerId, email: event.email, status: event.status },
        { version },
      ),
      lineRows.replace({ orderId }, lines, { version }),
      ...tellCrm(event),
    ];
  },
});

/** The call is about a write of the status alone, so only a newer status makes it stale. */
function tellCrm(event: { orderId: string; version: number | bigint; status?: string }): Action[] {
  const { orderId, version, status } = event;
  if (status === undefined) return [];
  const about = orderRows.update({ id: orderId, status }, { version });
  const path = ["orders", orderId];
  return [
    about,
    crm.send({ status }, { method: "PUT", path, orderKey: orderId, ifStale: "drop", about }),
  ];
}
