import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { buildWorker, startWorker } from "../test/support/local-worker.ts";
import { burst, percentile, until } from "./load.ts";
import { type Settings, sized, variablesOf } from "./settings.ts";
import { readings, type Workload } from "./workloads.ts";

const PLAIN_QUEUE_TABLE = "CREATE TABLE inbox (id text PRIMARY KEY, payload text, status text)";

/** Enough for the JIT to settle. Every contender gets the same. */
const WARM_UP_REQUESTS = 200;

/** With two round trips on top, a Worker that has made no call for this long has finished. */
const QUIET_MS = 250;

/** On top of that, for a call to the bucket. */
const BUCKET_QUIET_MS = 300;

const IDLE_POLL_MS = 200;

const scripts = new Map<string, string>();

export function scriptOf(contender: string, checkout = "."): string {
  const entry = join(checkout, `bench/contenders/${contender}.ts`);
  if (!scripts.has(entry)) scripts.set(entry, buildWorker(entry));
  return scripts.get(entry);
}

/** Runs `work` on a new process with a new database. `worker.sql` is outside the model. */
export async function withWorker(contender: string, settings: Settings, work, miniflare = {}) {
  const { checkout } = settings;
  const worker = await startWorker(scriptOf(contender, checkout), {
    project: checkout,
    library: checkout,
    variables: variablesOf(settings),
    ...miniflare,
  });
  try {
    await worker.sql(PLAIN_QUEUE_TABLE);
    return await work(worker);
  } finally {
    await worker.stop();
  }
}

/** Calls one of the routes that with-model.ts adds. */
export async function ask(worker, route: string, body = "") {
  const response = await fetch(new URL(`/bench/${route}`, worker.url), { method: "POST", body });
  if (!response.ok) throw new Error(`/bench/${route} failed: ${await response.text()}`);
  return response.json();
}

/** Posts a workload, and times it from the first POST to the last row. */
export async function run(worker, workload: Workload, { onAccepted = () => {} } = {}) {
  const count = async (query) => (await worker.sql(query)).results[0].n;
  const goal = (await count(workload.progress)) + workload.items;
  const start = performance.now();
  const url = new URL(`/v1/ingest/${workload.source}`, worker.url);
  const { latenciesMs, errors, retries } = await burst(url, workload.bodies, {
    contentType: workload.contentType,
  });
  const acceptSeconds = (performance.now() - start) / 1000;
  if (errors > 0) throw new Error(`${errors} requests were not accepted.`);
  await onAccepted();
  await until(async () => (await count(workload.progress)) >= goal);
  const storeSeconds = (performance.now() - start) / 1000;

  const stored = await count(workload.proof);
  if (stored !== workload.items) throw new Error(`${stored} of ${workload.items} were stored.`);
  return {
    itemsPerSecond: workload.items / storeSeconds,
    requestsPerSecond: workload.bodies.length / acceptSeconds,
    p99Ms: percentile(latenciesMs, 0.99),
    retries,
  };
}

/** Waits until the bucket holds nothing, and every request has ended. */
export function untilIdle(worker) {
  const unfinished = "SELECT 1 FROM sluice_requests WHERE due_at IS NOT NULL LIMIT 1";
  return until(
    async () =>
      (await ask(worker, "is-bucket-empty")) && (await worker.sql(unfinished)).results.length === 0,
    IDLE_POLL_MS,
  );
}

export const warmUp = (worker, settings: Settings) =>
  run(worker, readings(sized(WARM_UP_REQUESTS, settings), 60, { prefix: "warm" }));

/** What `work` returns, with the calls and rows that the Worker spent on it. */
export async function withUsage(worker, settings: Settings, work) {
  const before = await settledUsage(worker, settings);
  const figures = await work();
  const after = await settledUsage(worker, settings);
  const spent = Object.entries(after).map(([name, total]) => [name, total - before[name]]);
  return { ...figures, ...Object.fromEntries(spent) };
}

/** A Worker may still make calls after its last row is in, and those count too. */
async function settledUsage(worker, { roundTripMs, hasBucket }: Settings) {
  for (;;) {
    const usage = await ask(worker, "usage");
    await sleep(QUIET_MS + 2 * roundTripMs + (hasBucket ? BUCKET_QUIET_MS : 0));
    if (isDeepStrictEqual(await ask(worker, "usage"), usage)) return usage;
  }
}

export function round(
  contender: string,
  settings: Settings,
  workload: Workload,
  { seed = "SELECT 1" } = {},
) {
  return withWorker(contender, settings, async (worker) => {
    await worker.sql(seed);
    await warmUp(worker, settings);
    return withUsage(worker, settings, () => run(worker, workload));
  });
}
