import { sql } from "drizzle-orm";
import type { Context } from "../../engine/context.ts";
import { insertNewRequests, type NewRequest } from "../../payload/new-requests.ts";
import { columnsOf, type RowOf } from "../../platform/columns.ts";
import { type Statement, unlessEmpty } from "../../platform/database.ts";
import { requests } from "../../platform/schema/requests.ts";
import { confirmHome } from "../../tenants/placement.ts";

const KEY = columnsOf(requests, ["source", "idempotencyKey"]);
const HOLDER = columnsOf(requests, ["id", "source", "idempotencyKey", "bodyHash", "headers"]);

/** The request that holds an Idempotency-Key: the new one, or an earlier one. */
export type KeyHolder = RowOf<typeof HOLDER>;

/**
 * Stores requests with their payloads in one transaction, and returns the holder of each key by
 * the id of the request that brought it. Running it again with the same ids changes nothing.
 */
export async function insertRequests(
  context: Context,
  received: readonly NewRequest[],
  options?: { ordersByClock: boolean },
): Promise<Map<string, KeyHolder | undefined>> {
  const keyed = received.filter(({ idempotencyKey }) => idempotencyKey !== null);
  const [holders = []] = await context.db.batchReturning(
    [
      ...confirmHome(
        context,
        received.map(({ tenant }) => tenant),
      ),
      ...insertNewRequests(context, received, options),
    ],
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
