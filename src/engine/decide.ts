import type { Statement } from "../platform/database.ts";
import type { Context } from "./context.ts";
import { type Decision, type Entry, plan } from "./rules/plan.ts";
import { readSnapshot } from "./sql/snapshot.ts";

interface Decided {
  decisions: Decision[];
  guards: Statement[];
  /** None of their rows existed, had been deleted or was waited for. */
  wereNew: boolean;
}

/** What these items would do to today's tables. It writes nothing. */
export async function decide(
  context: Context,
  entries: readonly Entry[],
  options?: { presumesNew: boolean },
): Promise<Decided> {
  const { snapshot, guards } = await readSnapshot(context.db, entries, options);
  const wereNew = snapshot.rows.size === 0;
  const decisions = plan(entries, { snapshot, config: context.config });
  return { decisions, guards, wereNew };
}
