import { sql } from "drizzle-orm";
import { MESSAGE_GRACE_MS } from "../../formats/pointer.ts";
import { insertPayloads } from "../../payload/store.ts";
import { columnsOf, type RowOf } from "../../platform/columns.ts";
import { type Database, type Statement, unlessEmpty } from "../../platform/database.ts";
import { requests } from "../../platform/schema/requests.ts";

const NEW = columnsOf(requests, [
  "id",
  "source",
  "receivedAt",
  "itemCount",
  "sizeBytes",
  "layout",
  "headers",
  "idempotencyKey",
  "bodyHash",
  "dueAt",
]);
const KEY = columnsOf(requests, ["source", "idempotencyKey"]);
const HOLDER = columnsOf(requests, ["id", "source", "idempotencyKey", "bodyHash", "headers"]);

export type NewRequest = Omit<RowOf<typeof NEW>, "dueAt"> & { text: string };

/** The request that holds an Idempotency-Key: the new one, or an earlier one. */
export type KeyHolder = RowOf<typeof HOLDER>;

/**
 * Stores requests with their payloads in one transaction, and returns the holder of each key by
 * the id of the request that brought it. Running it again with the same ids changes nothing.
 */
export async function insertRequests(
  db: Database,
  received: readonly NewRequest[],
): Promise<Map<string, KeyHolder | undefined>> {
  const rows = received.map((request) => ({
    ...request,
    dueAt: request.receivedAt + MESSAGE_GRACE_MS,
  }));
  const keyed = received.filter(({ idempotencyKey }) => idempotencyKey !== null);
  const [holders = []] = await db.batchReturning(
    [NEW.insert(rows, sql`DO NOTHING`), ...insertPayloads(received)],
    unlessEmpty(keyed, selectHolders),
  );
  return new Map(
    keyed.map(({ id, source, idempotencyKey }) => [
      id,
      holders.find(
        (holder) => holder.source === source && holder.idempotencyKey === idempotencyKey,
      ),
    ]),
  );
}

function selectHolders(keyed: readonly NewRequest[]): Statement<KeyHolder> {
  return HOLDER.select(sql`
    FROM ${KEY.given(keyed)}
    CROSS JOIN sluice_requests ON ${KEY.matches(["source", "idempotencyKey"])}`);
}
