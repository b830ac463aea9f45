import { describe, expect, test } from "vitest";
import { runSeed } from "./seed.ts";

describe("in a storm of faults", () => {
  test.for([1, 2])("every promise holds: npm run simulate -- %i", async (seed) => {
    expect((await runSeed(seed)).failure).toBeNull();
  });

  test("a seed takes the same steps every time", async () => {
    const first = await runSeed(3);
    expect(first.failure).toBeNull();
    expect(first.trace.length).toBeGreaterThan(100);
    expect(await runSeed(3)).toEqual(first);
  });
});
