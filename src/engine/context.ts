import type { Config } from "../define/config.ts";
import type { Pointer } from "../formats/pointer.ts";
import type { Database } from "../platform/database.ts";
import type { ItemLog } from "../platform/item-log.ts";

/** Never a payload or a secret. */
type LogLine = { event: string } & Record<string, unknown>;

/** What is not deterministic. Tests and `sluice drill` supply their own. */
export interface Platform {
  now(): number;
  newId(): string;
  random(): number;
  sleep(ms: number): Promise<void>;
  fetch(request: Request): Promise<Response>;
  log(line: LogLine): void;
}

/** All that an operation may touch, made afresh for each invocation. */
export interface Context extends Platform {
  config: Config;
  db: Database;
  /** Carries pointers to requests and replays. */
  ingestQueue: Queue<Pointer>;
  deliveryQueue: Queue<Pointer>;
  /** For lines about single events and calls, of which an invocation may have thousands. */
  logItem: ItemLog;
  /** A secret or variable by name. An empty one counts as missing. */
  secret(name: string): string | undefined;
  /** Lets work outlive the response. The sweep must back up whatever is passed here. */
  defer(work: Promise<unknown>): void;
}
