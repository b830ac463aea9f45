import { compare, judge } from "../compare.ts";
import { run, withUsage, withWorker } from "../round.ts";
import { type Settings, sized } from "../settings.ts";
import { purchases, readings, type Workload } from "../workloads.ts";

/**
 * The rows that D1 counts for the same changes made directly. A new row is two, with its primary
 * key's index, and an update is one.
 */
const BARE_ROWS_PER_READING = 2;
const BARE_ROWS_PER_PURCHASE_EVENT = (2 + 1) / 2;

/** What D1 bills for a request, and what the database grows by. These do not vary with speed. */
export async function cost(settings: Settings) {
  const meter = (workload: Workload) => () =>
    withWorker("sluice", settings, async (worker) => {
      const size = async () => (await worker.sql("SELECT 1")).meta.size_after;
      const emptyBytes = await size();
      const usage = await withUsage(worker, settings, async () => {
        await run(worker, workload);
      });
      const totals = Object.entries({ ...usage, bytes: (await size()) - emptyBytes });
      return Object.fromEntries(totals.map(([name, n]) => [name, n / workload.bodies.length]));
    });

  const perRequest = await compare(1, {
    "60 readings, in a burst": meter(readings(sized(2000, settings), 60)),
    "60 readings, alone": meter(readings(1, 60)),
    "1 event, in a burst": meter(purchases(sized(2000, settings), 1, "shipped")),
    "60 events, in a burst": meter(purchases(sized(200, settings), 60, "shipped")),
    "60 events, half paid": meter(purchases(sized(200, settings), 60, "paid")),
  });
  const written = (name) => perRequest[name].rowsWritten;
  const bare = 60 * BARE_ROWS_PER_READING;
  const overhead = written("60 readings, in a burst") - bare;
  judge("Extra rows a request, in a burst", overhead, { atMost: 18 });
  judge("Extra rows a request, alone", written("60 readings, alone") - bare, { atMost: 18 });
  const perEvent = (written("60 events, in a burst") - overhead) / 60;
  judge("Extra rows an event", perEvent - BARE_ROWS_PER_PURCHASE_EVENT, { atMost: 8 });
}
