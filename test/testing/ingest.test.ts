import { env as bindings } from "cloudflare:workers";
import { sign } from "@octokit/webhooks-methods";
import { Hono } from "hono";
import { beforeAll, expect, test, vi } from "vitest";
import { z } from "zod";
import worker from "../../src/index.ts";
import * as sluice from "../../src/sluice.ts";
import { ingest, TestWorker } from "../../src/testing.ts";
import { resetDatabase } from "../support/harness.ts";

const queue = { sendBatch: vi.fn() };
const env = {
  DB: bindings.DB,
  INGEST_QUEUE: queue,
  DELIVERY_QUEUE: queue,
  INGEST_TOKEN: "token",
  API_KEY_SECRET: "signs the keys",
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

test.for([
  ...["basic", "bearer", "github", "hubspot", "paddle", "shopify", "slack", "square"].map(
    (name) => [name],
  ),
  ...["standardWebhooks", "stripe", "twilio", "urlToken", "zoom"].map((name) => [name]),
  ["headerToken", "X-Key"],
  ["meta", "VERIFY_TOKEN"],
  ["hmac", { header: "X-Signature", timestampHeader: "X-Time", timestampUnit: "milliseconds" }],
])("JSON and a form are signed for %s, behind Hono and a proxy", async ([name, second]) => {
  const auth = Reflect.get(sluice, name)("SECRET", second);
  const publicUrl = "https://example.com/hook";
  const options = { auth, publicUrl, event: { id: "id" }, schema: z.object({ n: z.int() }) };
  const hook = sluice.source({ ...options, targets: [], handle: () => [] });
  const inner = sluice.createWorker({ sources: { hook }, basePath: "/in" });
  const app = new Hono().all("/in/*", (c) => inner.fetch(c.req.raw, c.env, c.executionCtx));
  const withSecret = { ...env, SECRET: name === "basic" ? "user:password" : env.ACCOUNTING_SECRET };
  const hono = { fetch: app.fetch, queue: inner.queue };

  for (const body of [
    { id: `${name} 1`, n: 1 },
    new URLSearchParams({ id: `${name} 2`, n: "1" }),
  ]) {
    const request = { source: "hook", basePath: "/in", auth, publicUrl, body };
    expect((await ingest(hono, withSecret, request)).status).toBe("succeeded");
  }
});

test("deliveries show their bodies, run against a function, and are retried as the clock moves", async () => {
  await resetDatabase();
  const calls = [];
  const fetch = async (request) =>
    new Response(null, { status: calls.push(await request.json()) < 3 ? 503 : 200 });
  const tested = new TestWorker(worker, env, { fetch });
  const purchase = { schemaVersion: 2, purchaseId: "r", customerId: "c", amountMinor: 500 };
  const paid = { ...purchase, type: "purchase.status_changed", sequence: 2, status: "paid" };
  const created = { ...purchase, eventId: "5", type: "purchase.created", sequence: 1 };
  const post = (body) => tested.ingest({ source: "purchases", headers, body });
  const booking = { purchaseId: "r", amountMinor: 500 };

  const { requestId, deliveries } = await post([created, { ...paid, eventId: "6" }]);
  const orphan = await post({ ...paid, eventId: "7", purchaseId: "never" });
  expect(deliveries).toMatchObject([{ status: "retrying", body: JSON.stringify(booking) }]);
  expect([calls, orphan.status]).toEqual([[booking], "waiting"]);

  await tested.advance(25 * 3_600_000);
  expect((await tested.receipt(requestId)).deliveries).toMatchObject([{ status: "delivered" }]);
  expect(calls).toEqual([booking, booking, booking]);
  expect((await tested.receipt(orphan.requestId)).errors).toMatchObject([{ code: "wait_expired" }]);
});

test("a tenant of a source with API keys is issued one", async () => {
  const body = { deviceId: "pump", at: "2026-03-01T10:00:00Z", value: 1 };
  const request = { source: "meters", auth: sluice.apiKeys("API_KEY_SECRET"), body };

  expect(await ingest(worker, env, { ...request, tenant: "acme" })).toMatchObject({
    tenant: "acme",
    counts: { applied: 1 },
  });
  await expect(ingest(worker, env, request)).rejects.toThrow("Say which `tenant`");
});
