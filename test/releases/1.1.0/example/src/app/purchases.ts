import { z } from "zod";
import { type Action, bearer, id, once, source, target } from "sluice-d1";
import { accounting } from "./destinations.ts";
import { accountingEntries, bonusBalances, purchases } from "./tables.ts";

const MINOR_UNITS_PER_POINT = 100;

const purchaseRows = target(purchases, { key: ["id"], version: "integer" });
const entries = target(accountingEntries, { key: ["purchaseId"] });
const balances = target(bonusBalances, { key: ["customerId"] });

const common = { eventId: id(), purchaseId: id(), sequence: z.union([z.int(), z.bigint()]) };
const details = { ...common, customerId: id(), amountMinor: z.int() };

const purchaseEvent = z.discriminatedUnion("type", [
  z.object({ type: z.literal("purchase.created"), ...details }),
  z.object({ type: z.literal("purchase.status_changed"), ...details, status: z.string() }),
  z.object({ type: z.literal("purchase.deleted"), ...common }),
]);

/** Business events, which may come twice, under two ids, or ahead of the purchase itself. */
export const purchaseEvents = source({
  auth: bearer("INGEST_TOKEN"),
  schema: purchaseEvent,
  event: {
    id: "eventId",
    type: "type",
    entity: "purchaseId",
    types: ["purchase.created", "purchase.status_changed", "purchase.deleted"],
  },
  schemaVersion: {
    from: "schemaVersion",
    current: 2,
    lift: { 1: ({ amount, ...rest }) => ({ ...rest, amountMinor: amount }) },
  },
  targets: [purchaseRows, entries, balances],
  handle(event) {
    const key = { id: event.purchaseId };
    const version = { version: event.sequence };
    if (event.type === "purchase.deleted") return [purchaseRows.remove(key, version)];

    const row = { ...key, customerId: event.customerId, amountMinor: event.amountMinor };
    if (event.type === "purchase.created") {
      return [purchaseRows.upsert({ ...row, status: "new" }, version)];
    }
    return [
      purchaseRows.update({ ...row, status: event.status }, version),
      event.status === "paid" && bookPayment(event.purchaseId, row),
    ];
  },
});

/** Owed even if a later status has overtaken "paid", and only once however often it is said. */
function bookPayment(
  purchaseId: string,
  { customerId, amountMinor }: { customerId: string; amountMinor: number },
): Action {
  return once(
    ["paid", purchaseId],
    [
      entries.insert({ purchaseId, amountMinor }),
      balances.add({ customerId }, { points: Math.floor(amountMinor / MINOR_UNITS_PER_POINT) }),
      accounting.send({ purchaseId, amountMinor }),
    ],
  );
}
