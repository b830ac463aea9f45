import type { Config } from "../define/config.ts";
import type { Invocation } from "../platform/invocation.ts";
import type { RefusalTally } from "../platform/refusal-tally.ts";

/** All that an operation may touch. It is made afresh for each invocation. */
export interface Context extends Invocation {
  config: Config;
  /** It belongs to the Worker, and so outlives the invocation. */
  refusals: RefusalTally;
}
