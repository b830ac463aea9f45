import type { Source } from "../define/source.ts";
import type { Layout } from "../formats/request.ts";
import { type OpenPayload, openPayload } from "../payload/payload.ts";
import type { Statement } from "../platform/database.ts";
import type { Context } from "./context.ts";
import { EventContext } from "./rules/context-reads.ts";
import type { Surroundings } from "./rules/evaluate.ts";
import { type Decision, type Entry, plan } from "./rules/plan.ts";
import { readSnapshot } from "./sql/snapshot.ts";

/** A payload, ready for `evaluate`. */
export type Items = OpenPayload & Surroundings;

export function openItems(
  source: Source | undefined,
  text: string,
  {
    layout,
    headers,
    receivedAt,
  }: { layout: Layout; headers: Record<string, string>; receivedAt: number },
): Items {
  const payload = openPayload(text, layout);
  const context = { headers, envelope: payload.envelope };
  const eventContext = new EventContext(context, source?.event?.volatile);
  return { ...payload, receivedAt, context, eventContext };
}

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
