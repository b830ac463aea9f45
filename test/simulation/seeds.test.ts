import { expect, test } from "vitest";
import { runSeed } from "./seed.ts";

// This seed has a bucket and an erasure. To see its steps: npm run simulate -- 6 --trace
test("in a storm of faults every promise holds, by the same steps each time", async () => {
  const first = await runSeed(6);
  expect(first.failure).toBeNull();
  expect(first.tally).toMatchObject({ "runs with a bucket": 1, erasures: expect.any(Number) });
  expect(await runSeed(6)).toEqual(first);
});
