import type { z } from "zod";
import { type Result, refuse } from "../../base/errors.ts";
import type { Context } from "../../engine/context.ts";
import { selectDelivery } from "../../outbox/deliveries.ts";
import { probeNow } from "../../outbox/destinations.ts";
import { wakeDestination } from "../../outbox/wake.ts";
import { changeSchema, commitChange } from "../audit/change.ts";
import {
  deliveryKeySchema,
  type FullDelivery,
  getDelivery,
  NO_DELIVERY,
} from "./list-deliveries.ts";
import {
  abortIfDeliveryChanged,
  discardDelivery,
  markDelivered,
  REPAIRABLE,
  resendDelivery,
} from "./sql.ts";

const deliveryChangeSchema = changeSchema.extend(deliveryKeySchema.shape);

const REPAIRS = {
  resend: { action: "resend", statement: resendDelivery, done: "resent" },
  markDelivered: { action: "mark_delivered", statement: markDelivered, done: "marked delivered" },
  discard: { action: "discard", statement: discardDelivery, done: "discarded" },
} as const;

/** Resends a delivery with its key and bytes, marks it delivered, or discards it. */
export async function repairDelivery(
  context: Context,
  {
    repair,
    key,
    ...change
  }: z.output<typeof deliveryChangeSchema> & { repair: keyof typeof REPAIRS },
): Promise<Result<FullDelivery>> {
  const delivery = await context.db.first(selectDelivery(key));
  if (!delivery) return NO_DELIVERY;
  const { destination, status } = delivery;
  const { action, statement, done } = REPAIRS[repair];
  if (!REPAIRABLE[repair].some((allowed) => allowed === status)) {
    return refuse("conflict", `The delivery is ${status}, so it cannot be ${done}.`);
  }
  const committed = await commitChange(
    context,
    { ...change, action, subject: `delivery ${key}`, details: { destination, was: status } },
    [
      abortIfDeliveryChanged(delivery),
      statement(key, context.now()),
      ...(repair === "resend" ? [probeNow(destination)] : []),
    ],
  );
  if (!committed.ok) return committed;
  // Any repair voids the delivery's message, which may be the one that keeps its line moving.
  await wakeDestination(context, destination);
  return getDelivery(context, { key });
}
