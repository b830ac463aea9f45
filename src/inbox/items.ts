import { type SQL, sql } from "drizzle-orm";
import type { Decision } from "../engine/rules/plan.ts";
import { causeOf, type Outcome, type Rejection } from "../formats/outcomes.ts";
import type { Place } from "../formats/stamp.ts";
import { each, type Statement, unlessEmpty } from "../platform/database.ts";

/** The earlier outcomes that an item remembers. Nothing else bounds an operator's retries. */
const KEPT_OUTCOMES = 10;

/** An item that was woken, or that an operator retries. */
export interface DueItem extends Place {
  outcome: Outcome;
  deadlineAt: number | null;
  expired: 0 | 1;
  edit: string | null;
}

/** A condition on a table that names items by request and index. */
export function isAt(places: readonly Place[]): SQL {
  const pairs = places.map(({ requestSeq, itemIndex }) => [requestSeq, itemIndex]);
  return sql`(request_seq, item_index) IN (SELECT value ->> 0, value ->> 1 FROM ${each(pairs)})`;
}

export function selectDueItems(seqs: readonly number[], limit: number): Statement<DueItem> {
  return sql`
    SELECT
      request_seq AS requestSeq, item_index AS itemIndex, outcome, deadline_at AS deadlineAt,
      expired, edit
    FROM sluice_items INDEXED BY sluice_items_due
    WHERE due = 1 AND request_seq IN (SELECT value FROM ${each(seqs)})
    ORDER BY request_seq, item_index
    LIMIT ${limit}`;
}

export function selectRejections(
  seq: number,
  afterIndex: number,
  limit: number,
): Statement<Rejection & { index: number }> {
  return sql`
    SELECT item_index AS "index", code, pointer, message
    FROM sluice_items
    WHERE request_seq = ${seq} AND item_index > ${afterIndex} AND outcome = 'rejected'
    ORDER BY item_index
    LIMIT ${limit}`;
}

function isWorthRemembering({ entry, outcome, tie, businessKeys, flagged }: Decision): boolean {
  const isPlain = outcome === "applied" || outcome === "unchanged" || outcome === "stale";
  const isNotable = tie || flagged !== null || businessKeys.length > 0;
  return !isPlain || isNotable || entry.evaluation.event !== null || entry.previous !== null;
}

export function saveItems(decisions: readonly Decision[], now: number): Statement[] {
  const items = decisions.filter(isWorthRemembering).map((decision) => {
    const { entry, rejection, waitsFor } = decision;
    const { event } = entry.evaluation;
    return {
      seq: entry.requestSeq,
      index: entry.itemIndex,
      source: entry.source,
      attempt: entry.attempt,
      outcome: decision.outcome,
      tie: decision.tie,
      flagged: decision.flagged,
      ...(event && { id: event.id, key: event.key, type: event.type, entity: event.entity }),
      ...(rejection && { ...rejection, cause: causeOf(rejection) }),
      ...(waitsFor && { waitsFor, deadlineAt: entry.deadlineAt, checkedAt: now }),
    };
  });
  return unlessEmpty(
    items,
    (rows) => sql`
      INSERT INTO sluice_items (
        request_seq, item_index, source, outcome, processed_at, attempt,
        event_id, event_key, event_type, entity,
        code, pointer, message, cause,
        tie, flagged, waits_for, deadline_at, checked_at
      )
      SELECT
        value ->> 'seq', value ->> 'index', value ->> 'source', value ->> 'outcome', ${now},
        value ->> 'attempt',
        value ->> 'id', value ->> 'key', value ->> 'type', value ->> 'entity',
        value ->> 'code', value ->> 'pointer', value ->> 'message', value ->> 'cause',
        value ->> 'tie', value ->> 'flagged',
        value ->> 'waitsFor', value ->> 'deadlineAt', value ->> 'checkedAt'
      FROM ${rows}
      WHERE true
      ON CONFLICT DO UPDATE SET
        history = json_insert(
          iif(json_array_length(history) < ${KEPT_OUTCOMES}, history, json_remove(history, '$[0]')),
          '$[#]',
          json_object(
            'at', processed_at, 'attempt', attempt, 'outcome', outcome,
            'code', code, 'pointer', pointer, 'message', message
          )
        ),
        outcome = excluded.outcome,
        processed_at = excluded.processed_at,
        attempt = excluded.attempt,
        event_id = excluded.event_id,
        event_key = excluded.event_key,
        event_type = excluded.event_type,
        entity = excluded.entity,
        code = excluded.code,
        pointer = excluded.pointer,
        message = excluded.message,
        cause = excluded.cause,
        tie = excluded.tie,
        flagged = excluded.flagged,
        waits_for = excluded.waits_for,
        deadline_at = excluded.deadline_at,
        checked_at = excluded.checked_at,
        expired = 0,
        due = 0`,
  );
}
