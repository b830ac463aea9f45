import { type SQL, sql } from "drizzle-orm";
import type { Decision } from "../engine/rules/decision.ts";
import { causeOf, type Rejection } from "../formats/outcomes.ts";
import type { Place } from "../formats/stamp.ts";
import { columnsExcept, columnsOf, type RowOf } from "../platform/columns.ts";
import { each, type Statement, unlessEmpty } from "../platform/database.ts";
import { items } from "../platform/schema/requests.ts";

/** The earlier outcomes that an item remembers. Nothing else bounds an operator's retries. */
export const KEPT_OUTCOMES = 10;

const PLACE = columnsOf(items, ["requestSeq", "itemIndex"]);
const DUE = columnsOf(items, [
  "requestSeq",
  "itemIndex",
  "outcome",
  "endedBefore",
  "deadlineAt",
  "expired",
  "edit",
  "waitsFor",
]);
const RESULT = columnsExcept(items, [
  "history",
  "endedBefore",
  "due",
  "expired",
  "edit",
  "discardedAt",
]);

/** An item that was woken, or that an operator retries. */
export type DueItem = RowOf<typeof DUE>;

/** Whether it has ever had an outcome other than `waiting`. */
export function hasEnded({ outcome, endedBefore }: DueItem): boolean {
  return outcome !== "waiting" || endedBefore === 1;
}

/** A condition on a table that names items by request and index. */
export function isAt(places: readonly Place[]): SQL {
  return sql`(request_seq, item_index) IN (
    SELECT ${PLACE.cell("requestSeq")}, ${PLACE.cell("itemIndex")} FROM ${PLACE.given(places)}
  )`;
}

/** `clauses` follow `FROM sluice_items`, and end in a condition. */
export function selectItemsToRun(clauses: SQL, limit: number): Statement<DueItem> {
  return DUE.select(sql`
    FROM sluice_items ${clauses}
    ORDER BY request_seq, item_index
    LIMIT ${limit}`);
}

export function selectDueItems(seqs: readonly number[], limit: number): Statement<DueItem> {
  const isOfRequests = sql`request_seq IN (SELECT value FROM ${each(seqs)})`;
  return selectItemsToRun(
    sql`INDEXED BY sluice_items_due WHERE due = 1 AND ${isOfRequests}`,
    limit,
  );
}

export function selectRejections(
  seq: number,
  afterIndex: number,
  limit: number,
): Statement<Rejection & Record<"index" | "isEdited" | "isDue" | "isDiscarded", number>> {
  return sql`
    SELECT
      item_index AS "index", code, pointer, message,
      edit IS NOT NULL AS isEdited, due AS isDue, discarded_at IS NOT NULL AS isDiscarded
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
  const results = decisions.filter(isWorthRemembering).map((decision) => {
    const { entry, outcome, rejection, waitsFor, tie, flagged } = decision;
    const { event } = entry.evaluation;
    return {
      ...entry,
      ...rejection,
      outcome,
      processedAt: now,
      eventId: event?.id,
      eventKey: event?.key,
      eventType: event?.type,
      entity: event?.entity,
      cause: rejection && causeOf(rejection),
      tie: Number(tie),
      blanked: 0,
      flagged,
      waitsFor,
      deadlineAt: waitsFor ? entry.deadlineAt : null,
      checkedAt: waitsFor ? now : null,
    };
  });
  const ranAgain = sql`
    due = 0,
    expired = 0,
    ended_before = ended_before OR outcome <> 'waiting',
    history = json_insert(
      iif(json_array_length(history) < ${KEPT_OUTCOMES}, history, json_remove(history, '$[0]')),
      '$[#]',
      json_object(
        'at', processed_at, 'attempt', attempt, 'outcome', outcome,
        'code', code, 'pointer', pointer, 'message', message
      )
    )`;
  return unlessEmpty(results, (rows) => RESULT.upsert(rows, ranAgain));
}
