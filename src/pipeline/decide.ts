import { type OpenPayload, openPayload } from "../core/body/payload.ts";
import type { Surroundings } from "../core/evaluate.ts";
import { type Decision, type Entry, plan } from "../core/plan.ts";
import type { Statement } from "../store/database.ts";
import type { StoredRequest } from "../store/requests.ts";
import { readSnapshot } from "../store/snapshot.ts";
import type { Context } from "./context.ts";

/** A payload, ready for `evaluate`. */
export type Items = OpenPayload & Surroundings;

export function openItems(
  text: string,
  { layout, headers, receivedAt }: Pick<StoredRequest, "layout" | "headers" | "receivedAt">,
): Items {
  const payload = openPayload(text, layout);
  return { ...payload, receivedAt, context: { headers, envelope: payload.envelope } };
}

/** What these items would do to today's tables. It writes nothing. */
export async function decide(
  context: Context,
  entries: readonly Entry[],
): Promise<{ decisions: Decision[]; guards: Statement[] }> {
  const { snapshot, guards } = await readSnapshot(context.db, entries);
  const { destinations } = context.config;
  return { decisions: plan(entries, { snapshot, destinations, now: context.now() }), guards };
}
