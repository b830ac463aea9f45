import type { Context } from "../engine/context.ts";
import { ACK, type Pointer, type Verdict } from "../formats/pointer.ts";
import { selectDestinationsOf } from "./deliveries.ts";
import { wakeDestination } from "./wake.ts";

/**
 * Takes the messages on which consumers kept failing. Only attempts on record in D1 make a
 * delivery dead, never a message, so a late copy cannot kill one that was just resent.
 */
export async function deadLetterDeliveries(
  context: Context,
  pointers: readonly Pointer[],
): Promise<Verdict[]> {
  const rows = await context.db.all(selectDestinationsOf(pointers.map(({ id }) => id)));
  for (const name of new Set(rows.map(({ destination }) => destination))) {
    const counts = await wakeDestination(context, name);
    context.log({ event: "delivery_messages_dead_lettered", destination: name, ...counts });
  }
  return pointers.map(() => ACK);
}
