import type { Config } from "../define/config.ts";
import { BytesInFlight } from "../platform/bytes-in-flight.ts";
import type { Invocation } from "../platform/invocation.ts";
import { Outage } from "../platform/outage.ts";
import { RefusalTally } from "../platform/refusal-tally.ts";
import { Pace } from "./pace.ts";

/** What belongs to a Worker, and so outlives an invocation. */
export interface WorkerState {
  config: Config;
  refusals: RefusalTally;
  bytesInFlight: BytesInFlight;
  outage: Outage;
  /** By source. */
  paces: ReadonlyMap<string, Pace>;
}

export function newWorkerState(config: Config): WorkerState {
  const paces = new Map(config.sources.keys().map((name) => [name, new Pace()]));
  return {
    config,
    refusals: new RefusalTally(),
    bytesInFlight: new BytesInFlight(),
    outage: new Outage(),
    paces,
  };
}

/** All that an operation may touch. It is made afresh for each invocation. */
export type Context = Invocation & WorkerState;
