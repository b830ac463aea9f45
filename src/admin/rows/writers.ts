import { sql } from "drizzle-orm";
import type { Place } from "../../formats/stamp.ts";
import { each, type Statement } from "../../platform/database.ts";

/** An item that wrote a row. Once its request is pruned, little is left of it. */
export interface WritingItem {
  requestId: string | null;
  index: number;
  source: string | null;
  receivedAt: number | null;
  eventId: string | null;
  entity: string | null;
}

const KNOWN = sql.raw(`
  request.source, request.received_at AS receivedAt, item.event_id AS eventId, item.entity`);

/** One for each place, in their order. */
export function selectStampedWriters(places: readonly Place[]): Statement<WritingItem> {
  return sql`
    SELECT request.id AS requestId, place.value ->> 1 AS "index", ${KNOWN}
    FROM ${each(places.map(({ requestSeq, itemIndex }) => [requestSeq, itemIndex]))} AS place
    LEFT JOIN sluice_requests AS request ON request.seq = place.value ->> 0
    LEFT JOIN sluice_items AS item
      ON item.request_seq = request.seq AND item.item_index = place.value ->> 1
    ORDER BY place.key`;
}

/** The last item to change each row in a way that leaves no stamp, if any did. */
export function selectUnstampedWriters(
  rowIds: readonly string[],
): Statement<WritingItem & { rowId: string }> {
  return sql`
    SELECT
      writer.row_id AS rowId, writer.request_id AS requestId, writer.item_index AS "index", ${KNOWN}
    FROM ${each(rowIds)} AS wanted
    CROSS JOIN sluice_writers AS writer ON writer.row_id = wanted.value
    LEFT JOIN sluice_requests AS request ON request.id = writer.request_id
    LEFT JOIN sluice_items AS item
      ON item.request_seq = request.seq AND item.item_index = writer.item_index`;
}
