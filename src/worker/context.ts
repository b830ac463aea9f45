import { ConfigError } from "../base/errors.ts";
import { DEFAULT_BUCKET_BINDING } from "../define/config.ts";
import type { Context, WorkerState } from "../engine/context.ts";
import { idInDatabase } from "../formats/id.ts";
import { Bucket } from "../platform/bucket.ts";
import { Database } from "../platform/database.ts";
import { guardIdentity } from "../platform/identity.ts";
import type { Platform } from "../platform/invocation.ts";
import { createItemLog } from "../platform/item-log.ts";

export const workersPlatform: Platform = {
  now: () => Date.now(),
  newId: () => crypto.randomUUID(),
  random: () => Math.random(),
  sleep: (ms) => new Promise((resolve) => setTimeout(resolve, ms)),
  startTimer(ms, fire) {
    const timer = setTimeout(fire, ms);
    return () => clearTimeout(timer);
  },
  fetch: (request) => fetch(request),
  // As JSON on one line, so that no sender's text can start a line of its own or drive a terminal.
  log: (line) => console.log(JSON.stringify(line)),
};

/** The key under which `sluice-d1/testing` puts its clock and `fetch` in the `env` that it passes. */
export const PLATFORM = Symbol.for("sluice.platform");

/** The context for the first database, which leads to those for the others. */
export function createContext(
  { byDatabase, ...state }: WorkerState,
  platform: Platform,
  env: object,
  execution: Pick<ExecutionContext, "waitUntil">,
): Context {
  const { bindings, databases } = state.config;
  const values = env as Record<string, unknown>;
  const bound = <Binding>(name: string, option: string): Binding => {
    if (values[name]) return values[name] as Binding;
    throw new ConfigError(
      `There is no binding ${name}. Add it to wrangler.toml, or set \`${option}\`.`,
    );
  };
  const own = { ...platform, ...(env as { [PLATFORM]?: Partial<Platform> })[PLATFORM] };
  const d1s = databases.bindings.map((name, number) =>
    bound<D1Database>(name, number === 0 ? "bindings.database" : "databases.bindings"),
  );
  const bucket = bindings.bucket
    ? bound(bindings.bucket, "bindings.bucket")
    : bindings.bucket !== null && values[DEFAULT_BUCKET_BINDING];
  const made = new Map<number, Context>();
  const shared = {
    ...own,
    ...state,
    ingestQueue: bound<Queue>(bindings.ingestQueue, "bindings.ingestQueue"),
    deliveryQueue: bound<Queue>(bindings.deliveryQueue, "bindings.deliveryQueue"),
    logItem: createItemLog(platform.log),
    secret(name: string) {
      const value = values[name];
      // A secret that was piped in often ends in a line break.
      return (typeof value === "string" && value.trim()) || undefined;
    },
    isBound: (name: string) => values[name] !== undefined,
    defer: (work: Promise<unknown>) => execution.waitUntil(work),
    callsMade: () =>
      made.values().reduce((sum, one) => sum + one.db.calls + (one.bucket?.calls ?? 0), 0),
  };
  const guard =
    d1s.length > 1
      ? (db: Database) => guardIdentity(db, state.directory.isInUse(db.number))
      : undefined;
  const inDatabase = (number: number): Context => {
    const [d1, name, remembered] = [d1s[number], databases.bindings[number], byDatabase[number]];
    if (!d1 || !remembered) return inDatabase(0);
    const context = made.get(number) ?? {
      ...shared,
      ...remembered,
      db: new Database(d1, { number, name, guard }),
      bucket: isBucket(bucket) ? new Bucket(bucket, own, number) : undefined,
      newId: () => idInDatabase(own.newId(), number),
      log: d1s.length > 1 ? (line) => own.log({ ...line, database: name }) : own.log,
      inDatabase,
    };
    made.set(number, context);
    return context;
  };
  return inDatabase(0);
}

/** A Worker may have a variable or a KV namespace of that name. A service has every method. */
function isBucket(binding: unknown): binding is R2Bucket {
  const methods = binding as Partial<R2Bucket & Fetcher> | undefined;
  return Boolean(methods?.head && !methods.fetch);
}
