import { compare, judge } from "../compare.ts";
import { ask, run, withUsage, withWorker } from "../round.ts";
import { type Settings, sized } from "../settings.ts";
import { purchases, readings, type Workload } from "../workloads.ts";

/**
 * The rows that D1 counts for the same changes made directly. A new row is two, with its primary
 * key's index, and an update is one.
 */
const BARE_ROWS_PER_READING = 2;
const BARE_ROWS_PER_PURCHASE_EVENT = (2 + 1) / 2;

const MINUTE_MS = 60_000;

/** Past the default retention of payloads and of receipts. */
const PRUNED_AFTER_MS = 100 * 24 * 60 * MINUTE_MS;

/** What D1 and R2 bill, and what the database grows by. These hardly vary with speed. */
export async function cost(settings: Settings) {
  for (const hasBucket of [false, true]) {
    console.log(`\n${hasBucket ? "With" : "Without"} the bucket`);
    await costOfRequests({ ...settings, hasBucket });
    await costOfCron({ ...settings, hasBucket });
  }
}

async function costOfRequests(settings: Settings) {
  const meter = (workload: Workload) => () =>
    withWorker("sluice", settings, async (worker) => {
      const size = async () => (await worker.sql("SELECT 1")).meta.size_after;
      const emptyBytes = await size();
      const usage = await withUsage(worker, settings, async () => {
        await run(worker, workload);
      });
      return dividedBy(workload.bodies.length, { ...usage, bytes: (await size()) - emptyBytes });
    });

  const perRequest = await compare(1, {
    "60 readings, in a burst": meter(readings(sized(2000, settings), 60)),
    "60 readings, alone": meter(readings(1, 60)),
    "1 event, in a burst": meter(purchases(sized(2000, settings), 1, "shipped")),
    "1 event, alone": meter(oneEvent()),
    "60 events, in a burst": meter(purchases(sized(200, settings), 60, "shipped")),
    "60 events, half paid": meter(purchases(sized(200, settings), 60, "paid")),
    "1,000 readings, in a burst": meter(readings(sized(100, settings), 1000)),
  });
  const written = (name) => perRequest[name].rowsWritten;
  const bare = 60 * BARE_ROWS_PER_READING;
  const overhead = written("60 readings, in a burst") - bare;
  judge("Extra rows a request, in a burst", overhead, { atMost: 18 });
  judge("Extra rows a request, alone", written("60 readings, alone") - bare, { atMost: 18 });
  const perEvent = (written("60 events, in a burst") - overhead) / 60;
  judge("Extra rows an event", perEvent - BARE_ROWS_PER_PURCHASE_EVENT, { atMost: 8 });
}

/** A purchase that is created, and no more. */
function oneEvent(): Workload {
  return { ...purchases(1, 1, "shipped"), proof: "SELECT count(*) AS n FROM purchases" };
}

/** The cron, after some requests of readings. */
function costOfCron(settings: Settings) {
  const requests = sized(200, settings);
  return withWorker("sluice", settings, async (worker) => {
    const tick = (afterMs) => withUsage(worker, settings, () => ask(worker, "tick", `${afterMs}`));
    await run(worker, readings(requests, 60));
    // The first ticks take samples of that work.
    await tick(MINUTE_MS);
    await tick(MINUTE_MS);
    await compare(1, {
      "a tick with nothing to do": () => tick(MINUTE_MS),
      async "pruning a request"() {
        const usage = await tick(PRUNED_AFTER_MS);
        const { results } = await worker.sql("SELECT count(*) AS n FROM sluice_requests");
        if (results[0].n > 0) throw new Error(`${results[0].n} requests were not pruned.`);
        return dividedBy(requests, usage);
      },
    });
  });
}

const dividedBy = (count: number, totals: object) =>
  Object.fromEntries(Object.entries(totals).map(([name, total]) => [name, total / count]));
