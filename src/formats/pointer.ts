import { z } from "zod";
import { SECOND_MS } from "../base/time.ts";

/** A queue message. It names work and carries none, so losing or repeating it does no harm. */
export const pointerSchema = z.object({
  v: z.literal(1),
  kind: z.enum(["request", "delivery", "replay", "probe", "backlog", "spool", "erasure", "tick"]),
  id: z.string(),
  /** Rises each time the work is queued afresh, which voids the older copies still in flight. */
  generation: z.int(),
  /** A position in `databases.bindings`. Default: the first. */
  database: z.int().min(0).optional(),
});

export type Pointer = z.infer<typeof pointerSchema>;

/** A delivery's pointer with this generation asks for a turn for its destination, and is never void. */
export const ANY_GENERATION = -1;

/** How long a message has to arrive. Under a minute, so the sweep resends within two cron ticks. */
export const MESSAGE_GRACE_MS = 45 * SECOND_MS;

/** What a consumer wants done with a message. */
export type Verdict = { kind: "ack" } | { kind: "retry"; delayMs: number };

export const ACK: Verdict = { kind: "ack" };

export function pointerTo(
  kind: Pointer["kind"],
  { id, generation }: Pick<Pointer, "id" | "generation">,
): Pointer {
  return { v: 1, kind, id, generation };
}
