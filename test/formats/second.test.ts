import { describe, expect, test } from "vitest";
import { startSluice } from "../support/harness.ts";
import { REASON } from "../support/operator.ts";
import { dumps, migrationsSince } from "./dumps.ts";
import { SECRETS } from "./format.ts";
import { order, secondApp, used } from "./second-app.ts";
import { callOf } from "./second-scene.ts";

const withSecond = Object.entries(dumps).filter(([, dump]) => dump.second);

describe.each(withSecond)("the two databases and the bucket of %s", (_name, dump) => {
  const { now, receipts, calls, keys, objects, messages, databases } = dump.second;

  async function upgrade() {
    const schemas = Object.fromEntries(
      Object.entries(databases).map(([name, statements]) => [
        name,
        ["PRAGMA defer_foreign_keys = true", ...statements, ...migrationsSince(dump)],
      ]),
    );
    const sluice = await startSluice(secondApp, { schemas, secrets: SECRETS, hasBucket: true });
    for (const { key, text, ...settings } of objects) await sluice.bucket.put(key, text, settings);
    sluice.now = now;
    sluice.queues.messages = structuredClone(messages);
    return sluice;
  }

  test("read as they did", async () => {
    const sluice = await upgrade();

    for (const receipt of Object.values(receipts)) {
      expect(await sluice.receipt(receipt.requestId)).toMatchObject(receipt);
    }
    expect(receipts.spooled.isSpooled).toBe(true);
    expect((await sluice.admin("/v1/admin/snapshots")).snapshots).toHaveLength(1);
    const { sources, concerns } = await sluice.admin("/v1/admin/status");
    expect(sources.find(({ name }) => name === "usage").pausedTenants).toEqual(["acme"]);
    expect(concerns.map(({ code }) => code)).not.toContain("misplaced");
  });

  test("still know every key, repeat, mark, merged column and erased subject", async () => {
    const sluice = await upgrade();
    const { bolt, gone } = keys;

    expect((await sluice.post("usage", used("e9", "cy"), gone.headers)).status).toBe(401);
    const repeat = await sluice.send("usage", used("e1", "cy"), {
      ...bolt.headers,
      "idempotency-key": "k",
    });
    expect(repeat).toBe(receipts.bolt.requestId);
    const usage = await sluice.ingest("usage", [used("e1", "cy"), used("e4", "cy")], bolt.headers);
    expect(usage).toMatchObject({ counts: { duplicate: 1, applied: 1 }, deliveries: [] });
    const older = order("o2", "bob", 1, { lines: [{ lineId: "2", sku: "a", quantity: 1 }] });
    const late = [
      order("o1", "ann", 2),
      order("o1", "ann", 3),
      older,
      order("o2", "bob", 3, { email: "new" }),
    ];
    expect((await sluice.ingest("orders", late)).counts).toMatchObject({
      duplicate: 1,
      stale: 1,
      applied: 2,
    });
    expect(await sluice.sql("SELECT email, status, crm_id FROM orders ORDER BY id")).toEqual([
      { email: null, status: "new", crm_id: "crm-1" },
      { email: "new", status: "sent", crm_id: "crm-1" },
    ]);
  });

  test("finish the work that was under way", async () => {
    const sluice = await upgrade();
    const made = [];
    sluice.outbound = async (request) => {
      made.push(await callOf(request));
      return Response.json({ id: "crm-2" });
    };

    // No cron has run yet, so it is the stored messages that do this.
    await sluice.drain();
    const devices = await sluice.sql(
      "SELECT device_id AS id FROM readings WHERE value = 1.5 ORDER BY 1",
    );
    expect(devices.map(({ id }) => id)).toEqual([
      "csv",
      "form",
      "large",
      "multipart",
      "nested",
      "sequence",
    ]);

    await sluice.admin(`/v1/admin/snapshots/${receipts.held.requestId}/dismiss`, REASON);
    await sluice.runFor(10 * 60_000, 2 * 60_000);
    for (const { requestId } of Object.values(receipts)) {
      expect(await sluice.receipt(requestId)).toMatchObject({ status: "succeeded" });
    }
    expect(await sluice.sqlIn("DB_2", "SELECT tenant, value FROM meter_readings")).toEqual([
      { tenant: "bolt", value: 15 },
    ]);
    expect((await sluice.admin("/v1/admin/erasures")).erasures).toMatchObject([
      { tenant: "bolt", status: "finished" },
      { status: "finished", counts: { rowsEmptied: 1 } },
    ]);
    expect(
      await sluice.sqlIn("DB_2", "SELECT 1 FROM sluice_payloads WHERE text GLOB '*\"di\"*'"),
    ).toEqual([]);
    expect(calls).toHaveLength(3);
    expect(made).toEqual(expect.arrayContaining(calls));
    expect(await sluice.sql("SELECT crm_id FROM orders WHERE id = 'o2'")).toEqual([
      { crm_id: "crm-2" },
    ]);
  });
});
