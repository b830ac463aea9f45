import { type SQL, sql } from "drizzle-orm";
import type { Tombstone } from "../engine/rules/rebuild.ts";
import { TOMBSTONE } from "../engine/sql/tombstones.ts";
import type { Place } from "../formats/stamp.ts";
import { isAt } from "../inbox/items.ts";
import { columnsExcept } from "../platform/columns.ts";
import { abortIf, each, type Statement } from "../platform/database.ts";
import { postponed } from "../platform/schema/operations.ts";

interface PastItem extends Place {
  /** It took effect and, if it is an event, is the copy that the ledger names. */
  hasRun: number;
  edit: string | null;
}

/** The items that have a record. One that has none is a plain record that was written as sent. */
export function selectPastItems(places: readonly Place[]): Statement<PastItem> {
  return sql`
    SELECT request_seq AS requestSeq, item_index AS itemIndex, edit,
      iif(event_key IS NULL, outcome NOT IN ('rejected', 'ignored', 'waiting'), EXISTS (
        SELECT 1
        FROM sluice_events AS event
        WHERE event.source = item.source
          AND event.event_key = item.event_key
          AND event.request_id = (SELECT id FROM sluice_requests WHERE seq = item.request_seq)
          AND event.item_index = item.item_index
      )) AS hasRun
    FROM sluice_items AS item
    WHERE ${isAt(places)}`;
}

export function selectTombstones(rowIds: readonly string[]): Statement<Tombstone> {
  return TOMBSTONE.select(sql`
    FROM sluice_tombstones
    WHERE row_id IN (SELECT value FROM ${each(rowIds)})`);
}

function addedTo(rowIds: readonly string[]): SQL {
  return sql`FROM sluice_writers WHERE row_id IN (SELECT value FROM ${each(rowIds)})`;
}

/** Of these rows, those that a write with no stamp has changed. */
export function selectAddedTo(rowIds: readonly string[]): Statement<{ rowId: string }> {
  return sql`SELECT row_id AS rowId ${addedTo(rowIds)}`;
}

/** Aborts if one of these rows has had its first `add` since they were counted. */
export function guardAddedTo(rowIds: readonly string[], count: number): Statement {
  return abortIf(sql`(SELECT count(*) ${addedTo(rowIds)}) <> ${count}`);
}

/** For rows that were deleted: what was added to them no longer exists. */
export function forgetAddedTo(rowIds: readonly string[]): Statement {
  return sql`DELETE ${addedTo(rowIds)}`;
}

const POSTPONED = columnsExcept(postponed);

export function insertPostponed(replaySeq: number, places: readonly Place[]): Statement {
  return POSTPONED.insert(places.map((place) => ({ ...place, replaySeq })));
}

export function selectPostponed(replaySeq: number, limit: number): Statement<Place> {
  return POSTPONED.select(sql`
    FROM sluice_postponed
    WHERE replay_seq = ${replaySeq}
    ORDER BY request_seq, item_index
    LIMIT ${limit}`);
}

export function deletePostponed(replaySeq: number, places: readonly Place[]): Statement {
  return sql`DELETE FROM sluice_postponed WHERE replay_seq = ${replaySeq} AND ${isAt(places)}`;
}
