import { sql } from "drizzle-orm";
import { everyAction, needsLedger } from "../../define/actions.ts";
import { columnsExcept } from "../../platform/columns.ts";
import { each, type Statement, unlessEmpty } from "../../platform/database.ts";
import { businessKeys, events } from "../../platform/schema/ledger.ts";
import type { Decision, LedgerEntry } from "../rules/decision.ts";

export type KeyedEntry = LedgerEntry & { key: string };

const EVENT = columnsExcept(events);
const BUSINESS_KEY = columnsExcept(businessKeys);

export function selectEvents(source: string, keys: readonly string[]): Statement<KeyedEntry> {
  return sql`
    SELECT event_key AS key, reads, fingerprint, request_id AS requestId, item_index AS itemIndex
    FROM sluice_events
    WHERE source = ${source} AND event_key IN (SELECT value FROM ${each(keys)})`;
}

export function selectBusinessKeys(keys: readonly string[]): Statement<KeyedEntry> {
  return BUSINESS_KEY.select(sql`
    FROM sluice_business_keys
    WHERE key IN (SELECT value FROM ${each(keys)})`);
}

/**
 * Neither insert has a conflict clause. If another consumer took a key since it was read, the
 * primary key rolls back the whole batch, effects included.
 */
export function insertLedgerEntries(decisions: readonly Decision[], now: number): Statement[] {
  const firstCopies = decisions
    .filter(({ isFirstCopy }) => isFirstCopy)
    .flatMap(({ entry, outcome }) => {
      const { event, actions } = entry.evaluation;
      if (!event?.key) return [];
      return {
        ...entry,
        eventKey: event.key,
        eventType: event.type,
        // An entry may outlive all by which an erasure could find it.
        entity: entry.subject ? null : event.entity,
        fingerprint: event.fingerprint,
        reads: event.context.serialise(event.reads),
        outcome,
        processedAt: now,
        permanent: Number(everyAction(actions).some(needsLedger)),
      };
    });
  const usedKeys = decisions
    .filter(({ businessKeys }) => businessKeys.length > 0)
    .flatMap(({ businessKeys, entry: { requestId, itemIndex } }) =>
      businessKeys.map((used) => ({ ...used, processedAt: now, requestId, itemIndex })),
    );
  return [
    ...unlessEmpty(firstCopies, (rows) => EVENT.insert(rows)),
    ...unlessEmpty(usedKeys, (rows) => BUSINESS_KEY.insert(rows)),
  ];
}
