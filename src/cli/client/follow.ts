import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { Option } from "commander";
import { SECOND_MS } from "../../base/time.ts";
import { wholeNumber } from "../terminal/arguments.ts";

const POLL_MS = SECOND_MS / 2;

export function waitOption(): Option {
  return new Option("--wait <seconds>", "stop waiting after this long with no progress")
    .argParser(wholeNumber)
    .default(60);
}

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
