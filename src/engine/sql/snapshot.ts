import { everyAction, isWrite } from "../../define/actions.ts";
import type { Database, Statement } from "../../platform/database.ts";
import type { KnownRules, TableRules } from "../rules/constraints.ts";
import type { Entry, Snapshot } from "../rules/plan.ts";
import { selectTableRules } from "./constraints.ts";
import { type KeyedEntry, selectBusinessKeys, selectEvents } from "./ledger.ts";
import { type FoundRow, lookUpRows } from "./read-rows.ts";

interface GuardedSnapshot {
  snapshot: Snapshot;
  /** Abort a batch if the rows have moved since. The ledger's primary keys guard the rest. */
  guards: Statement[];
}

/**
 * Reads, in one call, all that is needed to decide these items of one source. With `known`, the
 * same call adds to it the rules of their tables, if the order of their statements may depend on those.
 */
export async function readSnapshot(
  db: Database,
  entries: readonly Entry[],
  known?: KnownRules,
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

  const names = [...writes.keys()].map(({ name }) => name);
  const isOneStatement = writes.size === 1 && actions.every(({ kind }) => kind === "upsert");
  const lacksRules =
    known &&
    entries.length > 1 &&
    !isOneStatement &&
    names.some((name) => !known.has(name.toLowerCase()));

  const results = await db.batch([
    ...lookups.map(({ select }) => select()),
    ...ledgerReads,
    ...(lacksRules ? [selectTableRules(names)] : []),
  ]);
  for (const rules of lacksRules ? (results.pop() as TableRules[]) : [])
    known?.set(rules.name.toLowerCase(), rules);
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
