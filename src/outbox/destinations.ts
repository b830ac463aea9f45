import { type SQL, sql } from "drizzle-orm";
import { each, type Statement } from "../platform/database.ts";
import { HEALTHY, type Health } from "./rules/circuit-breaker.ts";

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

interface StandingRow {
  paused: number;
  health: string | null;
}

export function selectStanding(name: string): Statement<StandingRow> {
  return sql`
    SELECT
      EXISTS (SELECT 1 FROM sluice_pauses WHERE kind = 'destination' AND name = ${name}) AS paused,
      (SELECT health FROM sluice_destinations WHERE name = ${name}) AS health`;
}

/** Whether a destination may be called. */
export interface Standing {
  paused: boolean;
  health: Health;
}

export function standingOf(row: StandingRow | undefined): Standing {
  return { paused: Boolean(row?.paused), health: row?.health ? JSON.parse(row.health) : HEALTHY };
}

export function saveHealth(
  name: string,
  health: Health,
  { now, delivered }: { now: number; delivered: boolean },
): Statement {
  return sql`
    INSERT INTO sluice_destinations (name, health, last_attempt_at, last_delivered_at)
    VALUES (${name}, ${JSON.stringify(health)}, ${now}, ${delivered ? now : null})
    ON CONFLICT DO UPDATE SET
      health = excluded.health,
      last_attempt_at = excluded.last_attempt_at,
      last_delivered_at = coalesce(excluded.last_delivered_at, last_delivered_at)`;
}

/** Lets the next probe go at once, for an operator who has just repaired the destination. */
export function probeNow(name: string): Statement {
  return sql`
    UPDATE sluice_destinations
    SET health = json_set(health, '$.notBefore', 0)
    WHERE name = ${name}`;
}

export interface DestinationGaugeRow extends StandingRow {
  name: string;
  backlog: number;
  oldestOpenAt: number | null;
  dead: number;
  unknown: number;
  lastAttemptAt: number | null;
  lastDeliveredAt: number | null;
}

/** Reads the index entries of unfinished deliveries, and none of finished ones. */
export function selectDestinationGauges(
  configured: readonly string[],
): Statement<DestinationGaugeRow> {
  const having = (statuses: SQL): SQL => sql`
    FROM sluice_deliveries
    WHERE destination = listed.name AND status IN (${statuses})`;
  const open = having(sql`'queued', 'sending', 'retrying'`);
  return sql`
    SELECT
      listed.name,
      (SELECT count(*) ${open}) AS backlog,
      (SELECT min(created_at) ${open}) AS oldestOpenAt,
      (SELECT count(*) ${having(sql`'dead'`)}) AS dead,
      (SELECT count(*) ${having(sql`'unknown'`)}) AS unknown,
      pause.name IS NOT NULL AS paused,
      called.health,
      called.last_attempt_at AS lastAttemptAt,
      called.last_delivered_at AS lastDeliveredAt
    FROM (
      SELECT value AS name FROM ${each(configured)}
      UNION
      SELECT name FROM ${KNOWN_DESTINATIONS}
    ) AS listed
    LEFT JOIN sluice_destinations AS called ON called.name = listed.name
    LEFT JOIN sluice_pauses AS pause ON pause.kind = 'destination' AND pause.name = listed.name
    ORDER BY listed.name`;
}
