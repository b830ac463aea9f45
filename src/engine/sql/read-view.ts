import { changesTable, everyAction } from "../../define/actions.ts";
import { MAX_SCOPE_ROWS } from "../../define/make-writes.ts";
import type { Statement } from "../../platform/database.ts";
import { TOO_MANY_ROWS } from "../../platform/failures.ts";
import type { Context } from "../context.ts";
import type { KnownRules, TableRules } from "../rules/constraints.ts";
import { type Entry, emptyView, type View } from "../rules/decision.ts";
import { isReadFirst } from "../rules/lookups.ts";
import { listsColumns } from "../rules/merge-columns.ts";
import { PlannedRows } from "../rules/planned-rows.ts";
import { selectTableRules } from "./constraints.ts";
import { ErasedSubjects } from "./erased.ts";
import { type KeyedEntry, selectBusinessKeys, selectEvents } from "./ledger.ts";
import { withLookups } from "./look-up.ts";
import type { Needs } from "./needed-rows.ts";
import { planReads } from "./plan-reads.ts";

interface GuardedView {
  /** The same items, with the lookups that name their rows filled in, and those of erased subjects marked. */
  entries: readonly Entry[];
  view: View;
  /** Abort a batch if the rows have moved since. The ledger's primary keys guard the rest. */
  guards: Statement[];
}

/**
 * Reads all that is needed to decide these items of one source. That is one call, after one more if a
 * lookup names rows to read. With `known`, the same call adds to it the rules of their tables, if the
 * order of their statements may depend on those.
 */
export async function readView(
  { db, config }: Pick<Context, "db" | "config">,
  given: readonly Entry[],
  known?: KnownRules,
): Promise<GuardedView> {
  const entries = await withLookups(db, given, isReadFirst);
  const actions = entries.flatMap(({ evaluation }) => everyAction(evaluation.actions));
  const view = emptyView();
  // Only a chunk that is to be committed can be made smaller, so a preview reads more at once.
  const maxScopeRows = known ? MAX_SCOPE_ROWS : 10 * MAX_SCOPE_ROWS;
  const erased = new ErasedSubjects(entries, config.targets);
  const { reads, needs } = planReads(entries, actions, config.targets, maxScopeRows, view);
  reads.push(...erased.reads(view));

  const eventKeys = entries.flatMap(({ evaluation }) => evaluation.event?.key ?? []);
  const businessKeys = actions.flatMap((action) => (action.kind === "once" ? action.key : []));
  const ledgerReads =
    eventKeys.length + businessKeys.length > 0
      ? [selectEvents(entries[0]?.source ?? "", eventKeys), selectBusinessKeys(businessKeys)]
      : [];

  const tables = new Set(actions.filter(changesTable).map(({ table }) => table));
  const names = [...tables].map(({ name }) => name);
  const isOneStatement =
    tables.size === 1 &&
    needs.length === 0 &&
    actions.every((action) => action.kind === "upsert" && !listsColumns(action.table));
  const lacksRules =
    known &&
    entries.length > 1 &&
    !isOneStatement &&
    names.some((name) => !known.has(name.toLowerCase()));

  const results = await db.batch([
    ...reads.map(({ select }) => select),
    ...ledgerReads,
    ...(lacksRules ? [selectTableRules(names)] : []),
  ]);
  for (const rules of lacksRules ? (results.pop() as TableRules[]) : [])
    known?.set(rules.name.toLowerCase(), rules);
  const [events, keys] = results.slice(reads.length) as KeyedEntry[][];
  Object.assign(view, { events: byKey(events), businessKeys: byKey(keys) });
  const guards = reads.map(({ merge }, position) => merge(results[position] ?? []));
  if (view.unread.size > 0 && known && entries.length > 1) throw new Error(TOO_MANY_ROWS);
  forgetKnownRows(needs, view);
  const completed = await erased.complete(db, view);
  return { entries: completed.entries, view, guards: guards.concat(completed.guards) };
}

/** A needed row that the chunk also writes must be seen only as the plan changes it. */
function forgetKnownRows(needs: readonly Needs[], view: View): void {
  const rows = new PlannedRows(view);
  for (const { from, keys } of needs) {
    for (const id of keys.keys()) {
      const isKnown = rows.get(id).present || rows.within(from, id).length > 0;
      if (isKnown) view.needed.delete(id);
    }
  }
}

function byKey(entries: readonly KeyedEntry[] = []): Map<string, KeyedEntry> {
  return new Map(entries.map((entry) => [entry.key, entry]));
}
