import { type Refusal, type Result, refuse } from "../../base/errors.ts";
import type { Context } from "../../engine/context.ts";
import { endReplay, selectReplay } from "../../replay/replays.ts";
import { type Change, commitChange } from "../audit/change.ts";
import { getReplay, NO_REPLAY, type Replay } from "./show-replays.ts";

/** No further step commits. What was done stays, and what a retry has queued still runs. */
export async function cancelReplay(
  context: Context,
  { replayId, ...change }: Change & { replayId: string },
): Promise<Result<Replay>> {
  const replay = await context.db.first(selectReplay(replayId));
  if (!replay) return NO_REPLAY;
  if (replay.status !== "running") return refuseEnded(replay);
  const committed = await commitChange(
    context,
    { ...change, action: "cancel_replay", subject: `replay ${replayId}` },
    endReplay(replay, "cancelled", context.now()),
  );
  return committed.ok ? getReplay(context, { replayId }) : committed;
}

export function refuseEnded({ status }: Pick<Replay, "status">): Refusal {
  return refuse("conflict", `The replay is ${status}, so there is nothing to cancel.`);
}
