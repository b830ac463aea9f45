import { type OpenPayload, openPayload } from "../../core/body/payload.ts";
import { EventContext } from "../../core/context-reads.ts";
import type { Surroundings } from "../../core/evaluate.ts";
import { type Decision, type Entry, plan } from "../../core/plan.ts";
import type { Source } from "../../core/source.ts";
import { declaredTables } from "../../core/target.ts";
import type { Statement } from "../../store/database.ts";
import type { StoredRequest } from "../../store/requests.ts";
import { readSnapshot } from "../../store/snapshot.ts";
import type { Context } from "../context.ts";

/** A payload, ready for `evaluate`. */
export type Items = OpenPayload & Surroundings;

export function openItems(
  source: Source | undefined,
  text: string,
  { layout, headers, receivedAt }: Pick<StoredRequest, "layout" | "headers" | "receivedAt">,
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
  const { destinations } = context.config;
  const decisions = plan(entries, { snapshot, destinations, targets: declaredTables() });
  return { decisions, guards, wereNew };
}
