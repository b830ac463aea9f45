import { type SQL, sql } from "drizzle-orm";
import { OWED_DELIVERY_STATUSES } from "../../formats/delivery.ts";
import { withTenant } from "../../formats/tenant.ts";
import { columnsOf } from "../../platform/columns.ts";
import type { Statement } from "../../platform/database.ts";
import { deliveries } from "../../platform/schema/deliveries.ts";
import type { OwedCall } from "../rules/owed-calls.ts";

export interface NewDelivery extends OwedCall {
  /** Null for an alert. */
  origin: {
    source: string;
    tenant: string | null;
    requestId: string;
    requestSeq: number;
    itemIndex: number;
    subject: string | null;
  } | null;
}

const FIELDS = [
  "key",
  "destination",
  "name",
  "method",
  "path",
  "format",
  "body",
  "memo",
  "orderKey",
  "topic",
  "topicColumns",
  "source",
  "tenant",
  "requestId",
  "requestSeq",
  "itemIndex",
  "subject",
  "createdAt",
] as const;

const NEW = columnsOf(deliveries, FIELDS);

/** Returns what to dispatch. A key that is already owed keeps the bytes that it has. */
export function insertDeliveries(
  owed: readonly NewDelivery[],
  now: number,
): Statement<{ id: string; generation: number }> {
  const rows = owed.map((delivery) => ({
    ...delivery,
    ...delivery.origin,
    orderKey: delivery.orderKey && withTenant(delivery.orderKey, delivery.origin?.tenant),
    topic: delivery.topic && withTenant(delivery.topic, delivery.origin?.tenant),
    createdAt: now,
  }));
  const insert = rows.some(({ orderKey }) => orderKey !== null)
    ? insertInOrder(NEW.given(rows))
    : NEW.insert(rows, sql`(key) DO NOTHING`);
  return sql`${insert} RETURNING key AS id, generation`;
}

/** Blocks each delivery that follows another of its order key, in the table or in this list. */
function insertInOrder(given: SQL): SQL {
  const [destination, orderKey] = [NEW.cell("destination"), NEW.cell("orderKey")];
  const names = FIELDS.map((field) => deliveries[field].name).join(", ");
  const cells = FIELDS.map((field) => NEW.cell(field));
  // Known keys are filtered out first, since a row that is not inserted must block no other.
  return sql`
    INSERT INTO sluice_deliveries (${sql.raw(names)}, blocked)
    SELECT ${sql.join(cells, sql`, `)}, ${orderKey} IS NOT NULL AND (
      row_number() OVER (PARTITION BY ${destination}, ${orderKey} ORDER BY given.key) > 1
      OR ${firstOwed(destination, orderKey)} IS NOT NULL
    )
    FROM ${given}
    WHERE NOT EXISTS (SELECT 1 FROM sluice_deliveries WHERE ${NEW.matches(["key"])})
    ORDER BY given.key
    ON CONFLICT (key) DO NOTHING`;
}

/**
 * The `seq` of the first owed delivery of an order key, which is the one that is not blocked, or of the
 * first after another. One seek for each status.
 */
export function firstOwed(destination: SQL, orderKey: SQL, afterSeq: SQL = sql`0`): SQL {
  return sql`(
    SELECT min(owed.seq)
    FROM sluice_deliveries AS owed INDEXED BY sluice_deliveries_order
    WHERE owed.destination = ${destination}
      AND owed.order_key = ${orderKey}
      AND owed.status IN ${OWED_DELIVERY_STATUSES}
      AND owed.seq > ${afterSeq}
  )`;
}
