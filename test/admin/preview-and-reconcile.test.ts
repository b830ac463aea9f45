import { describe, expect, test } from "vitest";
import { ADMIN_TOKEN, startSluice } from "../support/harness.ts";
import { changed, created, deleted, reading, readings } from "../support/samples.ts";

/** Posts a body to an admin route of a source, and checks that nothing is written or queued. */
async function trial(sluice, path, body) {
  const traces = () => [sluice.usage.rowsWritten, sluice.queues.sentCount];
  const before = traces();
  const response = await sluice.fetch(`/v1/admin/sources/${path}`, {
    method: "POST",
    headers: { authorization: `Bearer ${ADMIN_TOKEN}` },
    body: typeof body === "string" ? body : JSON.stringify(body),
  });
  expect(traces()).toEqual(before);
  return response.json();
}

describe("a preview", () => {
  test("foretells the outcomes, rows and calls that sending then gives", async () => {
    const sluice = await startSluice();
    await sluice.ingest("purchases", [created("7"), changed("7", 5, "closed")]);
    const body = [
      created("7"),
      changed("7", 4, "paid"),
      changed("7", 3, "approved"),
      changed("8", 2, "approved"),
      created("9", { amountMinor: "much" }),
      created("10", { type: "purchase.viewed" }),
    ];

    const { items, counts } = await trial(sluice, "purchases/preview", body);

    expect(items).toMatchObject([
      { outcome: "duplicate", rows: [] },
      {
        outcome: "applied",
        rows: [
          { table: "accounting_entries", action: "insert", key: { purchase_id: "7" } },
          { table: "bonus_balances", action: "add", values: { points: 25 } },
        ],
        calls: [{ destination: "accounting", body: '{"purchaseId":"7","amountMinor":2550}' }],
      },
      { outcome: "stale", rows: [] },
      { outcome: "waiting", waitsFor: { table: "purchases", key: { id: "8" } } },
      { outcome: "rejected", error: { code: "invalid", pointer: "/amountMinor" } },
      { outcome: "ignored" },
    ]);
    const receipt = await sluice.ingest("purchases", body);
    expect(receipt.counts).toEqual({ ...counts, pending: 0 });
    expect(receipt.deliveries.map(({ key }) => key)).toEqual([items[1].calls[0].key]);
  });

  test("reads a body as ingest does, and lets an item see those before it", async () => {
    const line = JSON.stringify(reading(0));
    const body = `\uFEFF${line}\r\n\r\n{broken\r\n${line}\r\n`;
    const { items } = await trial(await startSluice(), "Readings/preview", body);
    expect(items.map(({ outcome }) => outcome)).toEqual(["applied", "rejected", "unchanged"]);
  });

  test("refuses an unknown source, broken JSON and too many items", async () => {
    const sluice = await startSluice();
    expect((await trial(sluice, "invoices/preview", [])).code).toBe("unknown_source");
    expect((await trial(sluice, "readings/preview", "[{")).code).toBe("invalid_json");
    expect((await trial(sluice, "readings/preview", readings(1001))).code).toBe("too_many_items");
  });
});

