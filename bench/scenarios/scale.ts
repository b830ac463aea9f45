import { buildWorker } from "../../test/support/local-worker.ts";
import { compare, judge } from "../compare.ts";
import { round } from "../round.ts";
import { readings } from "../workloads.ts";

/** 500 older rows for each of the burst's devices, so that its rows land all over the index. */
const MILLION_ROWS = `
  WITH RECURSIVE counter(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM counter WHERE n < 999999)
  INSERT INTO readings (device_id, at, value, stamp)
  SELECT
    'device-' || (n % 2000),
    strftime('%Y-%m-%dT%H:%M:%S+00:00', '2025-01-01', (n / 2000) || ' minutes'),
    n,
    '#0000000000000.000000'
  FROM counter`;

/** The burst with ten times the requests, with ten times their size, and into a large table. */
export async function scale(rounds: number) {
  const script = buildWorker("src/index.ts");
  const { usual, ...others } = await compare(rounds, {
    usual: () => round(script, readings(2000, 60)),
    "10 × the requests": () => round(script, readings(20_000, 60)),
    "10 × the size": () => round(script, readings(2000, 600)),
    "1,000,000 rows stored": () => round(script, readings(2000, 60), { seed: MILLION_ROWS }),
  });
  for (const [name, { itemsPerSecond }] of Object.entries(others)) {
    judge(`Time per record, ${name}`, usual.itemsPerSecond / itemsPerSecond, { atMost: 1.3 });
  }
}
