import { sql } from "drizzle-orm";
import { columnsOf } from "../../platform/columns.ts";
import type { Statement } from "../../platform/database.ts";
import { deliveries } from "../../platform/schema/deliveries.ts";

export interface NewDelivery {
  key: string;
  destination: string;
  name: string | null;
  body: string;
  /** Null for an alert. */
  origin: { source: string; requestId: string; requestSeq: number; itemIndex: number } | null;
}

const NEW = columnsOf(deliveries, [
  "key",
  "destination",
  "name",
  "body",
  "source",
  "requestId",
  "requestSeq",
  "itemIndex",
  "createdAt",
]);

/** Returns what to dispatch. A key that is already owed keeps the bytes that it has. */
export function insertDeliveries(
  owed: readonly NewDelivery[],
  now: number,
): Statement<{ id: string; generation: number }> {
  const rows = owed.map((delivery) => ({ ...delivery, ...delivery.origin, createdAt: now }));
  return sql`${NEW.insert(rows, sql`(key) DO NOTHING`)} RETURNING key AS id, generation`;
}
