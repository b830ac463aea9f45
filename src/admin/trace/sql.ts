import { type SQL, sql } from "drizzle-orm";
import type { Place } from "../../formats/stamp.ts";
import { columnsOf, type RowOf } from "../../platform/columns.ts";
import { each, type Statement } from "../../platform/database.ts";
import { events } from "../../platform/schema/ledger.ts";
import type { items } from "../../platform/schema/requests.ts";

/** `ITEM` is written by hand, since a UNION must sort by its columns. `edit` can be large. */
export type ItemRow = Omit<
  typeof items.$inferSelect,
  "cause" | "checkedAt" | "due" | "edit" | "expired"
> & { receivedAt: number };

export type EarlierOutcome = { at: number } & Pick<
  ItemRow,
  "attempt" | "outcome" | "code" | "pointer" | "message"
>;

/** An item is found if it matches any of these. */
interface ItemSearch {
  sources: readonly string[];
  tenant?: string;
  eventId?: string;
  entity?: string;
  requestId?: string;
}

const ITEM = sql.raw(`
  request_seq AS requestSeq, item_index AS itemIndex, source, outcome,
  processed_at AS processedAt, attempt, history,
  event_id AS eventId, event_key AS eventKey, event_type AS eventType, entity,
  code, pointer, message, tie, flagged, waits_for AS waitsFor, deadline_at AS deadlineAt,
  discarded_at AS discardedAt, blanked,
  (SELECT received_at FROM sluice_requests WHERE seq = request_seq) AS receivedAt`);

/** In receipt order. Each way to match is a query of its own, so that each takes its index. */
export function selectItems(search: ItemSearch, after: Place, limit: number): Statement<ItemRow> {
  const { sources, tenant, eventId = null, entity = null, requestId = null } = search;
  const isTheirs =
    tenant === undefined
      ? sql`true`
      : sql`(SELECT tenant FROM sluice_requests WHERE seq = request_seq) = ${tenant}`;
  const matching = (match: SQL): SQL => sql`
    SELECT * FROM (
      SELECT ${ITEM}
      FROM sluice_items ${match}
        AND source IN (SELECT value FROM ${each(sources)})
        AND ${isTheirs}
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

export interface ItemDetails {
  edit: string | null;
  isPruned: 0 | 1;
  deliveryCount: number;
}

/** One for each item, in their order. Of an edit, it reads one character more than `editChars`. */
export function selectDetails(items: readonly Place[], editChars: number): Statement<ItemDetails> {
  const isOfItem = sql.raw("request_seq = place.value ->> 0 AND item_index = place.value ->> 1");
  return sql`
    SELECT
      (SELECT substr(edit, 1, ${editChars + 1}) FROM sluice_items WHERE ${isOfItem}) AS edit,
      (SELECT payload_pruned FROM sluice_requests WHERE seq = place.value ->> 0) AS isPruned,
      (SELECT count(*) FROM sluice_deliveries WHERE ${isOfItem}) AS deliveryCount
    FROM ${each(items.map(({ requestSeq, itemIndex }) => [requestSeq, itemIndex]))} AS place
    ORDER BY place.key`;
}

const EVENT = columnsOf(events, [
  "source",
  "eventKey",
  "outcome",
  "processedAt",
  "requestId",
  "itemIndex",
]);
export type EventRow = RowOf<typeof EVENT>;

const EVENT_KEY = columnsOf(events, ["source", "eventKey"]);

export function selectEventsOf(rows: readonly ItemRow[]): Statement<EventRow> {
  const keys = rows.flatMap(({ source, eventKey }) =>
    eventKey === null ? [] : { source, eventKey },
  );
  return EVENT.select(sql`
    FROM ${EVENT_KEY.given(keys)}
    CROSS JOIN sluice_events ON ${EVENT_KEY.matches(["source", "eventKey"])}`);
}

/** Ledger entries of an event id whose requests are pruned. A key is a JSON list, id first. */
export function selectEventsOfPruned(
  { sources, tenant, eventId = "" }: ItemSearch,
  limit: number,
): Statement<EventRow> {
  const start = `[${JSON.stringify(eventId)}`;
  return EVENT.select(sql`
    FROM sluice_events
    WHERE source IN (SELECT value FROM ${each(sources)})
      AND event_key BETWEEN ${start} AND ${`${start}]`}
      AND ${tenant === undefined ? sql`true` : sql`event_key ->> '$[#-1].tenant' = ${tenant}`}
      AND NOT EXISTS (SELECT 1 FROM sluice_requests WHERE id = request_id)
    LIMIT ${limit}`);
}
