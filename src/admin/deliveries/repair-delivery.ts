import { type Result, refuse } from "../../base/errors.ts";
import type { Context } from "../../engine/context.ts";
import { FINISHED_DELIVERY_STATUSES } from "../../formats/delivery.ts";
import { saveRepairs } from "../../outbox/deliveries.ts";
import { probeNow } from "../../outbox/destinations.ts";
import { rejoinOrder, selectLater } from "../../outbox/order.ts";
import { canRepair, discarded, markedDelivered, resent } from "../../outbox/rules/state.ts";
import { wakeDestination } from "../../outbox/wake.ts";
import { type Change, commitChange } from "../audit/change.ts";
import { type FullDelivery, getDelivery, NO_DELIVERY } from "./list-deliveries.ts";
import { selectDelivery } from "./queries.ts";

const REPAIRS = {
  resend: { action: "resend", next: resent, done: "resent" },
  markDelivered: { action: "mark_delivered", next: markedDelivered, done: "marked delivered" },
  discard: { action: "discard", next: discarded, done: "discarded" },
} as const;

/** Resends a delivery with its key and bytes, marks it delivered, or discards it. */
export async function repairDelivery(
  context: Context,
  { repair, key, ...change }: Change & { key: string; repair: keyof typeof REPAIRS },
): Promise<Result<FullDelivery>> {
  const delivery = await context.db.first(selectDelivery(key));
  if (!delivery) return NO_DELIVERY;
  const { destination, status } = delivery;
  const { action, next, done } = REPAIRS[repair];
  if (!canRepair(repair, status)) {
    return refuse("conflict", `The delivery is ${status}, so it cannot be ${done}.`);
  }
  if (repair === "markDelivered" && delivery.blocked) {
    const cause =
      "An earlier delivery of its order key is still owed, and would then arrive after it.";
    return refuse("conflict", `${cause} Deal with that one first.`);
  }
  const rejoins =
    delivery.orderKey !== null &&
    FINISHED_DELIVERY_STATUSES.some((finished) => finished === status);
  const later = rejoins && (await context.db.first(selectLater(key)));
  if (later) {
    const cause = `Delivery ${later.key} follows it under its order key, so it would be out of order.`;
    return refuse("conflict", `${cause} Only the last delivery of a key can be resent.`);
  }
  const committed = await commitChange(
    context,
    { ...change, action, subject: `delivery ${key}`, details: { destination, was: status } },
    [
      ...saveRepairs([next(delivery, context.now())]),
      ...(rejoins ? rejoinOrder(key) : []),
      ...(repair === "resend" ? [probeNow(destination)] : []),
    ],
  );
  if (!committed.ok) return committed;
  // The new revision voids the delivery's queue message, which its backlog may be waiting for.
  await wakeDestination(context, destination);
  return getDelivery(context, { key });
}
