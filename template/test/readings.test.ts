import { env } from "cloudflare:workers";
import { ingest } from "sluice-d1/testing";
import { expect, test } from "vitest";
import worker from "../src/index.ts";

test("a reading that comes twice makes one row", async () => {
  const request = {
    source: "readings",
    headers: { authorization: `Bearer ${env.INGEST_TOKEN}` },
    body: [{ deviceId: "pump-1", at: "2026-03-01T10:00:00Z", value: 21.5 }],
  };

  const first = await ingest(worker, env, request);
  const second = await ingest(worker, env, request);

  expect(first).toMatchObject({ status: "succeeded", counts: { applied: 1 } });
  expect(second).toMatchObject({ status: "succeeded", counts: { unchanged: 1 } });
  const { results } = await env.DB.prepare("SELECT device_id, value FROM readings").all();
  expect(results).toEqual([{ device_id: "pump-1", value: 21.5 }]);
});
