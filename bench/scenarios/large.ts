import { compare, judge } from "../compare.ts";
import { burst, until } from "../load.ts";
import { peakHeap } from "../peak-heap.ts";
import { withWorker } from "../round.ts";
import { type Settings, sized } from "../settings.ts";
import { readings } from "../workloads.ts";

/** One request at both limits, 100,000 items and nearly 10 MiB: its heap, and whom it holds up. */
export async function large(settings: Settings) {
  const { rounds } = settings;
  const items = sized(100_000, settings);
  const ascii = readings(1, items, { label: "x".repeat(17) });
  // One such character makes V8 keep the whole text at two bytes a character.
  const wide = readings(1, items, { label: `ω${"x".repeat(15)}` });
  console.log(`Each body has ${ascii.bodies[0].length.toLocaleString("en")} bytes.`);
  const heapsOf = (workload) => async () => ({
    liveMB: await peakHeap(settings, workload, { collects: true }),
    withGarbageMB: await peakHeap(settings, workload, { collects: false }),
  });
  const heaps = await compare(rounds, { ASCII: heapsOf(ascii), "not Latin-1": heapsOf(wide) });
  for (const [name, { liveMB, withGarbageMB }] of Object.entries(heaps)) {
    judge(`Live heap in MB, ${name}`, liveMB, { atMost: 64 });
    judge(`Heap with garbage in MB, ${name}`, withGarbageMB, { atMost: 64 });
  }
  const { race } = await compare(rounds, { race: () => smallBehind(settings, ascii) });
  judge("Time to finish, small ÷ large", race.smallMs / race.largeMs, { atMost: 1 });
}

/** Posts 60 readings as soon as the large request's first rows are in. */
function smallBehind(settings: Settings, workload) {
  return withWorker("sluice", settings, async (worker) => {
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
