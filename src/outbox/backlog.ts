import { sql } from "drizzle-orm";
import { MAX_OPEN_CALLS } from "../define/destination.ts";
import { abortIf, type Database, type Statement } from "../platform/database.ts";
import {
  DELIVERY,
  DELIVERY_WITH_BODY,
  type DeliveryWithBody,
  type StoredDelivery,
} from "./deliveries.ts";
import { type DestinationState, selectDestinationStates, stateIn } from "./destinations.ts";

/** The few deliveries of a destination's backlog that decide its next round, however long it is. */
export interface Backlog extends DestinationState {
  /** The round in flight. A destination has one at most. */
  sending: StoredDelivery[];
  /** The next to go, soonest first. The retries among them may not be due yet. */
  next: StoredDelivery[];
  /** The newest that has never been tried. */
  newest: StoredDelivery | undefined;
}

export async function readBacklog(db: Database, destination: string): Promise<Backlog> {
  const [sending, queued, retrying, [newest], ...states] = await db.batch([
    selectByAge(destination, "sending", "ASC", MAX_OPEN_CALLS),
    selectByAge(destination, "queued", "ASC", MAX_OPEN_CALLS),
    selectNextRetries(destination),
    selectByAge(destination, "queued", "DESC", 1),
    ...selectDestinationStates(destination),
  ]);
  const dueAt = (delivery: StoredDelivery): number => delivery.notBefore ?? delivery.createdAt;
  const next = [...queued, ...retrying].sort((a, b) => dueAt(a) - dueAt(b));
  return { ...stateIn(states, destination), sending, next: next.slice(0, MAX_OPEN_CALLS), newest };
}

function selectByAge(
  destination: string,
  status: "queued" | "sending",
  order: "ASC" | "DESC",
  limit: number,
): Statement<StoredDelivery> {
  return DELIVERY.select(sql`
    FROM sluice_deliveries
    WHERE destination = ${destination} AND status = ${status}
    ORDER BY created_at ${sql.raw(order)}, seq ${sql.raw(order)}
    LIMIT ${limit}`);
}

function selectNextRetries(destination: string): Statement<StoredDelivery> {
  return DELIVERY.select(sql`
    FROM sluice_deliveries INDEXED BY sluice_deliveries_retry
    WHERE destination = ${destination} AND status = 'retrying'
    ORDER BY not_before, seq
    LIMIT ${MAX_OPEN_CALLS}`);
}

/** Keeps a destination to one round at a time, whatever the number of consumers. */
export function abortIfSending(destination: string): Statement {
  return abortIf(sql`EXISTS (
    SELECT 1 FROM sluice_deliveries WHERE destination = ${destination} AND status = 'sending'
  )`);
}

export function selectClaimed(destination: string, claim: string): Statement<DeliveryWithBody> {
  return DELIVERY_WITH_BODY.select(sql`
    FROM sluice_deliveries
    WHERE destination = ${destination} AND status = 'sending' AND claim = ${claim}`);
}
