import { expect, onTestFinished, test } from "vitest";
import { bundle } from "../support/bundle.ts";
import { startWorker, TOKEN } from "../support/local-worker.ts";

test("a message goes through the real queue's retries into its DLQ, and the payload stays", async () => {
  const worker = await startWorker(await bundle("test/inbox/hurried-worker.ts"));
  onTestFinished(() => worker.stop());
  const headers = { authorization: `Bearer ${TOKEN}` };
  const call = async (path, init) =>
    (await fetch(new URL(path, worker.url), { headers, ...init })).json();
  const body = JSON.stringify({ deviceId: "pump-1", at: "2026-03-01T10:00:00Z", value: 1 });
  await worker.sql("DROP TABLE readings");

  const { requestId } = await call("/v1/ingest/readings", { method: "POST", body });

  const receipt = () => call(`/v1/requests/${requestId}`);
  await expect.poll(receipt, { timeout: 60_000, interval: 250 }).toMatchObject({ status: "dead" });
  expect(await call("/messages")).toEqual([
    { queue: "sluice-ingest", attempts: 1, delayMinutes: 1 },
    { queue: "sluice-ingest", attempts: 2, delayMinutes: 5 },
    { queue: "sluice-ingest", attempts: 3, delayMinutes: 30 },
    { queue: "sluice-ingest", attempts: 4, delayMinutes: 0 },
    { queue: "sluice-ingest-dlq", attempts: 1 },
  ]);
  const { attempts, counts } = await receipt();
  expect(attempts.map(({ outcome }) => outcome)).toEqual(Array(4).fill("failed"));
  expect(attempts.at(-1).error).toContain("no such table: readings");
  expect(counts).toMatchObject({ received: 1, pending: 1 });
  const { results } = await worker.sql("SELECT * FROM sluice_payloads");
  expect(Object.values(results[0])).toContain(body);
});
