import { type SQL, sql } from "drizzle-orm";
import { CALLS_PER_CONSUMER, type Destination, MAX_CONCURRENCY } from "../define/destination.ts";
import { ANY_GENERATION, type Pointer, pointerTo } from "../formats/pointer.ts";
import type { Database, Statement } from "../platform/database.ts";
import type { StoredDelivery } from "./deliveries.ts";
import { type DestinationState, selectDestinationStates, stateIn } from "./destinations.ts";
import { BOOK_AHEAD_MS, limitsOf } from "./rules/limits.ts";

type Entry = Pick<StoredDelivery, "key" | "revision" | "notBefore" | "orderKey" | "topic">;

/** The few deliveries of a destination's backlog that decide what happens next, however long it is. */
export interface Backlog extends DestinationState {
  /** In flight, at any consumer. */
  sending: Entry[];
  /** The next to go: the oldest that are queued, then the soonest retries, which may not be due. */
  next: Entry[];
  /** The newest that is queued, if any. */
  newest: Entry[];
}

type Part = "sending" | "next" | "newest";

type BacklogStatements = [
  Statement<Entry & { part: Part }>,
  ...ReturnType<typeof selectDestinationStates>,
];

export async function readBacklog(db: Database, destination: string): Promise<Backlog> {
  return backlogIn(await db.batch(selectBacklog(destination)), destination);
}

/** `backlogIn` reads the result. */
export function selectBacklog(destination: string): BacklogStatements {
  const part = (name: Part, clauses: SQL): SQL => sql`
    SELECT * FROM (
      SELECT
        ${name} AS part, key, generation AS revision, not_before AS notBefore,
        order_key AS orderKey, topic
      ${clauses}
    )`;
  const parts = [
    part("sending", sql`${inFlight(destination)} LIMIT ${MAX_CONCURRENCY}`),
    part("next", queued(destination, "ASC", CALLS_PER_CONSUMER)),
    part("next", retries(destination, Number.MAX_SAFE_INTEGER, CALLS_PER_CONSUMER)),
    part("newest", queued(destination, "DESC", 1)),
  ];
  const entries = sql.join(parts, sql` UNION ALL `) as BacklogStatements[0];
  return [entries, ...selectDestinationStates(destination)];
}

export function backlogIn(
  [entries, ...states]: [(Entry & { part: Part })[], ...Parameters<typeof stateIn>[0]],
  destination: string,
): Backlog {
  const { sending = [], next = [], newest = [] } = Object.groupBy(entries, ({ part }) => part);
  return { ...stateIn(states, destination), sending, next, newest };
}

// These three give a statement's clauses, from FROM on.

export function inFlight(destination: string): SQL {
  return sql`
    FROM sluice_deliveries INDEXED BY sluice_deliveries_status
    WHERE destination = ${destination} AND status = 'sending'`;
}

export function queued(destination: string, order: "ASC" | "DESC", limit: number): SQL {
  return sql`
    FROM sluice_deliveries INDEXED BY sluice_deliveries_status
    WHERE destination = ${destination} AND status = 'queued' AND blocked = 0
    ORDER BY created_at ${sql.raw(order)}, seq ${sql.raw(order)}
    LIMIT ${limit}`;
}

export function retries(destination: string, dueBy: number, limit: number): SQL {
  return sql`
    FROM sluice_deliveries INDEXED BY sluice_deliveries_retry
    WHERE destination = ${destination} AND status = 'retrying' AND not_before <= ${dueBy}
      AND NOT blocked
    ORDER BY not_before, seq
    LIMIT ${limit}`;
}

/**
 * The message that would start a backlog's next call, and how long it has to wait. Null if there is
 * none to make, or no room: the consumers that have calls in flight then carry on by themselves.
 */
export function nextCall(
  backlog: Backlog,
  destination: Destination,
  now: number,
): { pointer: Pointer; waitMs: number } | null {
  const [first] = backlog.next.toSorted((a, b) => (a.notBefore ?? 0) - (b.notBefore ?? 0));
  const limits = limitsOf(destination, backlog.breaker, now);
  if (!first || backlog.paused || backlog.sending.length >= limits.inFlight) return null;
  const bookableAt = limits.gapMs > 0 ? (backlog.nextCallAt ?? 0) - BOOK_AHEAD_MS : 0;
  const waitMs = Math.max(first.notBefore ?? 0, backlog.breaker.notBefore, bookableAt, now) - now;
  // A message that waits is void once its delivery has changed, so that such messages do not pile up.
  const generation = waitMs > 0 ? first.revision : ANY_GENERATION;
  return { pointer: pointerTo("delivery", { id: first.key, generation }), waitMs };
}