describe("reconciling", () => {
  test("finds nothing in the very events that were sent, in any order and with copies", async () => {
    const sluice = await startSluice();
    const events = [created("7"), changed("7", 2, "paid"), created("8"), deleted("8", 2)];
    await sluice.ingest("purchases", [...events, created("9"), changed("9", 2, "paid")]);

    const answer = await trial(sluice, "purchases/reconcile", [...events.toReversed(), ...events]);

    expect(answer).toMatchObject({ clean: true, counts: { items: 8, rows: 4 }, resend: "" });
  });

  test("names missing rows and differing columns, and hands back only the missing items", async () => {
    const sluice = await startSluice();
    await sluice.ingest("readings", [reading(0), reading(1, { value: 7, label: "x" })]);
    const exported = { exportedBy: "plant", records: readings(4) };

    const answer = await trial(sluice, "readings/reconcile", exported);

    expect(answer).toMatchObject({
      clean: false,
      missing: [{ index: 2, table: "readings", key: { device_id: "pump-1" } }, { index: 3 }],
      differing: [
        {
          index: 1,
          newer: null,
          columns: [
            { column: "value", expected: 1, actual: 7 },
            { column: "label", expected: null, actual: "x" },
          ],
        },
      ],
    });
    expect(JSON.parse(answer.resend)).toEqual({ ...exported, records: [reading(2), reading(3)] });
  });

  test("finds extra rows within a key range, and none outside it", async () => {
    const sluice = await startSluice();
    await sluice.ingest("readings", [...readings(6), reading(2, { deviceId: "pump-2" })]);
    const range = new URLSearchParams([
      ["table", "readings"],
      ["from", "device_id=pump-1"],
      ["to", "device_id=pump-1"],
      ["from", "at=2026-03-01T05:01:00+05:00"],
      ["to", "at=2026-03-01T00:03:00Z"],
    ]);

    const { extra } = await trial(sluice, `readings/reconcile?${range}`, [reading(2)]);

    expect(extra.map(({ key }) => [key.device_id, key.at.slice(11, 16)])).toEqual([
      ["pump-1", "00:01"],
      ["pump-1", "00:03"],
    ]);
    expect((await trial(sluice, "readings/reconcile", [reading(2)])).clean).toBe(true);
  });

  test.each(["2026-03-01", "yesterday"])("refuses %s as a bound on a time", async (bound) => {
    const sluice = await startSluice();
    await sluice.ingest("readings", reading());
    const answer = await trial(sluice, `readings/reconcile?table=readings&to=at=${bound}`, []);
    expect(answer.detail).toContain("a time with its zone");
  });

  test("finds lost events, and sending what it hands back makes it clean", async () => {
    const sluice = await startSluice();
    const arrived = [created("7"), changed("7", 3, "closed"), created("8")];
    const lost = [changed("7", 2, "paid"), deleted("8", 2), created("9")];
    await sluice.ingest("purchases", arrived);

    const answer = await trial(sluice, "purchases/reconcile", [...arrived, ...lost]);

    expect(answer).toMatchObject({
      unprocessed: [{ index: 3 }],
      extra: [{ key: { id: "8" }, newer: "export" }],
    });
    expect(answer.resend.trim().split("\n").map(JSON.parse)).toEqual(lost);
    await sluice.ingest("purchases", answer.resend);
    expect((await trial(sluice, "purchases/reconcile", [...arrived, ...lost])).clean).toBe(true);
    expect(await sluice.sql("SELECT points FROM bonus_balances")).toEqual([{ points: 25 }]);
  });

  test("says when the table is newer than the export, and hands nothing back", async () => {
    const sluice = await startSluice();
    await sluice.ingest("purchases", [changed("7", 2, "approved"), created("7"), deleted("8", 2)]);

    expect(await trial(sluice, "purchases/reconcile", [created("7"), created("8")])).toMatchObject({
      differing: [{ key: { id: "7" }, newer: "table" }],
      missing: [{ key: { id: "8" }, newer: "table" }],
      resend: "",
    });
  });

  test("is not clean while an item of the export cannot be read", async () => {
    const answer = await trial(await startSluice(), "readings/reconcile", [{ deviceId: "a" }]);
    expect(answer).toMatchObject({ clean: false, rejected: [{ index: 0, code: "invalid" }] });
  });

  test("counts every finding of a large export, and lists the first thousand", async () => {
    const sluice = await startSluice();
    await sluice.ingest("readings", readings(2500));

    expect(await trial(sluice, "readings/reconcile", readings(4500))).toMatchObject({
      counts: { rows: 4500, missing: 2000, differing: 0, resendable: 2000 },
      missing: { length: 1000 },
    });
  });
});
