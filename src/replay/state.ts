import type { Decision } from "../engine/rules/decision.ts";
import {
  type Position,
  type Progress,
  REPLAY_OUTCOMES,
  type ReplayCounts,
  type Scope,
} from "../formats/replay.ts";

/** Errors, and ids of pruned requests, that a replay names. Its counts cover the rest. */
export const MAX_REPLAY_EXAMPLES = 20;

export const NO_PROGRESS: Progress = {
  next: { receivedAt: 0, seq: 0, itemIndex: 0 },
  done: { requests: 0, items: 0, pruned: 0 },
  outcomes: {},
  errors: [],
  prunedRequestIds: [],
  queued: null,
};

export function after({ receivedAt, seq }: Omit<Position, "itemIndex">): Position {
  return { receivedAt, seq: seq + 1, itemIndex: 0 };
}

export function sumCounts(added: readonly ReplayCounts[], taken: ReplayCounts = {}): ReplayCounts {
  const sums = REPLAY_OUTCOMES.map((outcome) => {
    const sum = added.reduce((total, counts) => total + (counts[outcome] ?? 0), 0);
    return [outcome, Math.max(sum - (taken[outcome] ?? 0), 0)];
  });
  return Object.fromEntries(sums);
}

interface ProgressMade {
  requests?: number;
  items?: number;
  outcomes?: ReplayCounts;
  errors?: Progress["errors"];
  prunedRequestIds?: string[];
}

export function addProgress(progress: Progress, made: ProgressMade): Progress {
  const { requests = 0, items = 0, outcomes = {}, errors = [], prunedRequestIds = [] } = made;
  const { done } = progress;
  return {
    ...progress,
    done: {
      requests: done.requests + requests,
      items: done.items + items,
      pruned: done.pruned + prunedRequestIds.length,
    },
    outcomes: sumCounts([progress.outcomes, outcomes]),
    errors: progress.errors.concat(errors).slice(0, MAX_REPLAY_EXAMPLES),
    prunedRequestIds: progress.prunedRequestIds
      .concat(prunedRequestIds)
      .slice(0, MAX_REPLAY_EXAMPLES),
  };
}

/** In a rebuild, an item with nothing to write is `skipped`, whatever the reason. */
export function effectOf(
  mode: Scope["mode"],
  decisions: readonly Decision[],
): Required<Pick<ProgressMade, "items" | "outcomes" | "errors">> {
  const outcomes: ReplayCounts = {};
  const errors: Progress["errors"] = [];
  for (const { entry, outcome, rejection } of decisions) {
    const name = mode === "rebuild" && outcome === "ignored" ? "skipped" : outcome;
    outcomes[name] = (outcomes[name] ?? 0) + 1;
    if (!rejection || errors.length === MAX_REPLAY_EXAMPLES) continue;
    const { requestId, itemIndex: index, subject } = entry;
    errors.push({ requestId, index, ...rejection, ...(subject && { subject }) });
  }
  return { items: decisions.length, outcomes, errors };
}
