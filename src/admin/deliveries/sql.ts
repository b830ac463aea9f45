import { type SQL, sql } from "drizzle-orm";
import type { DeliveryStatus } from "../../formats/delivery.ts";
import { abortIf, each, type Statement } from "../../platform/database.ts";

/** The statuses that each repair starts from. None touches a call in flight. */
const REPAIRABLE = {
  resend: ["retrying", "dead", "unknown", "delivered", "discarded"],
  markDelivered: ["queued", "retrying", "dead", "unknown"],
  discard: ["queued", "retrying", "dead", "unknown"],
} as const satisfies Record<string, readonly DeliveryStatus[]>;

type Repair = keyof typeof REPAIRABLE;

/** Empty if the key is unknown or its status does not allow the repair. */
type Repaired = Statement<{ id: string; generation: number; destination: string }>;

/** Rolls back the batch, and so its audit row, if the delivery has changed since it was read. */
export function abortIfDeliveryChanged(read: { key: string; revision: number }): Statement {
  return abortIf(sql`NOT EXISTS (
    SELECT 1 FROM sluice_deliveries WHERE key = ${read.key} AND generation = ${read.revision}
  )`);
}

/** The same key and bytes, with a fresh retry schedule. */
export function resendDelivery(key: string, now: number): Repaired {
  const change = sql`status = 'retrying', failures = 0, not_before = ${now}, finished_at = NULL`;
  return repair("resend", key, change);
}

export function markDelivered(key: string, now: number): Repaired {
  const change = sql`status = 'delivered', not_before = NULL, finished_at = ${now}`;
  return repair("markDelivered", key, change);
}

export function discardDelivery(key: string, now: number): Repaired {
  return repair("discard", key, sql`status = 'discarded', not_before = NULL, finished_at = ${now}`);
}

function repair(kind: Repair, key: string, change: SQL): Repaired {
  return sql`
    UPDATE sluice_deliveries
    SET ${change}, generation = generation + 1
    WHERE key = ${key} AND status IN (SELECT value FROM ${each(REPAIRABLE[kind])})
    RETURNING key AS id, generation, destination`;
}
