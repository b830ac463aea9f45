import { ConfigError } from "../base/errors.ts";
import { type Config, DEFAULT_BUCKET_BINDING } from "../define/config.ts";
import type { Context, WorkerState } from "../engine/context.ts";
import { Bucket } from "../platform/bucket.ts";
import { Database } from "../platform/database.ts";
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

export function createContext(
  state: WorkerState,
  platform: Platform,
  env: object,
  execution: Pick<ExecutionContext, "waitUntil">,
): Context {
  const { config } = state;
  const values = env as Record<string, unknown>;
  const binding = <Binding>(role: keyof Config["bindings"]): Binding => {
    const name = config.bindings[role] ?? "";
    if (values[name]) return values[name] as Binding;
    throw new ConfigError(
      `There is no binding ${name}. Add it to wrangler.toml, or set \`bindings.${role}\`.`,
    );
  };
  const own = { ...platform, ...(env as { [PLATFORM]?: Partial<Platform> })[PLATFORM] };
  const { bucket: bucketName } = config.bindings;
  const bucket = bucketName
    ? binding("bucket")
    : bucketName !== null && values[DEFAULT_BUCKET_BINDING];
  return {
    ...own,
    ...state,
    db: new Database(binding("database")),
    bucket: isBucket(bucket) ? new Bucket(bucket, own) : undefined,
    ingestQueue: binding("ingestQueue"),
    deliveryQueue: binding("deliveryQueue"),
    logItem: createItemLog(platform.log),
    secret(name) {
      const value = values[name];
      // A secret that was piped in often ends in a line break.
      return (typeof value === "string" && value.trim()) || undefined;
    },
    isBound: (name) => values[name] !== undefined,
    defer: (work) => execution.waitUntil(work),
  };
}

/** A Worker may have a variable or a KV namespace of that name. A service has every method. */
function isBucket(binding: unknown): binding is R2Bucket {
  const methods = binding as Partial<R2Bucket & Fetcher> | undefined;
  return Boolean(methods?.head && !methods.fetch);
}
