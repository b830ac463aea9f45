import { sql } from "drizzle-orm";
import { MAX_OPEN_CALLS } from "../define/destination.ts";
import { abortIf, type Database, each, type Statement } from "../platform/database.ts";
import {
  DELIVERY_COLUMNS,
  type DeliveryRow,
  deliveryOf,
  type StoredDelivery,
} from "./deliveries.ts";
import { type Standing, selectStanding, standingOf } from "./destinations.ts";
import type { DeliveryState } from "./rules/state.ts";

/** The front of what one destination is owed. Its size does not depend on the backlog. */
export interface Line extends Standing {
  /** The round in flight. A destination has one at most. */
  sending: StoredDelivery[];
  /** The next to go, soonest first. The retries among them may not be due yet. */
  next: StoredDelivery[];
  /** The newest that has never been tried. */
  newest: StoredDelivery | undefined;
}

export async function readLine(db: Database, destination: string): Promise<Line> {
  const [[standing], sending, queued, retrying, [newest]] = await db.batch([
    selectStanding(destination),
    selectByAge(destination, "sending", "ASC", MAX_OPEN_CALLS),
    selectByAge(destination, "queued", "ASC", MAX_OPEN_CALLS),
    selectNextRetries(destination),
    selectByAge(destination, "queued", "DESC", 1),
  ]);
  const dueAt = (row: DeliveryRow): number => row.notBefore ?? row.createdAt;
  const next = [...queued, ...retrying].sort((a, b) => dueAt(a) - dueAt(b));
  return {
    ...standingOf(standing),
    sending: sending.map(deliveryOf),
    next: next.slice(0, MAX_OPEN_CALLS).map(deliveryOf),
    newest: newest && deliveryOf(newest),
  };
}

function selectByAge(
  destination: string,
  status: "queued" | "sending",
  order: "ASC" | "DESC",
  limit: number,
): Statement<DeliveryRow> {
  return sql`
    SELECT ${DELIVERY_COLUMNS}
    FROM sluice_deliveries
    WHERE destination = ${destination} AND status = ${status}
    ORDER BY created_at ${sql.raw(order)}, seq ${sql.raw(order)}
    LIMIT ${limit}`;
}

function selectNextRetries(destination: string): Statement<DeliveryRow> {
  return sql`
    SELECT ${DELIVERY_COLUMNS}
    FROM sluice_deliveries INDEXED BY sluice_deliveries_retry
    WHERE destination = ${destination} AND status = 'retrying'
    ORDER BY not_before, seq
    LIMIT ${MAX_OPEN_CALLS}`;
}

export function selectDestinationsOf(
  keys: readonly string[],
): Statement<{ key: string; destination: string }> {
  return sql`
    SELECT key, destination
    FROM sluice_deliveries
    WHERE key IN (SELECT value FROM ${each(keys)})`;
}

/** Keeps a destination to one round at a time, whatever the number of consumers. */
export function abortIfSending(destination: string): Statement {
  return abortIf(sql`EXISTS (
    SELECT 1 FROM sluice_deliveries WHERE destination = ${destination} AND status = 'sending'
  )`);
}

/** Saves new states, or rolls back its batch if any of them is no longer at its generation. */
export function saveDeliveries(
  deliveries: readonly DeliveryState[],
  claim: string | null,
): [Statement, Statement] {
  const changes = each(
    deliveries.map(({ key, generation, status, attempts, failures, notBefore, finishedAt }) => {
      return { key, generation, status, attempts, failures, notBefore, finishedAt };
    }),
  );
  const guard = abortIf(sql`EXISTS (
    SELECT 1
    FROM ${changes} AS change
    LEFT JOIN sluice_deliveries AS stored ON stored.key = change.value ->> 'key'
    WHERE stored.generation IS NOT change.value ->> 'generation'
  )`);
  const update = sql`
    UPDATE sluice_deliveries
    SET
      status = change.value ->> 'status',
      generation = generation + 1,
      claim = ${claim},
      attempts = change.value -> 'attempts',
      failures = change.value ->> 'failures',
      not_before = change.value ->> 'notBefore',
      finished_at = change.value ->> 'finishedAt'
    FROM ${changes} AS change
    WHERE sluice_deliveries.key = change.value ->> 'key'`;
  return [guard, update];
}

export function selectClaimed(
  destination: string,
  claim: string,
): Statement<DeliveryRow & { body: string }> {
  return sql`
    SELECT ${DELIVERY_COLUMNS}, body
    FROM sluice_deliveries
    WHERE destination = ${destination} AND status = 'sending' AND claim = ${claim}`;
}
