import { type SQL, sql } from "drizzle-orm";
import { STOPPED_DELIVERY_STATUSES } from "../../formats/delivery.ts";
import { CAUSE_OF_DEATH } from "../../inbox/requests.ts";
import { KNOWN_DESTINATIONS } from "../../outbox/destinations.ts";
import { each, type Statement } from "../../platform/database.ts";

export const DEAD_LETTER_KINDS = ["item", "request", "delivery"] as const;
type Kind = (typeof DEAD_LETTER_KINDS)[number];

export interface Group {
  kind: Kind;
  /** The source, or a delivery's destination. */
  name: string;
  cause: string;
}

export interface DeadLetterRow extends Group {
  /** These two order the dead letters of one kind. */
  seq: number;
  part: number;
  source: string | null;
  receivedAt: number;
  requestSeq: number | null;
  requestId: string | null;
  itemIndex: number | null;
  eventId: string | null;
  key: string | null;
  revision: number | null;
  pointer: string | null;
  message: string | null;
}

/** Each reads the index entries of dead letters only, however long the history is. */
function deadLettersOf(kind: Kind, names: SQL): SQL {
  if (kind === "item") {
    return sql`
      SELECT
        'item' AS kind, item.source AS name, cause,
        request_seq AS seq, item_index AS part, item.source,
        received_at AS receivedAt, seq AS requestSeq, id AS requestId, item_index AS itemIndex,
        event_id AS eventId, NULL AS key, NULL AS revision, pointer, message, due
      FROM sluice_items AS item INDEXED BY sluice_items_dead
      CROSS JOIN sluice_requests ON seq = request_seq
      WHERE item.source IN ${names} AND outcome = 'rejected' AND discarded_at IS NULL`;
  }
  if (kind === "request") {
    return sql`
      SELECT
        'request' AS kind, source AS name, ${CAUSE_OF_DEATH} AS cause, seq, 0 AS part, source,
        received_at AS receivedAt, seq AS requestSeq, id AS requestId, NULL AS itemIndex,
        NULL AS eventId, NULL AS key, NULL AS revision, NULL AS pointer,
        ${CAUSE_OF_DEATH} AS message, 0 AS due
      FROM sluice_requests INDEXED BY sluice_requests_status
      WHERE source IN ${names} AND status = 'dead' AND settled_at IS NULL`;
  }
  const last = (field: string): SQL => sql.raw(`(attempts ->> '$[#-1].${field}')`);
  return sql`
    SELECT
      'delivery' AS kind, destination AS name,
      status || ': ' || coalesce('HTTP ' || ${last("status")}, ${last("error")}, '') AS cause,
      seq, 0 AS part, source,
      created_at AS receivedAt, request_seq AS requestSeq, request_id AS requestId,
      item_index AS itemIndex, NULL AS eventId, key, generation AS revision, NULL AS pointer,
      coalesce(${last("error")}, ${last("reply")}) AS message, 0 AS due
    FROM sluice_deliveries INDEXED BY sluice_deliveries_status
    WHERE destination IN ${names} AND status IN ${STOPPED_DELIVERY_STATUSES}`;
}

export interface Period {
  from?: number;
  to?: number;
}

function isWithin({ from = 0, to = Number.MAX_SAFE_INTEGER }: Period): SQL {
  return sql`receivedAt >= ${from} AND receivedAt < ${to}`;
}

interface GroupRow extends Group {
  count: number;
  oldestAt: number;
  newestAt: number;
}

interface GroupFilter extends Period {
  kind?: Kind;
  source?: string;
  destination?: string;
}

/** The largest first. `sources` are all those that have a request. */
export function selectGroups(
  sources: readonly string[],
  { kind, source, destination, ...period }: GroupFilter,
  { offset, limit }: { offset: number; limit: number },
): Statement<GroupRow> {
  const names = sql`(SELECT value FROM ${each(source === undefined ? sources : [source])})`;
  const all = DEAD_LETTER_KINDS.map((one) =>
    deadLettersOf(one, one === "delivery" ? KNOWN_DESTINATIONS : names),
  );
  return sql`
    SELECT
      kind, name, cause,
      count(*) AS count, min(receivedAt) AS oldestAt, max(receivedAt) AS newestAt
    FROM (${sql.join(all, sql` UNION ALL `)})
    WHERE ${isWithin(period)}
      AND ${kind === undefined ? sql`true` : sql`kind = ${kind}`}
      AND ${source === undefined ? sql`true` : sql`source = ${source}`}
      AND ${destination === undefined ? sql`true` : sql`kind = 'delivery' AND name = ${destination}`}
    GROUP BY kind, name, cause
    ORDER BY count DESC, kind, name, cause
    LIMIT ${limit} OFFSET ${offset}`;
}

interface DeadLetterPage {
  after: readonly number[];
  limit: number;
  /** Leaves out the items that are about to run again. */
  exceptDue?: boolean;
}

/** The oldest first. */
export function selectDeadLetters(
  { kind, name, cause, ...period }: Group & Period,
  { after: [seq = 0, part = 0], limit, exceptDue }: DeadLetterPage,
): Statement<DeadLetterRow> {
  return sql`
    SELECT *
    FROM (${deadLettersOf(kind, sql`(${name})`)})
    WHERE cause = ${cause} AND (seq, part) > (${seq}, ${part}) AND ${isWithin(period)}
      AND ${exceptDue ? sql`NOT due` : sql`true`}
    ORDER BY seq, part
    LIMIT ${limit}`;
}
