import { compare, judge } from "../compare.ts";
import { peakHeap } from "../peak-heap.ts";
import { type Settings, sized } from "../settings.ts";
import { paddedEnvelope, readings } from "../workloads.ts";

/** With this label a reading takes 450 bytes, so 20,000 take 9 MB. */
const LABEL = "x".repeat(360);

/** The bodies that take most memory. Without a delay, no call lasts long enough to show it. */
export async function heap(settings: Settings) {
  const workloads = {
    "eight 9 MB posts at once": readings(8, sized(20_000, settings), { label: LABEL }),
    "a 10 MB envelope of {}s": paddedEnvelope(sized(10_000_000, settings)),
  };
  const measures = Object.entries(workloads).map(([name, workload]) => [
    name,
    async () => ({
      bodyMB: workload.bodies[0].length / 1e6,
      liveMB: await peakHeap(settings, workload, { collects: true }),
    }),
  ]);
  const medians = await compare(settings.rounds, Object.fromEntries(measures));
  for (const [name, { liveMB }] of Object.entries(medians)) {
    judge(`Live heap in MB, ${name}`, liveMB, { atMost: 90 });
  }
}
