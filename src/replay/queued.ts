import type { Progress, Queued, ReplayCounts, Wait } from "../formats/replay.ts";
import { sum } from "../formats/totals.ts";
import type { StoredRequest } from "../inbox/requests.ts";
import { isOutOfAttempts, needsConsumer } from "../inbox/state.ts";
import { isPaused } from "../platform/pauses.ts";
import type { ItemTally } from "./scope.ts";
import { addProgress, sumCounts } from "./state.ts";

// A retry runs no item itself, so it learns what became of its items from their requests' counts.

/** Some requests and their items, from one read, so that the two add up while a consumer works. */
export interface Reading {
  requests: readonly StoredRequest[];
  tallies: readonly ItemTally[];
}

type ItemState = "counted" | "unfinished" | "discarded";

function countsOf({ requests, tallies }: Reading, state: ItemState): ReplayCounts {
  const seqs = new Set(requests.map(({ seq }) => seq));
  const own = tallies.filter(({ seq }) => seqs.has(seq));
  return sumCounts(own.map((tally) => ({ [tally.outcome]: tally[state] })));
}

/** The requests' counts without the items that are in `state`, or that were discarded unrun. */
function countsWithout(reading: Reading, state: ItemState): ReplayCounts {
  return sumCounts(
    reading.requests.map(({ counts }) => counts),
    sumCounts([countsOf(reading, state), countsOf(reading, "discarded")]),
  );
}

/** What to remember of these requests, whose items in `state` are to run, as are those past the cursor. */
export function queuedOf(reading: Reading, state: ItemState): Queued | null {
  const { requests } = reading;
  if (requests.length === 0) return null;
  const unread = requests.reduce((total, one) => total + one.itemCount - one.cursor, 0);
  return {
    seqs: requests.map(({ seq }) => seq),
    items: sum(countsOf(reading, state)) + unread,
    others: countsWithout(reading, state),
  };
}

export function joinQueued(first: Queued | null, second: Queued | null): Queued | null {
  if (!first || !second) return first ?? second;
  return {
    seqs: [...first.seqs, ...second.seqs],
    items: first.items + second.items,
    others: sumCounts([first.others, second.others]),
  };
}

/** Adds the outcomes of the queued items that have run. Unfinished requests stay queued. */
export function collect(progress: Progress, queued: Queued, reading: Reading): Progress {
  const only = (isWanted: (request: StoredRequest) => boolean): Reading => ({
    ...reading,
    requests: reading.requests.filter(isWanted),
  });
  const left = queuedOf(only(needsConsumer), "unfinished");
  const dead = queuedOf(
    only(({ status }) => status === "dead"),
    "unfinished",
  );
  const { waiting } = countsOf(
    only(({ status }) => status === "waiting"),
    "unfinished",
  );
  const ran = sumCounts([countsWithout(reading, "unfinished"), { waiting }], queued.others);
  const items = Math.max(queued.items - (left?.items ?? 0), 0);
  const unrun = Math.max(items - sum(ran), 0);
  const pending = Math.min(dead?.items ?? 0, unrun);
  const made = {
    requests: queued.seqs.length - (left?.seqs.length ?? 0) - (dead?.seqs.length ?? 0),
    items,
    outcomes: { ...ran, pending, skipped: unrun - pending },
  };
  return { ...addProgress(progress, made), queued: left };
}

/** What keeps these requests from running, for each source. */
export function waitsOf(
  requests: readonly StoredRequest[],
  paused: readonly { name: string }[],
): Wait[] {
  const bySource = Map.groupBy(requests.filter(needsConsumer), ({ source }) => source);
  return [...bySource].flatMap(([source, ofSource]): Wait[] => {
    const running = ofSource.filter((request) => !isPaused(paused, request));
    if (running.length === 0) return [{ source, code: "paused", until: null }];
    // One that is out of attempts has no next, and is about to be marked dead.
    if (running.some((one) => one.status !== "retrying" || isOutOfAttempts(one))) return [];
    const until = Math.min(...running.map(({ notBefore }) => notBefore ?? 0));
    return [{ source, code: "backed_off", until }];
  });
}
