import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { SECOND_MS } from "../../base/time.ts";

const POLL_MS = SECOND_MS / 2;

/** Reads until the work is done, or has stood still for `waitSeconds`. Returns the last reading. */
export async function follow<State>(
  read: () => Promise<State>,
  isDone: (state: State) => boolean,
  waitSeconds: number,
): Promise<State> {
  let state = await read();
  for (let movedAt = Date.now(); !isDone(state); ) {
    if (Date.now() - movedAt >= waitSeconds * SECOND_MS) break;
    await sleep(POLL_MS);
    const earlier = state;
    state = await read();
    if (!isDeepStrictEqual(state, earlier)) movedAt = Date.now();
  }
  return state;
}
