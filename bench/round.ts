import { setTimeout as sleep } from "node:timers/promises";
import { startWorker } from "../test/support/local-worker.ts";
import { burst, percentile, until } from "./load.ts";
import { readings, type Workload } from "./workloads.ts";

const PLAIN_QUEUE_TABLE = "CREATE TABLE inbox (id text PRIMARY KEY, payload text, status text)";

/** Enough for the JIT to settle. Every contender gets the same. */
const WARM_UP = readings(200, 60, { prefix: "warm" });

const NEIGHBOUR_PAUSE_MS = 25;

/** Runs `work` on a new process with a new database. */
export async function withWorker(script: string, work, settings = {}) {
  const worker = await startWorker(script, settings);
  try {
    await worker.sql(PLAIN_QUEUE_TABLE);
    return await work(worker);
  } finally {
    await worker.stop();
  }
}

/** Posts a workload, and times it from the first POST to the last row. */
export async function run(worker, workload: Workload) {
  const count = async (query) => (await worker.sql(query)).results[0].n;
  const goal = (await count(workload.progress)) + workload.items;
  const start = performance.now();
  const url = new URL(`/v1/ingest/${workload.source}`, worker.url);
  const { latenciesMs, errors } = await burst(url, workload.bodies);
  const acceptSeconds = (performance.now() - start) / 1000;
  if (errors > 0) throw new Error(`${errors} requests were not accepted.`);
  await until(async () => (await count(workload.progress)) >= goal);
  const storeSeconds = (performance.now() - start) / 1000;

  const stored = await count(workload.proof);
  if (stored !== workload.items) throw new Error(`${stored} of ${workload.items} were stored.`);
  return {
    itemsPerSecond: workload.items / storeSeconds,
    requestsPerSecond: workload.bodies.length / acceptSeconds,
    p99Ms: percentile(latenciesMs, 0.99),
  };
}

const warmUp = (worker) => run(worker, WARM_UP);

export function round(script: string, workload: Workload, { seed = "SELECT 1" } = {}) {
  return withWorker(script, async (worker) => {
    await worker.sql(seed);
    await warmUp(worker);
    return run(worker, workload);
  });
}

/** A round during which a second program keeps rewriting one row of the same table. */
export function roundWithNeighbour(script: string, workload: Workload, settings = {}) {
  const write = (value) => `
    INSERT INTO readings (device_id, at, value) VALUES ('neighbour', 'now', ${value})
    ON CONFLICT DO UPDATE SET value = excluded.value`;
  const measure = async (worker) => {
    await warmUp(worker);
    await worker.sql(write(0));
    const latenciesMs = [];
    let isOver = false;
    const running = run(worker, workload).finally(() => {
      isOver = true;
    });
    // At a steady rate, not one after another: a slow write must not hide those it would delay.
    const writes = [];
    while (!isOver) {
      const start = performance.now();
      writes.push(worker.sql(write(start)).then(() => latenciesMs.push(performance.now() - start)));
      await sleep(NEIGHBOUR_PAUSE_MS);
    }
    await Promise.all(writes);
    return { ...(await running), neighbourP99Ms: percentile(latenciesMs, 0.99) };
  };
  return withWorker(script, measure, settings);
}
