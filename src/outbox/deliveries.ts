import { sql } from "drizzle-orm";
import { type Columns, columnsExcept, columnsOf, type RowOf } from "../platform/columns.ts";
import { abortIf, each, type Statement } from "../platform/database.ts";
import { subtractDeadLetters } from "../platform/dead-letter-counts.ts";
import { deliveries } from "../platform/schema/deliveries.ts";
import type { DeliveryChange } from "./rules/state.ts";

/** Without the body, which may be large. */
export const DELIVERY = columnsExcept(deliveries, ["body", "claim"]);
export const DELIVERY_WITH_BODY = columnsExcept(deliveries, ["claim"]);

export type StoredDelivery = RowOf<typeof DELIVERY>;
export type DeliveryWithBody = RowOf<typeof DELIVERY_WITH_BODY>;

const REF = columnsOf(deliveries, ["key", "revision"]);

const CHANGE: Columns<Omit<DeliveryChange, "revision">> = columnsOf(deliveries, [
  "key",
  "status",
  "claim",
  "notBefore",
  "finishedAt",
  "attempts",
  "failures",
]);

/** The one way to change deliveries. It rolls back its batch if any has changed since it was read. */
export function saveDeliveries(changes: readonly DeliveryChange[]): [Statement, Statement] {
  const guard = abortIf(sql`EXISTS (
    SELECT 1
    FROM ${REF.given(changes)}
    WHERE NOT EXISTS (SELECT 1 FROM sluice_deliveries WHERE ${REF.matches(["key", "revision"])})
  )`);
  const update = sql`
    UPDATE sluice_deliveries
    SET
      generation = generation + 1,
      status = ${CHANGE.cell("status")},
      claim = ${CHANGE.cell("claim")},
      not_before = ${CHANGE.cell("notBefore")},
      finished_at = ${CHANGE.cell("finishedAt")},
      attempts = coalesce(${CHANGE.cell("attempts")}, attempts),
      failures = coalesce(${CHANGE.cell("failures")}, failures)
    FROM ${CHANGE.given(changes)}
    WHERE ${CHANGE.matches(["key"])}`;
  return [guard, update];
}

/** `saveDeliveries` for an operator's changes, each of which may resolve a dead letter. */
export function saveRepairs(changes: readonly DeliveryChange[]): Statement[] {
  const chosen = sql`key IN (SELECT value FROM ${each(changes.map(({ key }) => key))})`;
  return [
    subtractDeadLetters("dead_deliveries", chosen),
    subtractDeadLetters("unknown_deliveries", chosen),
    ...saveDeliveries(changes),
  ];
}

export function selectDestinationsOf(
  keys: readonly string[],
): Statement<Pick<StoredDelivery, "key" | "destination">> {
  return columnsOf(deliveries, ["key", "destination"]).select(sql`
    FROM sluice_deliveries
    WHERE key IN (SELECT value FROM ${each(keys)})`);
}

export function selectDeliveriesOfRequest(
  requestSeq: number,
  limit: number,
): Statement<StoredDelivery> {
  return DELIVERY.select(sql`
    FROM sluice_deliveries
    WHERE request_seq = ${requestSeq}
    ORDER BY item_index, seq
    LIMIT ${limit}`);
}
