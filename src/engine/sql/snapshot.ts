import { everyAction, isWrite } from "../../define/actions.ts";
import type { Database, Statement } from "../../platform/database.ts";
import type { Entry, Snapshot } from "../rules/plan.ts";
import { type KeyedEntry, selectBusinessKeys, selectEvents } from "./ledger.ts";
import { type FoundRow, lookUpRows } from "./read-rows.ts";

interface GuardedSnapshot {
  snapshot: Snapshot;
  /** Abort a batch if the rows have moved since. The ledger's primary keys guard the rest. */
  guards: Statement[];
}

/**
 * Reads, in one call, all that is needed to decide these items of one source. `presumesNew` saves
 * that call for plain records by taking their rows for absent, which the guards then check.
 */
export async function readSnapshot(
  db: Database,
  entries: readonly Entry[],
  { presumesNew = false } = {},
): Promise<GuardedSnapshot> {
  const actions = entries.flatMap(({ evaluation }) => everyAction(evaluation.actions));
  const eventKeys = entries.flatMap(({ evaluation }) => evaluation.event?.key ?? []);
  const businessKeys = actions.flatMap((action) => (action.kind === "once" ? action.key : []));
  const writes = Map.groupBy(actions.filter(isWrite), ({ table }) => table);
  const lookups = [...writes].map(([table, ofTable]) => lookUpRows(table, ofTable));
  const ledgerReads =
    eventKeys.length + businessKeys.length > 0
      ? [selectEvents(entries[0]?.source ?? "", eventKeys), selectBusinessKeys(businessKeys)]
      : [];

  const isPresumed = presumesNew && ledgerReads.length === 0;
  const results = isPresumed
    ? []
    : await db.batch([...lookups.map(({ select }) => select()), ...ledgerReads]);
  const found = results.slice(0, lookups.length) as FoundRow[][];
  const [events, keys] = results.slice(lookups.length) as KeyedEntry[][];

  const snapshot: Snapshot = { rows: new Map(), events: byKey(events), businessKeys: byKey(keys) };
  const guards = lookups.map((lookup, position) => {
    lookup.merge(found[position] ?? [], snapshot.rows);
    return lookup.guard(found[position] ?? []);
  });
  return { snapshot, guards };
}

function byKey(entries: readonly KeyedEntry[] = []): Map<string, KeyedEntry> {
  return new Map(entries.map((entry) => [entry.key, entry]));
}
