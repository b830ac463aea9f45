import { sql } from "drizzle-orm";
import { MESSAGE_GRACE_MS } from "../../formats/pointer.ts";
import type { Payload } from "../../payload/payload.ts";
import { insertPayloads } from "../../payload/store.ts";
import { type Database, each, type Statement, unlessEmpty } from "../../platform/database.ts";

export interface NewRequest {
  id: string;
  source: string;
  receivedAt: number;
  /** Null for a header that the source keeps and the request lacks. */
  headers: Record<string, string | null>;
  payload: Payload;
  sizeBytes: number;
  idempotency: { key: string; bodyHash: string } | null;
}

/** The request that holds an Idempotency-Key: the new one, or an earlier one. */
export interface KeyHolder {
  id: string;
  bodyHash: string;
  /** JSON: its `headers`. */
  headers: string;
}

/**
 * Stores requests with their payloads in one transaction, and returns the holder of each key by
 * the id of the request that brought it. Running it again with the same ids changes nothing.
 */
export async function insertRequests(
  db: Database,
  requests: readonly NewRequest[],
): Promise<Map<string, KeyHolder>> {
  const keys = requests.flatMap(({ id, source, idempotency }) =>
    idempotency ? [[id, source, idempotency.key]] : [],
  );
  const lookups = unlessEmpty<KeyHolder & { asker: string }>(
    keys,
    (rows) => sql`
      SELECT value ->> 0 AS asker, holder.id, body_hash AS bodyHash, headers
      FROM ${rows}
      CROSS JOIN sluice_requests AS holder
        ON source = value ->> 1 AND idempotency_key = value ->> 2`,
  );
  const payloads = requests.map(({ id, payload }) => ({ id, text: payload.text }));
  const [holders] = await db.batchReturning(
    [insertRows(requests), ...insertPayloads(payloads)],
    lookups,
  );
  return new Map(holders?.map(({ asker, ...holder }) => [asker, holder]));
}

function insertRows(requests: readonly NewRequest[]): Statement {
  const rows = requests.map((request) => [
    request.id,
    request.source,
    request.receivedAt,
    request.payload.itemCount,
    request.sizeBytes,
    JSON.stringify(request.payload.layout),
    JSON.stringify(request.headers),
    request.idempotency?.key,
    request.idempotency?.bodyHash,
  ]);
  return sql`
    INSERT INTO sluice_requests (
      id, source, received_at, item_count, size_bytes,
      layout, headers, idempotency_key, body_hash, due_at
    )
    SELECT
      value ->> 0, value ->> 1, value ->> 2, value ->> 3, value ->> 4,
      value ->> 5, value ->> 6, value ->> 7, value ->> 8, (value ->> 2) + ${MESSAGE_GRACE_MS}
    FROM ${each(rows)}
    WHERE true
    ON CONFLICT DO NOTHING`;
}
