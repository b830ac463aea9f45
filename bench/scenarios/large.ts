import { setTimeout as sleep } from "node:timers/promises";
import { buildWorker } from "../../test/support/local-worker.ts";
import { compare, judge } from "../compare.ts";
import { inspect } from "../inspector.ts";
import { burst, until } from "../load.ts";
import { run, withWorker } from "../round.ts";
import { readings } from "../workloads.ts";

const MB = 1e6;

/** One request at both limits, 100,000 items and nearly 10 MiB: its heap, and whom it holds up. */
export async function large(rounds: number) {
  const script = buildWorker("src/index.ts");
  const ascii = readings(1, 100_000, { label: "x".repeat(17) });
  // One such character makes V8 keep the whole text at two bytes a character.
  const wide = readings(1, 100_000, { label: `ω${"x".repeat(15)}` });
  console.log(`Each body has ${ascii.bodies[0].length.toLocaleString("en")} bytes.`);
  const heapsOf = (workload) => async () => ({
    liveMB: await peakHeap(script, workload, { collects: true }),
    withGarbageMB: await peakHeap(script, workload, { collects: false }),
  });
  const heaps = await compare(rounds, { ASCII: heapsOf(ascii), "not Latin-1": heapsOf(wide) });
  for (const [name, { liveMB, withGarbageMB }] of Object.entries(heaps)) {
    judge(`Live heap in MB, ${name}`, liveMB, { atMost: 64 });
    judge(`Heap with garbage in MB, ${name}`, withGarbageMB, { atMost: 64 });
  }
  const { race } = await compare(rounds, { race: () => smallBehind(script, ascii) });
  judge("Time to finish, small ÷ large", race.smallMs / race.largeMs, { atMost: 1 });
}

/**
 * Asks V8 as often as it will answer, which is whenever the Worker waits. Buffers count too. The
 * local runtime sets no memory limit, so without `collects` V8 lets garbage pile up.
 */
function peakHeap(script: string, workload, { collects }) {
  const sample = async (worker) => {
    const inspector = await inspect(worker);
    let peakBytes = 0;
    let isOver = false;
    const running = run(worker, workload).finally(() => {
      isOver = true;
    });
    while (!isOver) {
      // V8 collects when the Worker next runs, which after its last step is never.
      if (collects) await Promise.race([inspector.call("HeapProfiler.collectGarbage"), running]);
      const { usedSize, backingStorageSize } = await inspector.call("Runtime.getHeapUsage");
      peakBytes = Math.max(peakBytes, usedSize + backingStorageSize);
      await sleep(2);
    }
    inspector.close();
    await running;
    return peakBytes / MB;
  };
  return withWorker(script, sample, { inspectorPort: 0 });
}

/** Posts 60 readings as soon as the large request's first rows are in. */
function smallBehind(script: string, workload) {
  return withWorker(script, async (worker) => {
    const url = new URL("/v1/ingest/readings", worker.url);
    const value = async (query) => (await worker.sql(query)).results[0].n;
    await burst(url, workload.bodies);
    await until(async () => (await value(workload.progress)) > 0);
    await burst(url, readings(1, 60, { prefix: "small" }).bodies);
    await until(
      async () => (await value("SELECT count(finished_at) AS n FROM sluice_requests")) === 2,
    );
    const { results } = await worker.sql(`
      SELECT finished_at - (SELECT max(received_at) FROM sluice_requests) AS ms
      FROM sluice_requests ORDER BY seq`);
    return { largeMs: results[0].ms, smallMs: results[1].ms };
  });
}
