import { z } from "zod";
import { messageOf, ok, type Result, refuse } from "../../base/errors.ts";
import type { Context } from "../../engine/context.ts";
import { ACK, type Pointer, pointerTo, type Verdict } from "../../formats/pointer.ts";
import { saveProbe } from "./sql.ts";

export const PROBED_QUEUES = ["ingestQueue", "deliveryQueue"] as const;

export const probeSchema = z.object({ probe: z.int().describe("Pass it to the doctor's route.") });

/** Sends a test message through each queue. Its generation is the time at which it was sent. */
export async function probeQueues(context: Context): Promise<Result<z.infer<typeof probeSchema>>> {
  const sentAt = context.now();
  for (const queue of PROBED_QUEUES) {
    try {
      await context[queue].sendBatch([
        { body: pointerTo("probe", { id: queue, generation: sentAt }) },
      ]);
    } catch (error) {
      const binding = context.config.bindings[queue];
      return refuse("unavailable", `${binding} did not take a message: ${messageOf(error)}`);
    }
  }
  return ok({ probe: sentAt });
}

export async function recordProbes(
  context: Context,
  pointers: readonly Pointer[],
): Promise<Verdict[]> {
  const arrivedAt = context.now();
  await context.db.batch(
    pointers.map(({ id, generation }) => saveProbe({ queue: id, sentAt: generation, arrivedAt })),
  );
  return pointers.map(() => ACK);
}

/** One that reached a dead-letter queue did not make its way, and proves nothing. */
export async function dropProbes(_: Context, pointers: readonly Pointer[]): Promise<Verdict[]> {
  return pointers.map(() => ACK);
}
