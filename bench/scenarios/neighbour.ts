import { buildWorker } from "../../test/support/local-worker.ts";
import { compare } from "../compare.ts";
import { roundWithNeighbour } from "../round.ts";
import { readings } from "../workloads.ts";

const SETTINGS = [{}, { giveWayMs: 0 }, { chunkItems: 120 }, { chunkItems: 120, pauseMs: 20 }];

/** What the burst does to a second program's writes, and what `processing` can do about it. */
export async function neighbour(rounds: number) {
  const workload = readings(2000, 60);
  const sluice = buildWorker("bench/instrumented.ts");
  const synchronous = buildWorker("bench/baselines/synchronous.ts");
  const tuned = SETTINGS.map((PROCESSING) => [
    `sluice ${JSON.stringify(PROCESSING)}`,
    () => roundWithNeighbour(sluice, workload, { variables: { PROCESSING } }),
  ]);
  await compare(rounds, {
    ...Object.fromEntries(tuned),
    synchronous: () => roundWithNeighbour(synchronous, workload),
  });
}
