import {
  type Action,
  everyAction,
  isWrite,
  type TableAction,
  type WriteAction,
} from "../../define/actions.ts";
import { erasableTables } from "../../define/erase-options.ts";
import type { TargetTable } from "../../define/target-table.ts";
import { rowId } from "../../formats/row-id.ts";
import type { Entry, View } from "../rules/decision.ts";
import { rulesFor } from "../rules/erased.ts";
import { addToGroups } from "../rules/planned-rows.ts";
import {
  cellsIn,
  type NeededRow,
  relatingColumns,
  scopeIdOf,
  scopesOver,
} from "../rules/related-rows.ts";
import { ABSENT } from "../rules/row-state.ts";
import type { GuardedRead } from "./guarded-read.ts";
import { type Needs, needsOf, parentsOf, readNeededRows } from "./needed-rows.ts";
import { type FoundRow, lookUpRows } from "./read-rows.ts";
import { readMarks, readScopeRows } from "./scopes.ts";
import { readAdds } from "./tombstones.ts";

/** The reads of users' tables, in the order in which their results must be merged. */
export function planReads(
  entries: readonly Entry[],
  actions: readonly Action[],
  targets: readonly TargetTable[],
  maxScopeRows: number,
  view: View,
): { reads: GuardedRead[]; needs: Needs[] } {
  const writes = actions.filter(isWrite);
  const replaced = actions.filter((action) => action.kind === "replace");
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
    const subjects = rulesFor(erasableTables(targets), table.name).map(
      ({ subject }) => subject.name,
    );
    return [...new Set([...relatingColumns(table), ...taken, ...subjects])];
  };

  const reads = [
    ...byTarget(writes).map(([table, own]) => readRows(table, own, keyLike(table), view)),
    ...byTarget(replaced).map(([table, own]) =>
      readScopeRows(table, distinctScopes(own), keyLike(table), maxScopeRows, view),
    ),
    ...byTarget(scopesOf(named, parents, needs, targets)).map(([table, own]) =>
      readMarks(table, [...new Set(own.map(({ id }) => id))], view),
    ),
    ...needs.map((some) => readNeededRows(some, view)),
    ...readAdds(insertsAfterWait(entries), view),
  ];
  return { reads, needs };
}

function readRows(
  table: TargetTable,
  writes: readonly WriteAction[],
  keyLike: readonly string[],
  view: View,
): GuardedRead {
  const lookedUp = writes
    .filter(({ lookups }) => lookups)
    .flatMap(({ lookups = [] }) => lookups.map(({ column }) => column.name));
  const lookup = lookUpRows(table, writes, { asKeys: [...new Set([...keyLike, ...lookedUp])] });
  return {
    select: lookup.select(),
    merge(found) {
      for (const row of lookup.merge(found as FoundRow[], view.rows)) {
        addToGroups(view, row, view.rows.get(row.id) ?? ABSENT);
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

function byTarget<One extends { table: TargetTable }>(
  list: readonly One[],
): [TargetTable, One[]][] {
  return [...Map.groupBy(list, ({ table }) => table)];
}
