import {
  type Action,
  changesTable,
  everyAction,
  isWrite,
  type LookupCell,
  mapTableActions,
  type TableAction,
  type WriteAction,
} from "../../define/actions.ts";
import type { TargetTable } from "../../define/target-table.ts";
import { rowId } from "../../formats/row-id.ts";
import { type Database, type Statement, TOO_MANY_ROWS } from "../../platform/database.ts";
import type { Context } from "../context.ts";
import type { KnownRules, TableRules } from "../rules/constraints.ts";
import { type Entry, emptySnapshot, type Snapshot } from "../rules/decision.ts";
import { namesRows, withFoundCells } from "../rules/lookups.ts";
import { addToGroups, PlannedRows } from "../rules/planned-rows.ts";
import {
  cellsIn,
  type NeededRow,
  relatingColumns,
  scopeIdOf,
  scopesOver,
} from "../rules/related-rows.ts";
import { ABSENT } from "../rules/row-state.ts";
import { selectTableRules } from "./constraints.ts";
import type { GuardedRead } from "./guarded-read.ts";
import { type KeyedEntry, selectBusinessKeys, selectEvents } from "./ledger.ts";
import { type Needs, needsOf, parentsOf, readNeededRows } from "./needed-rows.ts";
import { type FoundRow, lookUpRows } from "./read-rows.ts";
import { readMarks, readScopeRows } from "./scopes.ts";
import { readAdds } from "./tombstones.ts";

interface GuardedSnapshot {
  /** The same items, with the lookups that name their rows filled in. */
  entries: readonly Entry[];
  snapshot: Snapshot;
  /** Abort a batch if the rows have moved since. The ledger's primary keys guard the rest. */
  guards: Statement[];
}

/**
 * Reads all that is needed to decide these items of one source. That is one call, after one more if a
 * lookup gives part of a key. With `known`, the same call adds to it the rules of their tables, if the
 * order of their statements may depend on those.
 */
export async function readSnapshot(
  { db, config }: Pick<Context, "db" | "config">,
  given: readonly Entry[],
  known?: KnownRules,
): Promise<GuardedSnapshot> {
  const entries = await withLookups(db, given, namesRows);
  const actions = entries.flatMap(({ evaluation }) => everyAction(evaluation.actions));
  const snapshot = emptySnapshot();
  const { reads, needs } = planReads(entries, actions, config.targets, snapshot);

  const eventKeys = entries.flatMap(({ evaluation }) => evaluation.event?.key ?? []);
  const businessKeys = actions.flatMap((action) => (action.kind === "once" ? action.key : []));
  const ledgerReads =
    eventKeys.length + businessKeys.length > 0
      ? [selectEvents(entries[0]?.source ?? "", eventKeys), selectBusinessKeys(businessKeys)]
      : [];

  const tables = new Set(actions.flatMap((action) => ("table" in action ? action.table : [])));
  const names = [...tables].map(({ name }) => name);
  const isOneStatement = tables.size === 1 && actions.every(({ kind }) => kind === "upsert");
  const lacksRules =
    known &&
    entries.length > 1 &&
    !(isOneStatement && needs.length === 0 && ![...tables].some((table) => table.mergesColumns)) &&
    names.some((name) => !known.has(name.toLowerCase()));

  const results = await db.batch([
    ...reads.map(({ select }) => select),
    ...ledgerReads,
    ...(lacksRules ? [selectTableRules(names)] : []),
  ]);
  for (const rules of lacksRules ? (results.pop() as TableRules[]) : [])
    known?.set(rules.name.toLowerCase(), rules);
  const [events, keys] = results.slice(reads.length) as KeyedEntry[][];
  Object.assign(snapshot, { events: byKey(events), businessKeys: byKey(keys) });
  const guards = reads.map(({ merge }, position) => merge(results[position] ?? []));
  if (snapshot.unread.size > 0 && entries.length > 1) throw new Error(TOO_MANY_ROWS);
  forgetKnownRows(needs, snapshot);
  return { entries, snapshot, guards };
}

/** The reads of users' tables, in the order in which their results must be merged. */
function planReads(
  entries: readonly Entry[],
  actions: readonly Action[],
  targets: readonly TargetTable[],
  snapshot: Snapshot,
): { reads: GuardedRead[]; needs: Needs[] } {
  const writes = actions.filter(isWrite);
  const replaced = actions.flatMap((action) => (action.kind === "replace" ? action : []));
  const related = writes.filter(
    ({ table, lookups }) => lookups || table.scope || table.references.length,
  );
  const named = [...related, ...replaced];
  const parents = parentsOf(related);
  const needs = needsOf([...parents, ...named.flatMap(({ lookups }) => lookups ?? [])]);
  const keyLike = (table: TargetTable): string[] => {
    const taken = needs.flatMap(({ from, columns }) =>
      from.name === table.name ? [...columns] : [],
    );
    return [...new Set([...relatingColumns(table), ...taken])];
  };

  const reads = [
    ...byTarget(writes).map(([table, own]) => readRows(table, own, keyLike(table), snapshot)),
    ...byTarget(replaced).map(([table, own]) =>
      readScopeRows(table, distinctScopes(own), keyLike(table), snapshot),
    ),
    ...byTarget(scopesOf(named, parents, needs, targets)).map(([table, own]) =>
      readMarks(table, [...new Set(own.map(({ id }) => id))], snapshot),
    ),
    ...needs.map((some) => readNeededRows(some, snapshot)),
    ...readAdds(insertsAfterWait(entries), snapshot),
  ];
  return { reads, needs };
}

