import { sql } from "drizzle-orm";
import { z } from "zod";
import { messageOf, ok, type Result, refuse } from "../../base/errors.ts";
import type { Context } from "../../engine/context.ts";
import { ACK, type Pointer, pointerTo, type Verdict } from "../../formats/pointer.ts";
import { columnsExcept, type RowOf } from "../../platform/columns.ts";
import type { Statement } from "../../platform/database.ts";
import { probes } from "../../platform/schema/monitoring.ts";
import { probeBucket, probeNameOf } from "./probe-bucket.ts";

export const PROBED_QUEUES = ["ingestQueue", "deliveryQueue"] as const;

export const probeSchema = z.object({ probe: z.int().describe("Pass it to the doctor's route.") });

/**
 * Sends a test message through each queue, and takes a test object through the bucket. A message's
 * `generation` field carries the time of sending.
 */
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
  const steps = (await probeBucket(context)).map(probeNameOf);
  const passed = steps.map((queue) => ({ queue, sentAt, arrivedAt: context.now() }));
  // If the table is missing, the doctor has yet to say so.
  if (passed.length > 0) await context.db.batch([saveProbes(passed)]).catch(() => {});
  return ok({ probe: sentAt });
}

export async function recordProbes(
  context: Context,
  pointers: readonly Pointer[],
): Promise<Verdict[]> {
  const arrivedAt = context.now();
  const arrived = pointers.map(({ id, generation }) => ({
    queue: id,
    sentAt: generation,
    arrivedAt,
  }));
  await context.db.batch([saveProbes(arrived)]);
  return pointers.map(() => ACK);
}

/** A probe that ends in a dead-letter queue was never consumed, so it is not recorded. */
export async function dropProbes(_: Context, pointers: readonly Pointer[]): Promise<Verdict[]> {
  return pointers.map(() => ACK);
}

const PROBE = columnsExcept(probes);
type Probe = RowOf<typeof PROBE>;

/** Keeps each queue's newest probe, in whatever order they arrive. */
function saveProbes(arrived: readonly Probe[]): Statement {
  const keepNewest = sql`
    DO UPDATE SET sent_at = excluded.sent_at, arrived_at = excluded.arrived_at
    WHERE excluded.sent_at > sent_at`;
  return PROBE.insert(arrived, keepNewest);
}

export function selectProbesSince(sentAt: number): Statement<Probe> {
  return PROBE.select(sql`FROM sluice_probes WHERE sent_at >= ${sentAt}`);
}
