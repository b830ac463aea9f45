import { setTimeout as sleep } from "node:timers/promises";
import { inspect } from "./inspector.ts";
import { run, withWorker } from "./round.ts";
import type { Settings } from "./settings.ts";
import type { Workload } from "./workloads.ts";

const MB = 1e6;

/**
 * Asks V8 as often as it will answer, which is whenever the Worker waits. Buffers count too. The
 * local runtime sets no memory limit, so without `collects` V8 lets garbage pile up.
 */
export function peakHeap(settings: Settings, workload: Workload, { collects }) {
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
  return withWorker("sluice", settings, sample, { inspectorPort: 0 });
}
