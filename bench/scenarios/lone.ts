import { compare, judge } from "../compare.ts";
import { burst, until } from "../load.ts";
import { run, withUsage, withWorker } from "../round.ts";
import { eachContender, type Settings } from "../settings.ts";
import { purchases, readings, type Workload } from "../workloads.ts";

/** Nothing else runs, so frequent looks hold nobody up. */
const POLL_MS = 5;

const UNFINISHED = "SELECT count(*) AS n FROM sluice_requests WHERE finished_at IS NULL";

/** One request to a quiet Worker. The time to final includes the queue's batch timeout. */
export async function lone(settings: Settings) {
  const ofReadings = eachContender(settings, (name) => alone(name, settings, readings(1, 60)));
  const ofEvents = ofReadings.sluice && {
    "sluice, 2 events": () => alone("sluice", settings, purchases(1, 2, "shipped")),
  };
  const medians = await compare(settings.rounds, { ...ofReadings, ...ofEvents });
  for (const [name, { d1Calls }] of Object.entries(medians)) {
    if (name.startsWith("sluice")) judge(`D1 calls, ${name}`, d1Calls, { atMost: 4 });
  }
}

function alone(contender: string, settings: Settings, workload: Workload) {
  return withWorker(contender, settings, async (worker) => {
    const count = async (query) => (await worker.sql(query)).results[0].n;
    const isFinal = async () =>
      (await count(workload.proof)) === workload.items && (await count(UNFINISHED)) === 0;
    // One request, not the usual burst, which would teach Sluice to expect another.
    await run(worker, readings(1, 60, { prefix: "warm" }));
    return withUsage(worker, settings, async () => {
      const start = performance.now();
      const url = new URL(`/v1/ingest/${workload.source}`, worker.url);
      const { latenciesMs, errors } = await burst(url, workload.bodies);
      if (errors > 0) throw new Error("The request was not accepted.");
      await until(isFinal, POLL_MS);
      return { acceptedMs: latenciesMs[0], finalMs: performance.now() - start };
    });
  });
}
