import { describe, expect, test } from "vitest";
import { options } from "../../src/app/options.ts";
import { startSluice } from "../support/harness.ts";
import { changed, created, readings } from "../support/samples.ts";
import { dumps, migrations, migrationsSince } from "./dumps.ts";
import { hashOf, SECRETS } from "./format.ts";

describe.each(Object.entries(dumps))("what was stored as %s", (_name, dump) => {
  /** Today's code on the old database and queues, after the migrations that have come since. */
  async function upgrade(databases = ["DB"]) {
    const schema = [...dump.statements, ...migrationsSince(dump)];
    const sluice = await startSluice(options, {
      schemas: { DB: schema },
      databases,
      secrets: SECRETS,
    });
    sluice.now = dump.now;
    sluice.queues.messages = structuredClone(dump.messages);
    return sluice;
  }
  const idOf = (name) => dump.receipts[name].requestId;

  test("came from migrations that are unchanged", async () => {
    const hashes = migrations.map(async ({ file, text }) => [file, await hashOf(text)]);
    expect(Object.fromEntries(await Promise.all(hashes))).toMatchObject(dump.migrations);
  });

  test("reads as it did", async () => {
    const sluice = await upgrade();

    for (const receipt of Object.values(dump.receipts)) {
      expect(await sluice.receipt(receipt.requestId)).toMatchObject(receipt);
    }
    expect(await sluice.admin("/v1/admin/audit")).toMatchObject({
      entries: [{ action: "pause" }, { action: "replay" }],
    });
    expect(await sluice.admin("/v1/admin/trace/row?table=purchases&key=p1")).toMatchObject({
      writers: [{ requestId: idOf("paid") }],
    });
  });

  test("still knows every repeat", async () => {
    const sluice = await upgrade();
    const repeat = await sluice.send("readings", readings(3), { "idempotency-key": "hour-1" });

    const { counts, errors } = await sluice.ingest("purchases", [
      changed("p1", 12, "paid"),
      created("p1", { amountMinor: 1 }),
      changed("p1", 9, "paid"),
      created("p2"),
    ]);

    expect(repeat).toBe(idOf("keyed"));
    expect(counts).toMatchObject({ duplicate: 1, rejected: 1, stale: 2 });
    expect(errors).toMatchObject([{ index: 1, code: "conflict" }]);
    expect(await sluice.sql("SELECT points FROM bonus_balances")).toEqual([{ points: 25 }]);
    expect(await sluice.sql("SELECT id FROM purchases")).toEqual([{ id: "p1" }]);
  });

  test("keeps its sources when it gains a second database", async () => {
    const sluice = await upgrade(["DB", "DB_2"]);
    sluice.deploy({
      ...options,
      databases: { bindings: ["DB", "DB_2"], sources: { readings: "DB_2" } },
    });

    await sluice.drain();
    expect(await sluice.receipt(idOf("queued"))).toMatchObject({ counts: { applied: 2 } });
    expect(await sluice.send("readings", readings(3), { "idempotency-key": "hour-1" })).toBe(
      idOf("keyed"),
    );
  });

  test("finishes the work that was under way", async () => {
    const sluice = await upgrade();
    const calls = [];
    const forms = [];
    sluice.outbound = async (request) => {
      forms.push([request.method, request.url, request.headers.get("content-type")]);
      calls.push({ key: request.headers.get("idempotency-key"), body: await request.text() });
      return new Response("ok");
    };

    // No cron has run yet, so it is the stored messages that do this.
    await sluice.drain();
    expect(await sluice.receipt(idOf("queued"))).toMatchObject({ counts: { applied: 2 } });
    expect(await sluice.admin("/v1/admin/replays")).toMatchObject({
      replays: [{ status: "finished" }],
    });

    await sluice.send("purchases", created("p3"));
    await sluice.admin("/v1/admin/replays", { mode: "retry", reason: "after the upgrade" });
    await sluice.runFor(10 * 60_000);
    expect(await sluice.receipt(idOf("waiting"))).toMatchObject({ status: "succeeded" });
    expect(await sluice.receipt(idOf("dead"))).toMatchObject({ counts: { applied: 1, stale: 1 } });
    expect(calls).toEqual([dump.calls[0]]);
    expect(forms).toEqual([["POST", new URL(SECRETS.ACCOUNTING_URL).href, "application/json"]]);
  });
});
