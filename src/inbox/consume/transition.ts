import type { Context } from "../../engine/context.ts";
import { addToCounters } from "../../platform/counters.ts";
import { addDeadLetters } from "../../platform/dead-letter-counts.ts";
import { classify } from "../../platform/failures.ts";
import { guardRevisions, type StoredRequest, saveRequests } from "../requests.ts";
import type { RequestState } from "../state.ts";
import { logAttempt } from "./log-work.ts";

/**
 * Saves requests that leave a consumer without finishing: yielded, retrying or dead. Returns them
 * as saved, or null if one had moved on, in which case none is saved and the caller reads again.
 */
export async function transition(
  context: Context,
  requests: readonly StoredRequest[],
): Promise<StoredRequest[] | null> {
  if (requests.length === 0) return [];
  const counters = [...Map.groupBy(requests, ({ source }) => source)].flatMap(([name, own]) => {
    const counts = tally(own);
    return [
      addToCounters({ kind: "source", name }, counts, context.now()),
      ...addDeadLetters("dead_requests", name, counts.dead),
    ];
  });
  try {
    await context.db.batch([guardRevisions(requests), saveRequests(requests), ...counters]);
  } catch (error) {
    if (classify(error) === "lost_race") return null;
    throw error;
  }
  for (const request of requests) logAttempt(context, request);
  return requests.map((request) => ({ ...request, revision: request.revision + 1 }));
}

function tally(requests: readonly RequestState[]): Record<"attempts" | "retries" | "dead", number> {
  const retries = requests.filter(({ status }) => status === "retrying").length;
  const dead = requests.filter(({ status }) => status === "dead").length;
  return { attempts: retries, retries, dead };
}
