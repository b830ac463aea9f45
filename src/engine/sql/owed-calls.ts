import { sql } from "drizzle-orm";
import { each, type Statement } from "../../platform/database.ts";

export interface NewDelivery {
  key: string;
  destination: string;
  name: string | null;
  body: string;
  /** Null for an alert. */
  origin: { source: string; requestId: string; requestSeq: number; itemIndex: number } | null;
}

/** Returns what to dispatch. A key that is already owed keeps the bytes that it has. */
export function insertDeliveries(
  deliveries: readonly NewDelivery[],
  now: number,
): Statement<{ id: string; generation: number }> {
  return sql`
    INSERT INTO sluice_deliveries
      (key, destination, name, body, source, request_id, request_seq, item_index, created_at)
    SELECT
      value ->> 'key',
      value ->> 'destination',
      value ->> 'name',
      value ->> 'body',
      value ->> '$.origin.source',
      value ->> '$.origin.requestId',
      value ->> '$.origin.requestSeq',
      value ->> '$.origin.itemIndex',
      ${now}
    FROM ${each(deliveries)}
    WHERE true
    ON CONFLICT (key) DO NOTHING
    RETURNING key AS id, generation`;
}
