import type { Pointer } from "../formats/pointer.ts";
import type { Bucket } from "./bucket.ts";
import type { Database } from "./database.ts";

/** Never a payload or a secret. */
export type LogLine = { event: string } & Record<string, unknown>;

/** What is not deterministic. Tests and `sluice drill` supply their own. */
export interface Platform {
  now(): number;
  newId(): string;
  random(): number;
  /** A pause that Sluice chooses to make. */
  sleep(ms: number): Promise<void>;
  /** A timeout for something else that is under way. Returns the function that cancels it. */
  startTimer(ms: number, fire: () => void): () => void;
  fetch(request: Request): Promise<Response>;
  log(line: LogLine): void;
}

/** The bindings, secrets and clock of one call to the Worker, for work in one of its databases. */
export interface Invocation extends Platform {
  db: Database;
  /** That database's part of the bucket. Undefined if the Worker has none. */
  bucket: Bucket | undefined;
  /** The calls that the invocation has made to all databases and the bucket. */
  callsMade(): number;
  /** Carries pointers to requests and replays. */
  ingestQueue: Queue<Pointer>;
  deliveryQueue: Queue<Pointer>;
  /** For lines about single events and calls, of which an invocation may have thousands. */
  logItem(line: LogLine, kind: "routine" | "failure"): void;
  /** A secret or variable by name. An empty one counts as missing. */
  secret(name: string): string | undefined;
  /** Whether the Worker has a binding, variable or secret of this name. */
  isBound(name: string): boolean;
  /** Lets work outlive the response. The sweep must back up whatever is passed here. */
  defer(work: Promise<unknown>): void;
}
