import { buildWorker } from "../../test/support/local-worker.ts";
import { compare, judge } from "../compare.ts";
import { round } from "../round.ts";
import { readings } from "../workloads.ts";

/** 2,000 requests of 60 new readings, against both baselines. */
export async function burst(rounds: number) {
  const workload = readings(2000, 60);
  const contender = (entry) => {
    const script = buildWorker(entry);
    return () => round(script, workload);
  };
  const { sluice, synchronous, plainQueue } = await compare(rounds, {
    sluice: contender("src/index.ts"),
    synchronous: contender("bench/baselines/synchronous.ts"),
    plainQueue: contender("bench/baselines/plain-queue.ts"),
  });
  const ratio = (figure, baseline) => sluice[figure] / baseline[figure];
  judge("Records a second ÷ plain queue", ratio("itemsPerSecond", plainQueue), { atLeast: 4 });
  judge("Records a second ÷ synchronous", ratio("itemsPerSecond", synchronous), { atLeast: 1.5 });
  judge("Requests a second ÷ synchronous", ratio("requestsPerSecond", synchronous), {
    atLeast: 2.5,
  });
  judge("p99 ÷ synchronous", ratio("p99Ms", synchronous), { atMost: 1 });
}
