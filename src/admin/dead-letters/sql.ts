import { type SQL, sql } from "drizzle-orm";
import { STOPPED_DELIVERY_STATUSES } from "../../formats/delivery.ts";
import type { Place } from "../../formats/stamp.ts";
import { isOfTenant } from "../../inbox/find-requests.ts";
import { isAt } from "../../inbox/items.ts";
import { CAUSE_OF_DEATH } from "../../inbox/requests.ts";
import { KNOWN_DESTINATIONS } from "../../outbox/destinations.ts";
import { abortIf, each, type Statement } from "../../platform/database.ts";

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
  tenant: string | null;
  receivedAt: number;
  requestSeq: number | null;
  requestId: string | null;
  itemIndex: number | null;
  eventId: string | null;
  key: string | null;
  revision: number | null;
  pointer: string | null;
  message: string | null;
  /** How many items of its request have run, each of which may have a row. 0 for a delivery. */
  itemsRun: number;
}

/** Each reads the index entries of dead letters only, however long the history is. */
function deadLettersOf(kind: Kind, names: SQL): SQL {
  if (kind === "item") {
    return sql`
      SELECT
        'item' AS kind, item.source AS name, cause,
        request_seq AS seq, item_index AS part, item.source, tenant,
        received_at AS receivedAt, seq AS requestSeq, id AS requestId, item_index AS itemIndex,
        event_id AS eventId, NULL AS key, NULL AS revision, pointer, message, due,
        processed_at AS failedAt, cursor AS itemsRun
      FROM sluice_items AS item INDEXED BY sluice_items_dead
      CROSS JOIN sluice_requests ON seq = request_seq
      WHERE item.source IN ${names} AND outcome = 'rejected' AND discarded_at IS NULL`;
  }
  if (kind === "request") {
    return sql`
      SELECT
        'request' AS kind, source AS name, ${CAUSE_OF_DEATH} AS cause, seq, 0 AS part, source, tenant,
        received_at AS receivedAt, seq AS requestSeq, id AS requestId, NULL AS itemIndex,
        NULL AS eventId, NULL AS key, NULL AS revision, NULL AS pointer,
        ${CAUSE_OF_DEATH} AS message, 0 AS due, coalesce(finished_at, received_at) AS failedAt,
        cursor AS itemsRun
      FROM sluice_requests INDEXED BY sluice_requests_status
      WHERE source IN ${names} AND status = 'dead' AND settled_at IS NULL`;
  }
  const last = (field: string): SQL => sql.raw(`(attempts ->> '$[#-1].${field}')`);
  return sql`
    SELECT
      'delivery' AS kind, destination AS name,
      status || ': ' || coalesce('HTTP ' || ${last("status")}, ${last("error")}, '') AS cause,
      seq, 0 AS part, source, tenant,
      created_at AS receivedAt, request_seq AS requestSeq, request_id AS requestId,
      item_index AS itemIndex, NULL AS eventId, key, generation AS revision, NULL AS pointer,
      coalesce(${last("error")}, ${last("reply")}) AS message, 0 AS due,
      coalesce(finished_at, created_at) AS failedAt, 0 AS itemsRun
    FROM sluice_deliveries INDEXED BY sluice_deliveries_status
    WHERE destination IN ${names} AND status IN ${STOPPED_DELIVERY_STATUSES}`;
}

/** What narrows dead letters of any kind. */
export interface Bounds {
  tenant?: string;
  from?: number;
  to?: number;
}

/** Which dead letters of a group are meant. */
export interface Members extends Group, Bounds {
  /** An old request may fail at any time, so a period of receipt does not keep newcomers out. */
  failedBy?: number;
}

function isWithin({ tenant, from = 0, to = Number.MAX_SAFE_INTEGER }: Bounds): SQL {
  return sql`receivedAt >= ${from} AND receivedAt < ${to} AND ${isOfTenant(tenant)}`;
}

function fromMembers({ kind, name, cause, failedBy, ...bounds }: Members): SQL {
  return sql`
    FROM (${deadLettersOf(kind, sql`(${name})`)})
    WHERE cause = ${cause}
      AND ${isWithin(bounds)}
      AND failedAt <= ${failedBy ?? Number.MAX_SAFE_INTEGER}`;
}

export interface GroupRow extends Group {
  count: number;
  /** How many of those are about to run again. */
  queued: number;
  oldestAt: number;
  newestAt: number;
  lastFailedAt: number;
}

const GROUP_COLUMNS = sql`
  kind, name, cause, count(*) AS count, sum(due) AS queued,
  min(receivedAt) AS oldestAt, max(receivedAt) AS newestAt, max(failedAt) AS lastFailedAt`;

/** No row if it is empty. */
export function selectGroup(members: Members): Statement<GroupRow> {
  return sql`SELECT ${GROUP_COLUMNS} ${fromMembers(members)} GROUP BY cause`;
}

interface GroupFilter extends Bounds {
  kind?: Kind;
  source?: string;
  destination?: string;
}

/** The largest first. `sources` are all those that have a request. */
export function selectGroups(
  sources: readonly string[],
  { kind, source, destination, ...bounds }: GroupFilter,
  { offset, limit }: { offset: number; limit: number },
): Statement<GroupRow> {
  const names = sql`(SELECT value FROM ${each(source === undefined ? sources : [source])})`;
  const all = DEAD_LETTER_KINDS.map((one) =>
    deadLettersOf(one, one === "delivery" ? KNOWN_DESTINATIONS : names),
  );
  return sql`
    SELECT ${GROUP_COLUMNS}
    FROM (${sql.join(all, sql` UNION ALL `)})
    WHERE ${isWithin(bounds)}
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
  members: Members,
  { after: [seq = 0, part = 0], limit, exceptDue }: DeadLetterPage,
): Statement<DeadLetterRow> {
  return sql`
    SELECT * ${fromMembers(members)}
      AND (seq, part) > (${seq}, ${part})
      AND ${exceptDue ? sql`NOT due` : sql`true`}
    ORDER BY seq, part
    LIMIT ${limit}`;
}

/** Aborts if one of the items was queued or run again since it was read. */
export function abortUnlessMembers(
  places: readonly Place[],
  { cause, failedBy }: Members,
): Statement {
  return abortIf(sql`
    EXISTS (
      SELECT 1 FROM sluice_items
      WHERE ${isAt(places)}
        AND (due OR cause IS NOT ${cause} OR processed_at > ${failedBy ?? Number.MAX_SAFE_INTEGER})
    )`);
}
