import { type Refusal, type Result, refuse } from "../../base/errors.ts";
import type { Context } from "../../engine/context.ts";
import { endReplay, type ReplayState } from "../../replay/replays.ts";
import { type Change, commitChange } from "../audit/change.ts";
import { askEvery } from "../databases.ts";
import { findParts } from "../parts.ts";
import { getReplay, NO_REPLAY, REPLAY_TABLE, type Replay, showReplay } from "./show-replays.ts";

const REPEAT = "It is cancelled in every other database. Cancel it again once all answer.";

/** No further step commits. What was done stays, and what a retry has queued still runs. */
export async function cancelReplay(
  context: Context,
  { replayId, ...change }: Change & { replayId: string },
): Promise<Result<Replay>> {
  const parts = await findParts(context, REPLAY_TABLE, replayId);
  if (!parts.ok) return parts;
  if (!parts.value) return NO_REPLAY;
  const whole = showReplay(parts.value);
  if (whole.status !== "running") return refuseEnded(whole);
  const running = new Map(
    parts.value.found.flatMap(({ context, row }) =>
      row.status === "running" ? [[context, row]] : [],
    ),
  );
  const audit = { ...change, action: "cancel_replay", subject: `replay ${replayId}` } as const;
  const done = await askEvery(
    [...running.keys()],
    (own) =>
      commitChange(own, audit, endReplay(running.get(own) as ReplayState, "cancelled", own.now())),
    REPEAT,
  );
  if (!done.ok) return done;
  if (parts.value.gap?.status === "running")
    return refuse("unavailable", `${whole.error} ${REPEAT}`);
  // A part that has ended meanwhile needs no cancelling, unless all have.
  const commits = done.value.map(({ value }) => value);
  const lost = commits.every(({ ok }) => !ok) && commits[0];
  return lost && !lost.ok ? lost : getReplay(context, { replayId });
}

export function refuseEnded({ status }: Pick<Replay, "status">): Refusal {
  return refuse("conflict", `The replay is ${status}, so there is nothing to cancel.`);
}
