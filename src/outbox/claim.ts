import { type SQL, sql } from "drizzle-orm";
import { SECOND_MS } from "../base/time.ts";
import type { Destination } from "../define/destination.ts";
import type { CircuitBreaker } from "../formats/delivery.ts";
import type { Statement } from "../platform/database.ts";
import { inFlight, queued, retries } from "./backlog.ts";
import { DELIVERY_WITH_BODY, type DeliveryWithBody } from "./deliveries.ts";
import { isStill } from "./destinations.ts";
import { REPLACEMENT } from "./order.ts";
import { CLOSED } from "./rules/circuit-breaker.ts";
import { BOOK_AHEAD_MS, type Limits } from "./rules/limits.ts";

/** A lease lasts this much longer than the call's timeout, which leaves time to record the answer. */
const RECORD_GRACE_MS = 45 * SECOND_MS;

/** The newest attempts that a delivery remembers. Probes and resends have no other bound. */
const KEPT_ATTEMPTS = 20;

export interface Claim {
  id: string;
  name: string;
  destination: Destination;
  /** The most deliveries to take. */
  count: number;
  breaker: CircuitBreaker;
  limits: Limits;
  now: number;
}

/**
 * Leases the deliveries that are due next. The statement chooses them and checks the limits itself,
 * so consumers that work side by side neither collide nor exceed a limit together. The attempt is
 * stored before the call, since a crash reaches no `catch`.
 */
export function claimDue(claim: Claim): Statement[] {
  const { id, destination, limits, now } = claim;
  const lease = sql`
    UPDATE sluice_deliveries AS own
    SET
      generation = generation + 1,
      status = 'sending',
      claim = ${id},
      not_before = ${now + destination.timeoutMs + RECORD_GRACE_MS},
      first_tried_at = coalesce(first_tried_at, ${now}),
      attempts = json_insert(
        iif(json_array_length(attempts) < ${KEPT_ATTEMPTS}, attempts, json_remove(attempts, '$[0]')),
        '$[#]',
        json_object(
          'number', coalesce(attempts ->> '$[#-1].number', 0) + 1, 'at', CAST(${now} AS integer),
          'status', NULL, 'durationMs', NULL, 'reply', NULL, 'error', NULL
        )
      )
    WHERE seq IN (SELECT seq FROM (${due(claim)}) ORDER BY due_at, seq LIMIT ${room(claim)})
      AND ${REPLACEMENT} IS NULL`;
  return limits.gapMs > 0 ? [lease, bookStarts(claim)] : [lease];
}

function due({ name, count, breaker, now }: Claim): SQL {
  // Probe with the newest delivery. If the receiver is up and only fails on the oldest ones, a
  // probe with one of those would keep the breaker open.
  const untried =
    breaker.downSince === null
      ? sql`SELECT seq, created_at AS due_at ${queued(name, "ASC", count)}`
      : sql`SELECT seq, 0 AS due_at ${queued(name, "DESC", 1)}`;
  return sql`
    SELECT * FROM (${untried})
    UNION ALL
    SELECT * FROM (SELECT seq, not_before ${retries(name, now, count)})`;
}

/** How many calls may start, by the pause, the breaker, the rate and the calls in flight. */
function room({ name, count, breaker, limits, now }: Claim): SQL {
  const bookableMs = sql`${now + BOOK_AHEAD_MS} - max(coalesce(next_call_at, 0), ${now})`;
  const byRate = limits.gapMs > 0 ? sql`1 + (${bookableMs}) * 1.0 / ${limits.gapMs}` : count;
  return sql`(
    SELECT iif(
      ${isStill(breaker)}
        AND coalesce(health ->> 'notBefore', 0) <= ${now}
        AND NOT EXISTS (SELECT 1 FROM sluice_pauses WHERE kind = 'destination' AND name = ${name}),
      CAST(max(0, min(
        ${count}, ${byRate}, ${limits.inFlight} - (SELECT count(*) ${inFlight(name)})
      )) AS integer),
      0
    )
    FROM (SELECT 1)
    LEFT JOIN sluice_destinations ON name = ${name}
  )`;
}

/** Books a start time for each claimed call. They end one gap before `next_call_at`. */
function bookStarts({ id, name, limits, now }: Claim): Statement {
  return sql`
    INSERT INTO sluice_destinations (name, health, last_attempt_at, next_call_at)
    SELECT ${name}, ${JSON.stringify(CLOSED)}, ${now}, ${now} + count(*) * ${limits.gapMs}
    ${inFlight(name)} AND claim = ${id}
    GROUP BY claim
    ON CONFLICT DO UPDATE
    SET next_call_at = excluded.next_call_at + max(coalesce(next_call_at, 0) - ${now}, 0)`;
}

export function selectClaimed(name: string, id: string): Statement<DeliveryWithBody> {
  return DELIVERY_WITH_BODY.select(sql`${inFlight(name)} AND claim = ${id} ORDER BY seq`);
}