function readRows(
  table: TargetTable,
  writes: readonly WriteAction[],
  keyLike: readonly string[],
  snapshot: Snapshot,
): GuardedRead {
  const lookedUp = writes.flatMap(({ lookups }) => lookups?.map(({ column }) => column.name) ?? []);
  const lookup = lookUpRows(table, writes, { asKeys: [...new Set([...keyLike, ...lookedUp])] });
  return {
    select: lookup.select(),
    merge(found) {
      for (const row of lookup.merge(found as FoundRow[], snapshot.rows)) {
        addToGroups(snapshot, row, snapshot.rows.get(row.id) ?? ABSENT);
      }
      return lookup.guard(found as FoundRow[]);
    },
  };
}

function distinctScopes(scopes: readonly TableAction[]): WriteAction["key"][] {
  const byId = new Map(scopes.map((scope) => [scopeIdOf(scope), scope]));
  return [...byId.values()].flatMap((scope) => {
    const cells = cellsIn(scope, scope.table.scope?.key ?? []);
    return cells ? [cells] : [];
  });
}

/** The scopes whose marks may overrule these writes, or show that their parents are gone. */
function scopesOf(
  writes: readonly TableAction[],
  parents: readonly NeededRow[],
  needs: readonly Needs[],
  targets: readonly TargetTable[],
): { table: TargetTable; id: string }[] {
  const scoped = targets.filter(
    ({ scope, rowIdPrefix }) => scope && needs.some(({ from }) => from.rowIdPrefix === rowIdPrefix),
  );
  const own = writes.flatMap((write) => {
    const id = scopeIdOf(write);
    return id ? { table: write.table, id } : [];
  });
  return own.concat(parents.flatMap((parent) => scopesOver(parent, scoped)));
}

function insertsAfterWait(entries: readonly Entry[]): string[] {
  return entries
    .filter(({ waitedFor }) => waitedFor !== null)
    .flatMap(({ evaluation }) => everyAction(evaluation.actions))
    .flatMap((action) => (action.kind === "insert" ? rowId(action.table, action.key) : []));
}

/** A needed row that the chunk also writes must be seen only as the plan changes it. */
function forgetKnownRows(needs: readonly Needs[], snapshot: Snapshot): void {
  const rows = new PlannedRows(snapshot);
  for (const { from, keys } of needs) {
    for (const id of keys.keys()) {
      const isKnown = rows.get(id).present || rows.within(from, id).length > 0;
      if (isKnown) snapshot.needed.delete(id);
    }
  }
}

/** The entries with what today's tables give for their lookups, if any of those is `wanted`. */
export async function withLookups(
  db: Database,
  entries: readonly Entry[],
  wanted: typeof namesRows,
): Promise<readonly Entry[]> {
  const only = (action: TableAction): LookupCell[] =>
    action.lookups?.filter((lookup) => wanted(action, lookup)) ?? [];
  const lookups: LookupCell[] = [];
  for (const { evaluation } of entries) {
    for (const action of everyAction(evaluation.actions)) {
      if (changesTable(action) && action.lookups) lookups.push(...only(action));
    }
  }
  if (lookups.length === 0) return entries;

  const snapshot = emptySnapshot();
  const reads = needsOf(lookups).map((needs) => readNeededRows(needs, snapshot));
  const results = await db.batch(reads.map(({ select }) => select));
  for (const [position, { merge }] of reads.entries()) merge(results[position] ?? []);
  const rows = new PlannedRows(snapshot);
  return entries.map((entry) => {
    const actions = mapTableActions(entry.evaluation.actions, (write) =>
      withFoundCells(write, only(write), rows),
    );
    return { ...entry, evaluation: { ...entry.evaluation, actions } };
  });
}

function byTarget<One extends { table: TargetTable }>(
  list: readonly One[],
): [TargetTable, One[]][] {
  return [...Map.groupBy(list, ({ table }) => table)];
}

function byKey(entries: readonly KeyedEntry[] = []): Map<string, KeyedEntry> {
  return new Map(entries.map((entry) => [entry.key, entry]));
}
