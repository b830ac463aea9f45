import { env as bindings } from "cloudflare:workers";
import { sign } from "@octokit/webhooks-methods";
import { beforeAll, expect, test, vi } from "vitest";
import worker from "../../src/index.ts";
import { ingest } from "../../src/testing.ts";
import { resetDatabase } from "../support/harness.ts";

const queue = { sendBatch: vi.fn() };
const env = {
  DB: bindings.DB,
  INGEST_QUEUE: queue,
  DELIVERY_QUEUE: queue,
  INGEST_TOKEN: "token",
  GITHUB_WEBHOOK_SECRET: "secret",
  ACCOUNTING_URL: "http://127.0.0.1:1/",
  ACCOUNTING_SECRET: `whsec_${btoa("a signing key of a fair length")}`,
};
const headers = { authorization: "Bearer token" };

beforeAll(() => resetDatabase());

test("a body too large for one turn is run to its end", async () => {
  const at = "2026-03-01T10:00:00Z";
  const body = Array.from({ length: 30_000 }, (_, deviceId) => ({ deviceId, at, value: 1 }));
  const consume = vi.fn(worker.queue);

  const receipt = await ingest({ ...worker, queue: consume }, env, {
    source: "readings",
    headers,
    body,
  });

  expect(receipt).toMatchObject({ status: "succeeded", counts: { applied: 30_000 } });
  expect(consume.mock.calls.length).toBeGreaterThan(1);
});

test("an early event waits, is applied by a later post, and no destination is called", async () => {
  const purchase = { schemaVersion: 2, purchaseId: "p", customerId: "c", amountMinor: 500 };
  const post = (event) =>
    ingest(worker, env, { source: "purchases", headers, body: { ...purchase, ...event } });
  const paid = { eventId: "2", type: "purchase.status_changed", sequence: 2, status: "paid" };
  const outside = vi.spyOn(globalThis, "fetch");

  expect((await post(paid)).status).toBe("waiting");
  await post({ eventId: "1", type: "purchase.created", sequence: 1 });

  expect(await env.DB.prepare("SELECT status FROM purchases").first("status")).toBe("paid");
  const other = { purchaseId: "q" };
  await post({ ...other, eventId: "3", type: "purchase.created", sequence: 1 });
  expect((await post({ ...paid, ...other, eventId: "4" })).deliveries).toHaveLength(1);
  expect(outside).not.toHaveBeenCalled();
  expect(queue.sendBatch).not.toHaveBeenCalled();
});

test("a signed body is sent byte for byte, and its receipt needs no token", async () => {
  const body = '{ "zen":  1.0 }';
  const signed = {
    "x-hub-signature-256": await sign("secret", body),
    "x-github-delivery": "1",
    "x-github-event": "ping",
  };

  const receipt = await ingest(worker, env, { source: "github", headers: signed, body });

  expect(receipt).toMatchObject({ status: "succeeded", counts: { ignored: 1 } });
});

test("a refusal throws with its cause", async () => {
  await expect(ingest(worker, env, { source: "readings", body: [] })).rejects.toThrow(
    /401.*unauthorized/,
  );
});
