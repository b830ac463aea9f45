import { type SQL, sql } from "drizzle-orm";
import type { Outcome, RejectionCode } from "../../formats/outcomes.ts";
import type { Place } from "../../formats/stamp.ts";
import { each, type Statement } from "../../platform/database.ts";

export interface ItemRow extends Place {
  source: string;
  outcome: Outcome;
  processedAt: number;
  attempt: number;
  /** JSON: a list of `EarlierOutcome`. */
  history: string;
  eventId: string | null;
  eventKey: string | null;
  eventType: string | null;
  entity: string | null;
  code: RejectionCode | null;
  pointer: string | null;
  message: string | null;
  tie: 0 | 1;
  flagged: string | null;
  waitsFor: string | null;
  deadlineAt: number | null;
  edited: 0 | 1;
  discardedAt: number | null;
}

export type EarlierOutcome = { at: number } & Pick<
  ItemRow,
  "attempt" | "outcome" | "code" | "pointer" | "message"
>;

/** An item is found if it matches any of these. */
interface ItemSearch {
  sources: readonly string[];
  eventId?: string;
  entity?: string;
  requestId?: string;
}

const ITEM = sql.raw(`
  request_seq AS requestSeq, item_index AS itemIndex, source, outcome,
  processed_at AS processedAt, attempt, history,
  event_id AS eventId, event_key AS eventKey, event_type AS eventType, entity,
  code, pointer, message, tie, flagged, waits_for AS waitsFor, deadline_at AS deadlineAt,
  edit IS NOT NULL AS edited, discarded_at AS discardedAt`);

/** In receipt order. Each way to match is a query of its own, so that each takes its index. */
export function selectItems(search: ItemSearch, after: Place, limit: number): Statement<ItemRow> {
  const { sources, eventId = null, entity = null, requestId = null } = search;
  const matching = (match: SQL): SQL => sql`
    SELECT * FROM (
      SELECT ${ITEM}
      FROM sluice_items ${match}
        AND source IN (SELECT value FROM ${each(sources)})
        AND (request_seq, item_index) > (${after.requestSeq}, ${after.itemIndex})
      ORDER BY request_seq, item_index
      LIMIT ${limit}
    )`;
  return sql`
    ${matching(sql`INDEXED BY sluice_items_event WHERE event_id = ${eventId}`)}
    UNION
    ${matching(sql`INDEXED BY sluice_items_entity WHERE entity = ${entity}`)}
    UNION
    ${matching(sql`WHERE request_seq = (SELECT seq FROM sluice_requests WHERE id = ${requestId})`)}
    ORDER BY requestSeq, itemIndex
    LIMIT ${limit}`;
}

export function selectItemAt({ requestSeq, itemIndex }: Place): Statement<ItemRow> {
  return sql`
    SELECT ${ITEM}
    FROM sluice_items
    WHERE request_seq = ${requestSeq} AND item_index = ${itemIndex}`;
}

export interface EventRow {
  source: string;
  eventKey: string;
  outcome: Outcome;
  processedAt: number;
  requestId: string;
  itemIndex: number;
}

const EVENT = sql.raw(`
  source, event_key AS eventKey, outcome, processed_at AS processedAt,
  request_id AS requestId, item_index AS itemIndex`);

export function selectEventsOf(items: readonly ItemRow[]): Statement<EventRow> {
  return sql`
    SELECT ${EVENT}
    FROM ${each(items.map(({ source, eventKey }) => [source, eventKey]))}
    CROSS JOIN sluice_events ON source = value ->> 0 AND event_key = value ->> 1`;
}

/** Ledger entries of an event id whose requests are pruned. A key is a JSON list, id first. */
export function selectEventsOfPruned(
  sources: readonly string[],
  eventId: string,
  limit: number,
): Statement<EventRow> {
  const start = `[${JSON.stringify(eventId)}`;
  return sql`
    SELECT ${EVENT}
    FROM sluice_events
    WHERE source IN (SELECT value FROM ${each(sources)})
      AND event_key BETWEEN ${start} AND ${`${start}]`}
      AND NOT EXISTS (SELECT 1 FROM sluice_requests WHERE id = request_id)
    LIMIT ${limit}`;
}

export function selectWriter(rowId: string): Statement<{ requestId: string; itemIndex: number }> {
  return sql`
    SELECT request_id AS requestId, item_index AS itemIndex
    FROM sluice_writers
    WHERE row_id = ${rowId}`;
}
