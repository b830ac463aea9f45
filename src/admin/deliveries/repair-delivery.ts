import { ok, type Result, refuse } from "../../base/errors.ts";
import { isoTime } from "../../base/time.ts";
import type { Context } from "../../engine/context.ts";
import { FINISHED_DELIVERY_STATUSES } from "../../formats/delivery.ts";
import { type DeliveryWithBody, saveRepairs } from "../../outbox/deliveries.ts";
import { probeNow } from "../../outbox/destinations.ts";
import { rejoinOrder, selectLater } from "../../outbox/order.ts";
import { canRepair, discarded, markedDelivered, resent } from "../../outbox/rules/state.ts";
import { wakeDestination } from "../../outbox/wake.ts";
import { type Change, commitChange } from "../audit/change.ts";
import { type FullDelivery, getDelivery, locateDelivery } from "./list-deliveries.ts";

const REPAIRS = {
  resend: { action: "resend", next: resent, done: "resent" },
  markDelivered: { action: "mark_delivered", next: markedDelivered, done: "marked delivered" },
  discard: { action: "discard", next: discarded, done: "discarded" },
} as const;

interface Repair {
  key: string;
  repair: keyof typeof REPAIRS;
}

/** Refuses a repair that cannot be made. A delivery that `rejoins` its order key is owed again. */
export async function checkRepair(
  context: Context,
  { key, repair }: Repair,
): Promise<Result<{ home: Context; delivery: DeliveryWithBody; rejoins: boolean }>> {
  const found = await locateDelivery(context, key);
  if (!found.ok) return found;
  const { home, delivery } = found.value;
  const { status } = delivery;
  if (!canRepair(repair, status)) {
    return refuse(
      "conflict",
      `The delivery is ${status}, so it cannot be ${REPAIRS[repair].done}.`,
    );
  }
  if (delivery.erasedAt !== null) {
    return refuse("conflict", "The delivery's content has been erased, so it cannot be sent.");
  }
  if (repair === "markDelivered" && delivery.blocked) {
    const cause =
      "An earlier delivery of its order key is still owed, and would then arrive after it.";
    return refuse("conflict", `${cause} Deal with that one first.`);
  }
  const rejoins =
    delivery.orderKey !== null &&
    FINISHED_DELIVERY_STATUSES.some((finished) => finished === status);
  const later = rejoins && (await home.db.first(selectLater(key)));
  if (later) {
    const cause = `Delivery ${later.key} follows it under its order key, so it would be out of order.`;
    return refuse("conflict", `${cause} Only the last delivery of a key can be resent.`);
  }
  return ok({ home, delivery, rejoins });
}

/** Changes each time that a delivery ends or is owed again. */
export function endingOf({
  status,
  finishedAt,
}: Pick<FullDelivery, "status" | "finishedAt">): string {
  return finishedAt === null ? "owed" : `${status} ${finishedAt}`;
}

/**
 * Resends a delivery with its key and bytes, marks it delivered, or discards it. `seen` is its
 * `endingOf` when the operator was asked: a second resend would call the destination twice.
 */
export async function repairDelivery(
  context: Context,
  { repair, key, seen, ...change }: Change & Repair & { seen?: string },
): Promise<Result<FullDelivery>> {
  const checked = await checkRepair(context, { key, repair });
  if (!checked.ok) return checked;
  const { home, delivery, rejoins } = checked.value;
  const { destination, status, finishedAt } = delivery;
  if (seen !== undefined && seen !== endingOf({ status, finishedAt: isoTime(finishedAt) })) {
    const cause = `The delivery has changed since you were asked, and is now ${status}.`;
    return refuse("conflict", `${cause} Nothing was done.`);
  }
  const { action, next } = REPAIRS[repair];
  const committed = await commitChange(
    home,
    { ...change, action, subject: `delivery ${key}`, details: { destination, was: status } },
    [
      ...saveRepairs([next(delivery, context.now())]),
      ...(rejoins ? rejoinOrder(key) : []),
      ...(repair === "resend" ? [probeNow(destination)] : []),
    ],
  );
  if (!committed.ok) return committed;
  // The new revision voids the delivery's queue message, which its backlog may be waiting for.
  await wakeDestination(home, destination);
  return getDelivery(context, { key });
}
