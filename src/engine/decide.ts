import type { Statement } from "../platform/database.ts";
import type { Context } from "./context.ts";
import type { KnownRules } from "./rules/constraints.ts";
import { type Decision, type Entry, emptyView, type View } from "./rules/decision.ts";
import { plan } from "./rules/plan.ts";
import { ErasedSubjects } from "./sql/erased.ts";
import { readView } from "./sql/read-view.ts";

export interface Decided {
  decisions: Decision[];
  /** These run first in the commit, so that a lost race is never mistaken for a broken constraint. */
  guards: Statement[];
  /** Whether the rows were all new and different, and whether that was read or only presumed. */
  newRows?: "read" | "presumed";
}

/** What these items would do to today's tables. It writes nothing. */
export async function decide(
  context: Context,
  given: readonly Entry[],
  known?: KnownRules,
): Promise<Decided> {
  const { entries, view, guards } = await readView(context, given, known);
  const foundNone = view.rows.size === 0 && !view.erased;
  const decisions = plan(entries, { view, config: context.config });
  return {
    decisions,
    guards,
    ...(foundNone && areDistinct(decisions, view) && { newRows: "read" }),
  };
}

/**
 * The same without a read, on the guess that none of their rows exists. The commit checks the guess.
 * Undefined unless they are plain records that each make rows of their own in one table.
 */
export function decideAsNew({ config }: Context, entries: readonly Entry[]): Decided | undefined {
  const [first] =
    entries.find(({ evaluation }) => evaluation.actions.length > 0)?.evaluation.actions ?? [];
  const table = first && "table" in first ? first.table : undefined;
  // The insert can guard only its own row: not a scope's mark, a parent or a lookup.
  if (table?.scope || table?.references.length) return undefined;
  const arePlain = entries.every(
    ({ evaluation: { event, actions } }) =>
      !event &&
      actions.every(
        (action) =>
          (action.kind === "upsert" || action.kind === "insert") &&
          action.table === table &&
          !action.lookups,
      ),
  );
  if (!arePlain) return undefined;
  const view = emptyView();
  const decisions = plan(entries, { view, config });
  if (!areDistinct(decisions, view)) return undefined;
  const guards = new ErasedSubjects(entries, config.targets).guards();
  return { decisions, guards, newRows: "presumed" };
}

/** Whether each action named a row that no other did. `view` is as the plan left it. */
function areDistinct(decisions: readonly Decision[], { rows }: View): boolean {
  return (
    rows.size === decisions.reduce((count, { entry }) => count + entry.evaluation.actions.length, 0)
  );
}
