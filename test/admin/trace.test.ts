import { describe, expect, test } from "vitest";
import { failing } from "../support/bindings.ts";
import { writes } from "../support/calls.ts";
import { startSluice } from "../support/harness.ts";
import { changed, created, deleted, reading } from "../support/samples.ts";

const DAY_MS = 86_400_000;
const secrets = {
  ACCOUNTING_URL: "https://accounting.test/entries",
  ACCOUNTING_SECRET: `whsec_${btoa("a secret for the tests of trace")}`,
};

const trace = (sluice, query) => sluice.admin(`/v1/admin/trace?${new URLSearchParams(query)}`);
const rowPath = (table, ...key) =>
  `/v1/admin/trace/row?${new URLSearchParams([["table", table], ...key.map((k) => ["key", k])])}`;

describe("a trace", () => {
  test("shows every arrival for an entity, in receipt order, with why each did what it did", async () => {
    const sluice = await startSluice();
    const events = [
      created("7"),
      changed("7", 5, "closed"),
      changed("7", 5, "closed"),
      changed("7", 3, "approved"),
      changed("7", 6, "reopened", { amountMinor: "much" }),
      changed("7", 5, "cancelled"),
      changed("7", 5, "archived", { eventId: "other" }),
    ];
    const requestIds = [];
    for (const event of events) {
      requestIds.push((await sluice.ingest("purchases", [created("8"), event])).requestId);
      sluice.advance(1000);
    }

    const { arrivals } = await trace(sluice, { source: "purchases", entity: "7" });

    expect(arrivals.map((a) => [a.eventId, a.outcome, a.error?.code, a.tie])).toEqual([
      ["7-1", "applied", undefined, false],
      ["7-5", "applied", undefined, false],
      ["7-5", "duplicate", undefined, false],
      ["7-3", "stale", undefined, false],
      ["7-6", "rejected", "invalid", false],
      ["7-5", "rejected", "conflict", false],
      ["other", "applied", undefined, true],
    ]);
    expect(arrivals.map(({ requestId }) => requestId)).toEqual(requestIds);
    expect(arrivals[2]).toMatchObject({
      index: 1,
      receivedAt: "2026-03-02T00:00:02.000Z",
      eventType: "purchase.status_changed",
      ledger: { requestId: requestIds[1], index: 1, outcome: "applied" },
    });
    expect(arrivals[4]).toMatchObject({ error: { pointer: "/amountMinor" }, ledger: null });
  });

  test("puts two ids of one fact side by side, and the one call beside the first", async () => {
    const sluice = await startSluice(undefined, { secrets });
    await sluice.ingest("purchases", [created("7"), changed("7", 2, "paid", { eventId: "e1" })]);
    await sluice.ingest("purchases", changed("7", 2, "paid", { eventId: "e2" }));
    await sluice.ingest("purchases", changed("7", 3, "paid", { amountMinor: 9900 }));

    const [, first, second, third] = (await trace(sluice, { entity: "7" })).arrivals;

    expect(first).toMatchObject({
      eventId: "e1",
      deliveries: [{ destination: "accounting", status: "delivered", attempts: [{ status: 200 }] }],
    });
    expect(second).toMatchObject({ eventId: "e2", deliveries: [], flagged: null });
    expect(third).toMatchObject({ deliveries: [], flagged: ["paid", "7"] });
  });

  test("shows what an event waits for, and afterwards that it waited", async () => {
    const sluice = await startSluice();
    await sluice.ingest("purchases", changed("7", 2, "approved"));
    expect((await trace(sluice, { eventId: "7-2" })).arrivals).toMatchObject([
      {
        outcome: "waiting",
        waitsFor: { table: "purchases", key: { id: "7" }, until: "2026-03-03T00:00:00.000Z" },
      },
    ]);

    await sluice.ingest("purchases", created("7"));

    expect((await trace(sluice, { eventId: "7-2" })).arrivals).toMatchObject([
      { outcome: "applied", waitsFor: null, earlier: [{ outcome: "waiting" }] },
    ]);
  });

  test("shows the attempts that failed before an event applied", async () => {
    const sluice = await startSluice();
    sluice.intercept = failing(writes("purchases"), { times: Infinity });
    await sluice.ingest("purchases", created("7"));
    sluice.intercept = (_call, proceed) => proceed();
    await sluice.runFor(120_000);

    expect((await trace(sluice, { eventId: "7-1" })).arrivals).toMatchObject([
      {
        attempt: 2,
        attempts: [
          { outcome: "failed", error: expect.stringContaining("Network") },
          { outcome: "finished" },
        ],
      },
    ]);
  });

  test("takes an event id, an entity or a requestId in one search, and pages", async () => {
    const sluice = await startSluice();
    const history = [created("7"), changed("7", 2, "a"), changed("7", 3, "b")];
    const { requestId } = await sluice.ingest("purchases", history);
    const indexes = ({ arrivals }) => arrivals.map(({ index }) => index);

    expect(indexes(await trace(sluice, { q: " 7-2 " }))).toEqual([1]);
    expect(await trace(sluice, { q: requestId.toUpperCase() })).toMatchObject({
      request: { requestId },
      arrivals: { length: 3 },
    });
    expect(indexes(await trace(sluice, { q: "7", source: "readings" }))).toEqual([]);

    const first = await trace(sluice, { q: "7", limit: 2 });
    const second = await trace(sluice, { q: "7", limit: 2, cursor: first.nextCursor });
    expect([indexes(first), indexes(second), second.nextCursor]).toEqual([[0, 1], [2], null]);
  });

  test("still knows a payment's request after retention has pruned it", async () => {
    const sluice = await startSluice();
    await sluice.ingest("purchases", created("7"));
    const { requestId } = await sluice.ingest("purchases", changed("7", 2, "approved"));
    await sluice.sql("DELETE FROM sluice_items");
    await sluice.sql("DELETE FROM sluice_requests");

    expect(await trace(sluice, { eventId: "7-2" })).toMatchObject({
      arrivals: [],
      pruned: [{ requestId, outcome: "applied" }],
    });
    expect((await trace(sluice, { eventId: "7" })).pruned).toEqual([]);
  });

  test.each([
    ["", 400, "exactly one"],
    ["eventId=a&entity=b", 400, "exactly one"],
    ["entity=7&source=invoices", 404, "readings, purchases"],
    ["entity=7&cursor=x", 400, "nextCursor"],
  ])("refuses ?%s and says why", async (query, status, cause) => {
    const response = await (await startSluice()).adminFetch(`/v1/admin/trace?${query}`);
    expect(await response.json()).toMatchObject({ status, detail: expect.stringContaining(cause) });
  });
});

