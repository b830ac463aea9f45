import { expect, test } from "vitest";
import { startSluice } from "../support/harness.ts";
import { created } from "../support/samples.ts";

test("the lines for single events leave room in the log for attempts and failures", async () => {
  const sluice = await startSluice();
  const events = Array.from({ length: 2000 }, (_, at) => created(`p${at}`));
  await sluice.send("purchases", [...events, created("bad", { amountMinor: "x" })]);
  await sluice.consume();

  expect(JSON.stringify(sluice.logs).length).toBeLessThan(100_000);
  expect(sluice.logs.slice(-3)).toMatchObject([
    { event: "log_capped", omitted: "routine" },
    { event: "event", outcome: "rejected" },
    { event: "attempt", outcome: "partial" },
  ]);
});
