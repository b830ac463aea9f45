import { type SQL, sql } from "drizzle-orm";
import type { CircuitBreaker } from "../formats/delivery.ts";
import { columnsExcept, type RowOf } from "../platform/columns.ts";
import type { Statement } from "../platform/database.ts";
import { selectPaused } from "../platform/pauses.ts";
import { destinations } from "../platform/schema/deliveries.ts";
import { CLOSED } from "./rules/circuit-breaker.ts";

/** Every destination with a delivery, configured or not, at one index seek for each. */
export const KNOWN_DESTINATIONS: SQL = sql`(
  WITH RECURSIVE known (name) AS (
    SELECT min(destination) FROM sluice_deliveries
    UNION ALL
    SELECT (SELECT min(destination) FROM sluice_deliveries WHERE destination > known.name)
    FROM known
    WHERE known.name IS NOT NULL
  )
  SELECT name FROM known WHERE name IS NOT NULL
)`;

const DESTINATION = columnsExcept(destinations);

/** What decides whether a destination may be called. */
export interface DestinationState {
  paused: boolean;
  breaker: CircuitBreaker;
  lastDeliveredAt: number | null;
  nextCallAt: number | null;
}

type StoredDestination = RowOf<typeof DESTINATION>;

/** For one destination, or for all. `stateIn` reads the result. */
export function selectDestinationStates(
  name?: string,
): [Statement<{ name: string }>, Statement<StoredDestination>] {
  const where = name === undefined ? sql`` : sql`WHERE name = ${name}`;
  return [selectPaused("destination"), DESTINATION.select(sql`FROM sluice_destinations ${where}`)];
}

export function stateIn(
  [paused, called]: [{ name: string }[], StoredDestination[]],
  name: string,
): DestinationState {
  const {
    breaker = CLOSED,
    lastDeliveredAt = null,
    nextCallAt = null,
  } = called.find((row) => row.name === name) ?? {};
  return { paused: paused.some((row) => row.name === name), breaker, lastDeliveredAt, nextCallAt };
}

/** Whether the stored breaker has neither opened nor closed since it was read as `breaker`. */
export function isStill(breaker: CircuitBreaker): SQL {
  return sql`health ->> 'downSince' IS ${breaker.downSince}`;
}

/**
 * Notes some answers. Several consumers may call one destination, and one that has not seen the
 * breaker open or close leaves it as it is. A null `lastDeliveredAt` keeps the stored one.
 */
export function saveDestination(
  destination: Omit<StoredDestination, "nextCallAt">,
  before: CircuitBreaker,
): Statement {
  const changes = sql`DO UPDATE SET
    health = iif(${isStill(before)}, excluded.health, health),
    last_attempt_at = excluded.last_attempt_at,
    last_delivered_at = coalesce(excluded.last_delivered_at, last_delivered_at)`;
  return DESTINATION.insert([destination], changes);
}

/** Ends a back-off with no probe or ramp, on an operator's word. */
export function closeBreaker(name: string): Statement {
  return sql`UPDATE sluice_destinations SET health = ${JSON.stringify(CLOSED)} WHERE name = ${name}`;
}

/** Lets the next probe go at once, for an operator who has just repaired the destination. */
export function probeNow(name: string): Statement {
  return sql`
    UPDATE sluice_destinations
    SET health = json_set(health, '$.notBefore', 0)
    WHERE name = ${name}`;
}
