import type { Context } from "../engine/context.ts";
import type { OpenRequest } from "../engine/items.ts";
import type { Decision } from "../engine/rules/decision.ts";
import { commit } from "../engine/sql/commit.ts";
import { type Chunk, workThrough } from "../engine/work-through.ts";
import type { Position, Progress } from "../formats/replay.ts";
import type { Place } from "../formats/stamp.ts";
import { selectRequestsAt } from "../inbox/requests.ts";
import { firstThatFit } from "../platform/budget.ts";
import type { Statement } from "../platform/database.ts";
import { decideRebuild, evaluateAgain } from "./decide-rebuild.ts";
import { deletePostponed, insertPostponed, selectPostponed } from "./rebuild-history.ts";
import { guardReplay } from "./replays.ts";
import type { ScopedRequest } from "./scope.ts";
import { addProgress, effectOf } from "./state.ts";
import { advance, nextRequests, openRequests, type ReplayTurn, type StepEnd } from "./turn.ts";

/** Postponed items that one step reads. */
const STEP_POSTPONED = 1000;

/** The items of one step, and how to record that some of them are done. */
interface RebuildStep<Item extends Place> {
  items: readonly Item[];
  opened: ReadonlyMap<number, OpenRequest>;
  /** Whether an item whose row is missing is postponed. Otherwise it is rejected. */
  mayWait: boolean;
  record(
    taken: readonly Item[],
    following: Item | undefined,
    decisions: readonly Decision[],
  ): { progress: Progress; statement: Statement };
}

/** A rebuild goes through its requests, and then back to the items that came ahead of their row. */
export function rebuildStep(context: Context, turn: ReplayTurn): Promise<StepEnd> {
  const { next } = turn.replay.progress;
  return next ? rebuildRequests(context, turn, next) : rebuildPostponed(context, turn);
}

async function rebuildRequests(
  context: Context,
  turn: ReplayTurn,
  start: Position,
): Promise<StepEnd> {
  const { replay, scope } = turn;
  const { scoped, next } = await nextRequests(context, scope, start);
  const opened = await openRequests(
    context,
    scoped.map(({ seq }) => seq),
  );
  const itemsOf = (
    request: ScopedRequest,
  ): (Place & { request: ScopedRequest; isLast: boolean })[] => {
    const first = request.seq === start.seq ? start.itemIndex : 0;
    // A pruned request counts as one item, so that it is reported in its place, and once.
    const length = opened.has(request.seq) ? (request.items ?? 0) - first : 1;
    // Of a large file, only what the turn can reach, and one more to say where the next goes on.
    return Array.from({ length: Math.min(length, turn.budget.stepsLeft + 1) }, (_, at) => ({
      requestSeq: request.seq,
      itemIndex: first + at,
      request,
      isLast: at === length - 1,
    }));
  };
  return rebuild(context, turn, {
    items: scoped.flatMap(itemsOf),
    opened,
    mayWait: true,
    record(taken, following, decisions) {
      const { ended = [], postponed = [] } = Object.groupBy(
        decisions.filter(({ entry }) => opened.has(entry.requestSeq)),
        ({ outcome }) => (outcome === "waiting" ? "postponed" : "ended"),
      );
      const left = taken.filter(({ isLast }) => isLast).map(({ request }) => request);
      const prunedRequestIds = left.filter(({ seq }) => !opened.has(seq)).map(({ id }) => id);
      const requests = left.length - prunedRequestIds.length;
      const made = { ...effectOf("rebuild", ended), requests, prunedRequestIds };
      const position = following && {
        receivedAt: following.request.receivedAt,
        seq: following.requestSeq,
        itemIndex: following.itemIndex,
      };
      const places = postponed.map(({ entry }) => entry);
      return {
        progress: { ...addProgress(replay.progress, made), next: position ?? next },
        statement: insertPostponed(replay.seq, places),
      };
    },
  });
}

async function rebuildPostponed(context: Context, turn: ReplayTurn): Promise<StepEnd> {
  const { replay } = turn;
  const places = await context.db.all(selectPostponed(replay.seq, STEP_POSTPONED));
  if (places.length === 0) return "finished";
  const requests = await context.db.all(
    selectRequestsAt(places.map(({ requestSeq }) => requestSeq)),
  );
  const seqs = firstThatFit(requests, (one) => one.sizeBytes).map(({ seq }) => seq);
  const firstLeftOut = requests[seqs.length]?.seq ?? Number.POSITIVE_INFINITY;
  return rebuild(context, turn, {
    items: places.filter(({ requestSeq }) => requestSeq < firstLeftOut),
    opened: await openRequests(context, seqs),
    mayWait: false,
    record: (taken, _following, decisions) => ({
      progress: addProgress(replay.progress, effectOf("rebuild", decisions)),
      statement: deletePostponed(replay.seq, taken),
    }),
  });
}

/** Each chunk's rows commit with the replay's progress, so every item is counted once. */
async function rebuild<Item extends Place>(
  context: Context,
  turn: ReplayTurn,
  step: RebuildStep<Item>,
): Promise<StepEnd> {
  const { items, opened } = step;
  const { replay, budget } = turn;
  let doneCount = 0;
  // Not `doneCount === items.length`: a step with no items still has progress to save.
  let isDone = false;

  const take = async (maxItems: number): Promise<Chunk> => {
    const next = items.slice(doneCount, doneCount + maxItems);
    const entries = await evaluateAgain(context, opened, next, step);
    const taken = next.slice(0, entries.length);
    let forget: Statement[] = [];
    return {
      entries,
      async decide(known) {
        const decided = await decideRebuild(context, entries, known);
        forget = [decided.forget];
        return decided;
      },
      async commit({ decisions, guards }, known) {
        const following = items[doneCount + taken.length];
        const { progress, statement } = step.record(taken, following, decisions);
        const committed = await commit(context.db, {
          guards: [guardReplay(replay), ...guards],
          decisions,
          known,
          progress: [...forget, statement, advance(context, turn, progress)],
          now: context.now(),
        });
        replay.progress = progress;
        doneCount += taken.length;
        isDone = !following;
        return committed;
      },
    };
  };
  // If the lost race was for the replay itself, and not for a row, this throws and ends the turn.
  const refresh = async (): Promise<void> => void (await context.db.all(guardReplay(replay)));
  const work = { pace: turn.pace, mayGuessFirst: false, isDone: () => isDone, take, refresh };
  return (await workThrough(context, work, budget)) ? "more" : "yield";
}