describe("a row's last writer", () => {
  test("is the request whose write stands, however the row's time is spelled", async () => {
    const sluice = await startSluice();
    await sluice.ingest("readings", reading(0));
    const last = await sluice.ingest("readings", [reading(1), reading(0, { value: 9 })]);

    const path = rowPath("Readings", "deviceId=pump-1", "at=2026-03-01T05:00:00+05:00");

    expect(await sluice.admin(path)).toMatchObject({
      row: { value: 9 },
      writers: [{ action: "write", requestId: last.requestId, index: 1, source: "readings" }],
    });
  });

  test("is not a stale event that came later", async () => {
    const sluice = await startSluice();
    const { requestId } = await sluice.ingest("purchases", [created("7"), changed("7", 5, "done")]);
    await sluice.ingest("purchases", changed("7", 3, "approved"));

    expect((await sluice.admin(rowPath("purchases", "7"))).writers).toMatchObject([
      { requestId, eventId: "7-5" },
    ]);
  });

  test("is known for a table with no stamp column", async () => {
    const sluice = await startSluice();
    const pay = (id) => sluice.ingest("purchases", [created(id), changed(id, 2, "paid")]);
    const [first, second] = [await pay("7"), await pay("8")];

    expect((await sluice.admin(rowPath("accounting_entries", "7"))).writers).toMatchObject([
      { requestId: first.requestId, eventId: "7-2", stampColumn: null },
    ]);
    expect(await sluice.admin(rowPath("bonus_balances", "c1"))).toMatchObject({
      row: { points: 50 },
      writers: [{ requestId: second.requestId, eventId: "8-2" }],
    });
  });

  test("is the delete for a row that is gone, and nobody for another program's row", async () => {
    const sluice = await startSluice();
    const { requestId } = await sluice.ingest("purchases", [created("7"), deleted("7", 2)]);
    await sluice.sql("INSERT INTO purchases VALUES ('8', 'c1', 'new', 1, NULL)");

    expect(await sluice.admin(rowPath("purchases", "7"))).toMatchObject({
      row: null,
      writers: [{ action: "remove", requestId, eventId: "7-2" }],
    });
    expect(await sluice.admin(rowPath("purchases", "8"))).toMatchObject({
      row: { status: "new" },
      writers: [],
    });
  });

  test("is said to be pruned once its request is past retention", async () => {
    const sluice = await startSluice();
    await sluice.ingest("purchases", created("7"));
    await sluice.runFor(120 * DAY_MS, 30 * DAY_MS);

    expect((await sluice.admin(rowPath("purchases", "7"))).writers).toMatchObject([
      { pruned: true, requestId: null },
    ]);
  });

  test("needs the whole key, and names its parts", async () => {
    const sluice = await startSluice();
    const response = await sluice.adminFetch(rowPath("readings", "device_id=pump-1"));
    expect((await response.json()).detail).toContain("at=VALUE, device_id=VALUE");
  });
});
