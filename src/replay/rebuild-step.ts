import type { Context } from "../engine/context.ts";
import type { Decision } from "../engine/rules/plan.ts";
import { commit } from "../engine/sql/commit.ts";
import { type Chunk, workThrough } from "../engine/work-through.ts";
import type { Position, Progress } from "../formats/replay.ts";
import type { Place } from "../formats/stamp.ts";
import { MAX_CHUNK_CHARS } from "../inbox/consume/chunk.ts";
import { parseRequest, selectRequestsAt } from "../inbox/requests.ts";
import { MAX_HELD_BYTES } from "../platform/budget.ts";
import type { Statement } from "../platform/database.ts";
import { dispatch } from "../platform/dispatch.ts";
import { decideRebuild, evaluateAgain } from "./decide-rebuild.ts";
import { firstWithin, type OpenRequest, openRequests } from "./open-requests.ts";
import { deletePostponed, insertPostponed, selectPostponed } from "./rebuild-history.ts";
import { guardReplay } from "./replays.ts";
import type { Visit } from "./scope.ts";
import { effectOf, withGain } from "./state.ts";
import { advance, nextVisits, type ReplayTurn, type StepEnd } from "./turn.ts";

/** Postponed items that one step reads. */
const STEP_POSTPONED = 1000;

/** The items of one step, and how to record that some of them are done. */
interface Stretch<Stop extends Place> {
  stops: readonly Stop[];
  opened: ReadonlyMap<number, OpenRequest>;
  /** Null if an item whose row is missing is rejected, and not postponed. */
  deadlineAt: number | null;
  record(
    taken: readonly Stop[],
    following: Stop | undefined,
    decisions: readonly Decision[],
  ): { progress: Progress; statement: Statement };
}

/** A rebuild goes through its requests, and then back to the items that came ahead of their row. */
export function rebuildStep(context: Context, turn: ReplayTurn): Promise<StepEnd> {
  const { next } = turn.replay.progress;
  return next ? visitRequests(context, turn, next) : visitPostponed(context, turn);
}

async function visitRequests(
  context: Context,
  turn: ReplayTurn,
  start: Position,
): Promise<StepEnd> {
  const { replay, reach } = turn;
  const { visits, next } = await nextVisits(context, reach, start);
  const opened = await openRequests(
    context,
    visits.map(({ seq }) => seq),
  );
  const stopsOf = (visit: Visit): (Place & { visit: Visit; isLast: boolean })[] => {
    const first = visit.seq === start.seq ? start.itemIndex : 0;
    // A pruned request is one stop, so that it is reported in its place, and once.
    const length = opened.has(visit.seq) ? (visit.items ?? 0) - first : 1;
    return Array.from({ length }, (_, at) => ({
      requestSeq: visit.seq,
      itemIndex: first + at,
      visit,
      isLast: at === length - 1,
    }));
  };
  return rebuild(context, turn, {
    stops: visits.flatMap(stopsOf),
    opened,
    deadlineAt: Number.POSITIVE_INFINITY,
    record(taken, following, decisions) {
      const { ended = [], postponed = [] } = Object.groupBy(
        decisions.filter(({ entry }) => opened.has(entry.requestSeq)),
        ({ outcome }) => (outcome === "waiting" ? "postponed" : "ended"),
      );
      const left = taken.filter(({ isLast }) => isLast).map(({ visit }) => visit);
      const prunedRequestIds = left.filter(({ seq }) => !opened.has(seq)).map(({ id }) => id);
      const requests = left.length - prunedRequestIds.length;
      const gain = { ...effectOf("rebuild", ended), requests, prunedRequestIds };
      const position = following && {
        receivedAt: following.visit.receivedAt,
        seq: following.requestSeq,
        itemIndex: following.itemIndex,
      };
      const places = postponed.map(({ entry }) => entry);
      return {
        progress: { ...withGain(replay.progress, gain), next: position ?? next },
        statement: insertPostponed(replay.seq, places),
      };
    },
  });
}

async function visitPostponed(context: Context, turn: ReplayTurn): Promise<StepEnd> {
  const { replay } = turn;
  const places = await context.db.all(selectPostponed(replay.seq, STEP_POSTPONED));
  if (places.length === 0) return "finished";
  const rows = await context.db.all(selectRequestsAt(places.map(({ requestSeq }) => requestSeq)));
  const requests = rows.map(parseRequest);
  const seqs = firstWithin(requests, MAX_HELD_BYTES, (one) => one.sizeBytes).map(({ seq }) => seq);
  const firstLeftOut = requests[seqs.length]?.seq ?? Number.POSITIVE_INFINITY;
  return rebuild(context, turn, {
    stops: places.filter(({ requestSeq }) => requestSeq < firstLeftOut),
    opened: await openRequests(context, seqs),
    deadlineAt: null,
    record: (taken, _following, decisions) => ({
      progress: withGain(replay.progress, effectOf("rebuild", decisions)),
      statement: deletePostponed(replay.seq, taken),
    }),
  });
}

/** Each chunk's rows commit with the replay's progress, so every item is counted once. */
async function rebuild<Stop extends Place>(
  context: Context,
  turn: ReplayTurn,
  stretch: Stretch<Stop>,
): Promise<StepEnd> {
  const { stops, opened } = stretch;
  const { replay, budget } = turn;
  let doneCount = 0;
  // Not `doneCount === stops.length`: a stretch with no items still has progress to save.
  let isDone = false;

  const take = async (maxItems: number): Promise<Chunk> => {
    const taken = firstWithin(
      stops.slice(doneCount, doneCount + maxItems),
      MAX_CHUNK_CHARS,
      ({ requestSeq, itemIndex }) => opened.get(requestSeq)?.items.textOf(itemIndex).length ?? 0,
    );
    const entries = await evaluateAgain(context, taken, stretch);
    return {
      entries,
      async commit() {
        const { decisions, guards, forget } = await decideRebuild(context, entries);
        const following = stops[doneCount + taken.length];
        const { progress, statement } = stretch.record(taken, following, decisions);
        const woken = await commit(context.db, {
          guards: [guardReplay(replay), ...guards],
          decisions,
          progress: [forget, statement, advance(context, turn, progress)],
          now: context.now(),
        });
        replay.progress = progress;
        doneCount += taken.length;
        isDone = !following;
        await dispatch(context, woken);
      },
    };
  };
  // If it is the replay that was lost, and not a row, this throws and so ends the turn.
  const refresh = async (): Promise<void> => void (await context.db.all(guardReplay(replay)));
  const work = { isDone: () => isDone, take, refresh };
  return (await workThrough(context, work, budget)) ? "more" : "yield";
}
