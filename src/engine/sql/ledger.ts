import { sql } from "drizzle-orm";
import { everyAction } from "../../define/actions.ts";
import { each, type Statement, unlessEmpty } from "../../platform/database.ts";
import type { Decision, LedgerEntry } from "../rules/plan.ts";

export type KeyedEntry = LedgerEntry & { key: string };

const ENTRY = sql.raw("fingerprint, request_id AS requestId, item_index AS itemIndex");

export function selectEvents(source: string, keys: readonly string[]): Statement<KeyedEntry> {
  return sql`
    SELECT event_key AS key, reads, ${ENTRY}
    FROM sluice_events
    WHERE source = ${source} AND event_key IN (SELECT value FROM ${each(keys)})`;
}

export function selectBusinessKeys(keys: readonly string[]): Statement<KeyedEntry> {
  return sql`
    SELECT key, ${ENTRY}
    FROM sluice_business_keys
    WHERE key IN (SELECT value FROM ${each(keys)})`;
}

/**
 * Neither insert has a conflict clause. If another consumer took a key since it was read, the
 * primary key rolls back the whole batch, effects included.
 */
export function insertLedgerEntries(decisions: readonly Decision[], now: number): Statement[] {
  const events = decisions
    .filter(({ isFirstCopy }) => isFirstCopy)
    .map(({ entry: { evaluation, source, attempt, requestId, itemIndex }, outcome }) => ({
      ...evaluation.event,
      context: undefined,
      reads: evaluation.event?.context.serialise(evaluation.event.reads),
      source,
      outcome,
      attempt,
      requestId,
      itemIndex,
      permanent: everyAction(evaluation.actions).some(
        ({ kind }) => kind === "add" || kind === "send",
      ),
    }));
  const businessKeys = decisions.flatMap(({ businessKeys, entry: { requestId, itemIndex } }) =>
    businessKeys.map((businessKey) => ({ ...businessKey, requestId, itemIndex })),
  );
  return [
    ...unlessEmpty(
      events,
      (rows) => sql`
        INSERT INTO sluice_events (
          source, event_key, event_type, entity, fingerprint, reads, outcome,
          processed_at, attempt, request_id, item_index, permanent
        )
        SELECT
          value ->> 'source', value ->> 'key', value ->> 'type', value ->> 'entity',
          value ->> 'fingerprint', value ->> 'reads', value ->> 'outcome', ${now}, value ->> 'attempt',
          value ->> 'requestId', value ->> 'itemIndex', value ->> 'permanent'
        FROM ${rows}`,
    ),
    ...unlessEmpty(
      businessKeys,
      (rows) => sql`
        INSERT INTO sluice_business_keys (key, fingerprint, processed_at, request_id, item_index)
        SELECT
          value ->> 'key', value ->> 'fingerprint', ${now},
          value ->> 'requestId', value ->> 'itemIndex'
        FROM ${rows}`,
    ),
  ];
}
