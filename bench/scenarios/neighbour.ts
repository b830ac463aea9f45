import { setTimeout as sleep } from "node:timers/promises";
import { compare, judge } from "../compare.ts";
import { percentile } from "../load.ts";
import { ask, run, warmUp, withWorker } from "../round.ts";
import { eachContender, type Settings } from "../settings.ts";
import type { Workload } from "../workloads.ts";
import { burstWorkload } from "./burst.ts";

const VARIANTS = [{ giveWayMs: 5000 }, { chunkItems: 1000 }, { chunkItems: 1000, pauseMs: 100 }];

const PAUSE_MS = 25;

/** What the burst does to a second program's writes, and what `processing` can do about it. */
export async function neighbour(settings: Settings) {
  const workload = burstWorkload(settings);
  const measure = (name) => roundWithNeighbour(name, settings, workload);
  const main = eachContender(settings, measure, ["sluice", "synchronous"]);
  const variants = (main.sluice && !settings.quick ? VARIANTS : []).map((processing) => [
    `sluice ${JSON.stringify(processing)}`,
    () => roundWithNeighbour("sluice", { ...settings, processing }, workload),
  ]);
  const { sluice, synchronous } = await compare(settings.rounds, {
    ...main,
    ...Object.fromEntries(variants),
  });
  if (!sluice || !synchronous) return;
  const ratio = sluice.neighbourP99Ms / synchronous.neighbourP99Ms;
  judge("The other writer's p99 ÷ synchronous", ratio, { atMost: 1 });
}

/** A round during which another writer, under the same model, keeps rewriting one row. */
function roundWithNeighbour(contender: string, settings: Settings, workload: Workload) {
  return withWorker(contender, settings, async (worker) => {
    await warmUp(worker, settings);
    await timeWrite(worker);
    let isOver = false;
    const running = run(worker, workload).finally(() => {
      isOver = true;
    });
    // At a steady rate, not one after another: a slow write must not hide those it would delay.
    const writes = [];
    while (!isOver) {
      writes.push(timeWrite(worker));
      await sleep(PAUSE_MS);
    }
    const latenciesMs = await Promise.all(writes);
    return {
      ...(await running),
      neighbourP50Ms: percentile(latenciesMs, 0.5),
      neighbourP99Ms: percentile(latenciesMs, 0.99),
    };
  });
}

async function timeWrite(worker): Promise<number> {
  const start = performance.now();
  const body = `
    INSERT INTO readings (device_id, at, value) VALUES ('neighbour', 'now', ${start})
    ON CONFLICT DO UPDATE SET value = excluded.value`;
  await ask(worker, "sql", body);
  return performance.now() - start;
}
