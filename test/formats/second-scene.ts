// What format 2 adds: layouts, related rows, replies, erasures, the bucket, tenants and a second database.

import { passThrough } from "../support/bindings.ts";
import { usesDatabase } from "../support/calls.ts";
import type { Driver } from "../support/driver.ts";
import { order, product, used } from "./second-app.ts";

const REASON = { reason: "for the dump" };

const reading = (deviceId: string) => ({ deviceId, at: "2026-03-01T10:00:00Z", value: 1.5 });
const csvOf = (deviceId: string) =>
  `Export\r\nDevice ID;At;Value\r\n${deviceId};2026-03-01T10:00:00Z;1.5\r\n`;

/** Each is one reading, of the device that has its name. */
const BODIES = {
  csv: [csvOf("csv"), "text/csv"],
  form: [String(new URLSearchParams(reading("form"))), "application/x-www-form-urlencoded"],
  multipart: [
    `--b\r\nContent-Disposition: form-data; name="f"; filename="r.csv"\r\n\r\n${csvOf("multipart")}\r\n--b--\r\n`,
    "multipart/form-data; boundary=b",
  ],
  sequence: [JSON.stringify(reading("sequence"), null, 1).repeat(2), "application/json"],
  // Large enough for the bucket.
  large: [`${JSON.stringify(reading("large"))}\n${" ".repeat(64_000)}\n`, "application/x-ndjson"],
};

export async function playSecond(sluice: Driver) {
  const calls = [];
  const ids = {};
  const erase = (named) => sluice.admin("/v1/admin/erasures", { ...REASON, ...named });
  sluice.outbound = async () => Response.json({ id: "crm-1" });
  const keys = {};
  for (const tenant of ["acme", "bolt", "gone"])
    keys[tenant] = await sluice.issueKey(tenant, "usage");
  await sluice.admin(`/v1/admin/keys/${keys.gone.keyId}/revoke`, REASON);
  await sluice.ingest("products", [..."abcdefghijklmnopqrst"].map(product));
  ids.erased = await sluice.send("orders", [order("o1", "ann", 2), order("o2", "bob", 2)]);
  await sluice.runFor(60_000);
  await erase({ subject: "ann" });
  await sluice.runFor(2 * 60_000);

  sluice.outbound = async (request) => {
    calls.push(await callOf(request));
    return new Response("later", { status: 503 });
  };
  const patch = { type: "order.patched", status: "paid" };
  ids.ordered = await sluice.send("orders", [
    order("o2", "bob", 5, patch),
    order("o2", "bob", 6, { ...patch, status: "sent" }),
  ]);
  ids.held = await sluice.send("products", []);
  for (const tenant of ["acme", "bolt"]) {
    ids[tenant] = await sluice.send("usage", used("e1", "cy"), {
      ...keys[tenant].headers,
      "idempotency-key": "k",
    });
  }
  await sluice.drain();
  await sluice.admin("/v1/admin/pause", {
    ...REASON,
    kind: "source",
    name: "usage",
    tenant: "acme",
  });

  for (const [name, [body, type]] of Object.entries(BODIES)) {
    ids[name] = await sluice.send("readings", body, { "content-type": type });
  }
  ids.nested = await sluice.send("nested", { sites: [{ records: [reading("nested")] }] });
  ids.queued = await sluice.send("usage", used("e2", "di"), keys.bolt.headers);
  await erase({ tenant: "bolt", subject: "di" });
  sluice.intercept = (call, proceed) =>
    usesDatabase(call)
      ? Promise.reject(new Error("D1_ERROR: Network connection lost."))
      : proceed();
  ids.spooled = await sluice.send("usage", used("e3", "cy"), keys.bolt.headers);
  sluice.intercept = passThrough;

  const receipts = {};
  for (const [name, id] of Object.entries(ids)) receipts[name] = await sluice.receipt(id);
  const objects = [];
  for (const key of await sluice.objects()) {
    const object = await sluice.bucket.get(key);
    objects.push({ key, text: await object.text(), customMetadata: object.customMetadata });
  }
  return { now: sluice.now, receipts, calls, keys, objects, messages: sluice.queues.messages };
}

export async function callOf(request: Request) {
  const { method, url, headers } = request;
  return { method, url, key: headers.get("idempotency-key"), body: await request.text() };
}
