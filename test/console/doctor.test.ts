import { expect, test } from "vitest";
import { startSignedIn } from "./operator.ts";

test("the doctor's page awaits a test message for 30 seconds, and sends no other", async () => {
  const { sluice, operator } = await startSignedIn();
  const path = (await operator.post("/console/doctor", {})).headers.get("location");
  const awaiting = await operator.open(path);
  sluice.advance(30_000);
  const late = await operator.open(path);

  expect(awaiting).toMatch(/data-refresh.*badge busy">running/s);
  expect(late).toContain("3 checks failed.");
  expect(late).not.toContain("data-refresh");
  expect(sluice.queues.messages).toHaveLength(2);
});
