import { everyAction, isWrite } from "../define/actions.ts";
import type { Context } from "../engine/context.ts";
import type { Decided } from "../engine/decide.ts";
import { evaluateItems, type OpenRequest } from "../engine/items.ts";
import type { KnownRules } from "../engine/rules/constraints.ts";
import type { Entry } from "../engine/rules/decision.ts";
import { plan } from "../engine/rules/plan.ts";
import { forRebuild, otherScopesOf } from "../engine/rules/rebuild.ts";
import { readView } from "../engine/sql/read-view.ts";
import { rowId } from "../formats/row-id.ts";
import { type Place, stampOf } from "../formats/stamp.ts";
import type { Statement } from "../platform/database.ts";
import {
  forgetAddedTo,
  guardAddedTo,
  selectAddedTo,
  selectPastItems,
  selectTombstones,
} from "./rebuild-history.ts";

/**
 * Runs today's handlers on items that took effect before; the others ask for nothing. The ledger
 * is consulted here, so the entries carry no event, and may be of several sources.
 */
export async function evaluateAgain(
  context: Context,
  requests: ReadonlyMap<number, OpenRequest>,
  places: readonly Place[],
  { mayWait }: { mayWait: boolean },
): Promise<Entry[]> {
  const rows = await context.db.all(selectPastItems(places));
  const pastItems = new Map(rows.map((row) => [stampOf("", row), row]));
  const wanted = places.map((place) => {
    const past = pastItems.get(stampOf("", place));
    return {
      ...place,
      edit: past?.edit,
      isSkipped: past?.hasRun === 0,
      deadlineAt: mayWait ? undefined : null,
    };
  });
  const entries = await evaluateItems(requests, wanted, context.now());
  return entries.map((entry) => {
    const { actions, rejection } = entry.evaluation;
    const isBlank = rejection?.code === "erased";
    return {
      ...entry,
      evaluation: { event: null, actions, rejection: isBlank ? null : rejection },
    };
  });
}

/** What a rebuild of these items would do to today's tables. It writes nothing. */
export async function decideRebuild(
  context: Context,
  given: readonly Entry[],
  known?: KnownRules,
): Promise<Decided & { forget: Statement }> {
  const { entries, view, guards } = await readView(context, given, known);
  const { targets } = context.config;
  const writes = entries
    .flatMap(({ evaluation }) => everyAction(evaluation.actions))
    .filter(isWrite);
  const rowIds = writes.map(({ table, key }) => rowId(table, key));
  const scopeIds = new Set(writes.flatMap((write) => otherScopesOf(write, targets)));
  // After the view, so that a row which it found gone has its tombstone here.
  const [found, removals] = await context.db.batch([
    selectAddedTo(rowIds),
    selectTombstones([...rowIds, ...scopeIds]),
  ]);
  const addedTo = new Set(found.map(({ rowId }) => rowId));
  const tombstones = Map.groupBy(removals, ({ rowId }) => rowId);
  const forget = forgetAddedTo([...addedTo].filter((id) => !view.rows.get(id)?.present));
  const decisions = plan(
    entries.map((entry) => forRebuild(entry, view, { addedTo, tombstones, targets })),
    { view, config: context.config },
  );
  return { decisions, guards: [...guards, guardAddedTo(rowIds, addedTo.size)], forget };
}
