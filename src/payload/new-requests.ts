import { sql } from "drizzle-orm";
import type { Source } from "../define/source.ts";
import { MESSAGE_GRACE_MS } from "../formats/pointer.ts";
import { columnsOf, type RowOf } from "../platform/columns.ts";
import { each, type Statement } from "../platform/database.ts";
import type { Invocation } from "../platform/invocation.ts";
import { requests } from "../platform/schema/requests.ts";
import { insertPayloads, type PayloadContent } from "./store.ts";

const NEW = columnsOf(requests, [
  "id",
  "source",
  "tenant",
  "receivedAt",
  "itemCount",
  "sizeBytes",
  "layout",
  "headers",
  "idempotencyKey",
  "bodyHash",
  "dueAt",
]);

export type NewRequest = Omit<RowOf<typeof NEW>, "dueAt"> & PayloadContent;

/** With a bucket, a request's `seq` is its time of receipt, with this many numbers to a millisecond. */
const SEQS_PER_MS = sql.raw("1000");

/**
 * Writes that come in time are ordered as they commit, whatever their machines' clocks say. One is
 * late if D1 has a request that is this much newer. A write is never given up on so soon, so one
 * that lands afterwards cannot pass a request which was sent after its 202.
 */
const LATE_AFTER_MS = 500;

/** A `seq` from here on is a time. One that only counts has at most the 13 digits of its stamp. */
const FIRST_CLOCK_SEQ = sql.raw("10000000000000");

/** The highest `seq` that was ever given out. */
export const LAST_SEQ = sql.raw(
  "coalesce((SELECT seq FROM sqlite_sequence WHERE name = 'sluice_requests'), 0)",
);

/** The time that receipt order has reached. It is near zero if there never was a bucket. */
export function selectOrderTime(): Statement<{ at: number }> {
  return sql`SELECT ${LAST_SEQ} / ${SEQS_PER_MS} AS at`;
}

/**
 * Stores requests with their payloads, unless their id or key is known. Each is due to the sweep,
 * so it is processed even if its message is never sent.
 *
 * Without a bucket, `seq` counts up. With one, a request may reach D1 after newer ones, so `seq`
 * follows the clock, which leaves room for it between them. With `ordersByClock`, as for a spooled
 * one, it goes by its time alone.
 *
 * `seq` keeps to the clock if the bucket is removed, since that may still hold requests, and come back.
 */
export function insertNewRequests(
  { bucket, now }: Pick<Invocation, "bucket" | "now">,
  received: readonly NewRequest[],
  { ordersByClock = false } = {},
): Statement[] {
  const dueAt = now() + MESSAGE_GRACE_MS;
  const rows = received.map((request) => ({ ...request, dueAt }));
  rows.sort((a, b) => a.receivedAt - b.receivedAt);
  const seq = sql`max(${LAST_SEQ} + 1, ${NEW.cell("receivedAt")} * ${SEQS_PER_MS}) + given.key`;
  if (!bucket) {
    // Given null, SQLite counts up.
    const clockOrCount = sql`iif(${LAST_SEQ} >= ${FIRST_CLOCK_SEQ}, ${seq}, NULL)`;
    return [NEW.insert(rows, sql`DO NOTHING`, { seq: clockOrCount }), ...insertPayloads(received)];
  }
  return [
    NEW.insert(rows, sql`DO NOTHING`, { seq }),
    moveLateOnesBack(received, ordersByClock ? 0 : LATE_AFTER_MS),
    ...insertPayloads(received),
  ];
}

/** Each gets the first free number of its time. Only one that was just inserted has no payload yet. */
function moveLateOnesBack(received: readonly NewRequest[], lateAfterMs: number): Statement {
  return sql`
    UPDATE sluice_requests AS late
    SET late_seq = seq,
        seq = (
          WITH RECURSIVE tried (number) AS (
            SELECT late.received_at * ${SEQS_PER_MS}
            UNION ALL
            SELECT number + 1 FROM tried
            WHERE EXISTS (SELECT 1 FROM sluice_requests WHERE seq = number AND id <> late.id)
          )
          SELECT max(number) FROM tried
        )
    WHERE id IN (SELECT value FROM ${each(received.map(({ id }) => id))})
      AND seq / ${SEQS_PER_MS} > received_at + ${lateAfterMs}
      AND revision = 0
      AND NOT EXISTS (SELECT 1 FROM sluice_payloads WHERE request_seq = late.seq)`;
}

export function keptHeaders(source: Source, headers: Headers): NewRequest["headers"] {
  return Object.fromEntries(source.headers.map((name) => [name, headers.get(name)]));
}
