import { compare, judge } from "../compare.ts";
import { round } from "../round.ts";
import { type Settings, sized } from "../settings.ts";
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
export async function scale(settings: Settings) {
  const measure = (requests, size, options) => () =>
    round("sluice", settings, readings(sized(requests, settings), size), options);
  const { usual, ...others } = await compare(settings.rounds, {
    usual: measure(2000, 60),
    "10 × the requests": measure(20_000, 60),
    "10 × the size": measure(2000, 600),
    "1,000,000 rows stored": measure(2000, 60, { seed: MILLION_ROWS }),
  });
  for (const [name, { itemsPerSecond }] of Object.entries(others)) {
    judge(`Time per record, ${name}`, usual.itemsPerSecond / itemsPerSecond, { atMost: 1.3 });
  }
}
