import type { Config } from "../define/config.ts";
import { BytesInFlight } from "../platform/bytes-in-flight.ts";
import { Directory } from "../platform/directory.ts";
import type { Invocation } from "../platform/invocation.ts";
import { Outage } from "../platform/outage.ts";
import { RefusalTally } from "../platform/refusal-tally.ts";
import { SharedRead } from "../platform/shared-read.ts";
import { Pace } from "./pace.ts";

/** What a Worker remembers about one database. */
interface DatabaseState {
  /** It does not take requests. */
  outage: Outage;
  /** It does not answer at all. Only a Worker with several databases notes this. */
  silence: Outage;
  /** By source. */
  paces: ReadonlyMap<string, Pace>;
  /** The ids of its revoked API keys, and when the read that gave them began. */
  revokedKeys: { ids: Set<string>; readAt: number; read: SharedRead };
}

/** What belongs to a Worker, and so outlives an invocation. */
export interface WorkerState {
  config: Config;
  refusals: RefusalTally;
  bytesInFlight: BytesInFlight;
  directory: Directory;
  byDatabase: readonly DatabaseState[];
}

export function newWorkerState(config: Config): WorkerState {
  return {
    config,
    refusals: new RefusalTally(),
    bytesInFlight: new BytesInFlight(),
    directory: new Directory(),
    byDatabase: config.databases.bindings.map(() => ({
      outage: new Outage(),
      silence: new Outage(),
      paces: new Map(config.sources.keys().map((name) => [name, new Pace()])),
      revokedKeys: { ids: new Set(), readAt: Number.NEGATIVE_INFINITY, read: new SharedRead() },
    })),
  };
}

/** All that an operation may touch in one database. It is made afresh for each invocation. */
export interface Context extends Invocation, Omit<WorkerState, "byDatabase">, DatabaseState {
  /** The same invocation's context for a database. A number that none has leads to the first. */
  inDatabase(number: number): Context;
}
