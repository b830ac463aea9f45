import { describe, expect, test } from "vitest";
import { startSluice } from "../support/harness.ts";
import { reading, readings } from "../support/samples.ts";

describe("large stored values", () => {
  test.for([
    ["one row", () => 0, 1],
    ["many rows", (position) => position % 10, 10],
  ])("are not read whole to decide small writes to %s", async ([, minuteOf, count]) => {
    const sluice = await startSluice();
    for (const item of readings(count, { label: "x".repeat(1_200_000) })) {
      await sluice.ingest("readings", item);
    }
    let largest = 0;
    sluice.intercept = async (_call, proceed) => {
      const answer = await proceed();
      largest = Math.max(largest, JSON.stringify(answer ?? "").length);
      return answer;
    };

    const small = Array.from({ length: 499 }, (_, at) => reading(minuteOf(at), { value: at }));
    const { status, counts, attempts } = await sluice.ingest("readings", small);

    expect([status, counts.applied, attempts.length]).toEqual(["succeeded", 499, 1]);
    expect(largest).toBeLessThan(100_000);
  });

  test("still tell a change from none", async () => {
    const sluice = await startSluice();
    const label = "é".repeat(5000);
    const outcomes = [];
    for (const sent of [label, label, `${label}!`, label.slice(0, 40), label.slice(0, 40)]) {
      const { counts } = await sluice.ingest("readings", reading(0, { label: sent }));
      outcomes.push(counts.applied);
    }
    expect(outcomes).toEqual([1, 0, 1, 1, 0]);
  });
});
