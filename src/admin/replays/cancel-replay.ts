import type { z } from "zod";
import { type Result, refuse } from "../../base/errors.ts";
import type { Context } from "../../engine/context.ts";
import { endReplay, selectReplay } from "../../replay/replays.ts";
import { changeSchema, commitChange } from "../audit/change.ts";
import { getReplay, NO_REPLAY, type Replay, replayRefSchema } from "./show-replays.ts";

const cancelReplaySchema = changeSchema.extend(replayRefSchema.shape);

/** No further step commits. What was done stays, and what a retry has queued still runs. */
export async function cancelReplay(
  context: Context,
  { replayId, ...change }: z.output<typeof cancelReplaySchema>,
): Promise<Result<Replay>> {
  const row = await context.db.first(selectReplay(replayId));
  if (!row) return NO_REPLAY;
  const replay = row;
  if (replay.status !== "running") return refuse("conflict", `The replay is ${replay.status}.`);
  const committed = await commitChange(
    context,
    { ...change, action: "cancel_replay", subject: `replay ${replayId}` },
    endReplay(replay, "cancelled", context.now()),
  );
  return committed.ok ? getReplay(context, { replayId }) : committed;
}
