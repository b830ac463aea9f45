import { setTimeout as sleep } from "node:timers/promises";
import { inspect } from "./inspector.ts";
import { run, withWorker } from "./round.ts";
import type { Settings } from "./settings.ts";
import type { Workload } from "./workloads.ts";

const MB = 1e6;

/** Runs `work` on a Sluice that `peakDuring` can inspect. */
export const withInspectable = (settings: Settings, work) =>
  withWorker("sluice", settings, work, { inspectorPort: 0 });

/**
 * The most megabytes that the isolate holds during `work`, array buffers and external strings
 * included. V8 answers whenever the Worker waits. The local runtime sets no memory limit, so without
 * `collects` V8 lets garbage pile up.
 */
export async function peakDuring(worker, work, { collects = true, pauseMs = 2 } = {}) {
  const inspector = await inspect(worker);
  let peakBytes = 0;
  let isOver = false;
  const running = work().finally(() => {
    isOver = true;
  });
  while (!isOver) {
    // V8 collects when the Worker next runs, which after its last step is never.
    if (collects) await Promise.race([inspector.call("HeapProfiler.collectGarbage"), running]);
    if (isOver) break;
    const { usedSize, backingStorageSize } = await inspector.call("Runtime.getHeapUsage");
    peakBytes = Math.max(peakBytes, usedSize + backingStorageSize);
    await Promise.race([sleep(pauseMs), running]);
  }
  inspector.close();
  await running;
  return peakBytes / MB;
}

export const peakHeap = (settings: Settings, workload: Workload, { collects }) =>
  withInspectable(settings, (worker) =>
    peakDuring(worker, () => run(worker, workload), { collects }),
  );
