import {
  changesTable,
  everyAction,
  type LookupCell,
  mapTableActions,
  type TableAction,
} from "../../define/actions.ts";
import type { Database } from "../../platform/database.ts";
import { type Entry, emptyView } from "../rules/decision.ts";
import { type isReadFirst, withFoundCells } from "../rules/lookups.ts";
import { PlannedRows } from "../rules/planned-rows.ts";
import { needsOf, readNeededRows } from "./needed-rows.ts";

/** The entries with what today's tables give for their lookups, if any of those is `wanted`. */
export async function withLookups(
  db: Database,
  entries: readonly Entry[],
  wanted: typeof isReadFirst,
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

  const view = emptyView();
  const reads = needsOf(lookups).map((needs) => readNeededRows(needs, view));
  const results = await db.batch(reads.map(({ select }) => select));
  for (const [position, { merge }] of reads.entries()) merge(results[position] ?? []);
  const rows = new PlannedRows(view);
  return entries.map((entry) => {
    const actions = mapTableActions(entry.evaluation.actions, (write) =>
      withFoundCells(write, only(write), rows),
    );
    return { ...entry, evaluation: { ...entry.evaluation, actions } };
  });
}
