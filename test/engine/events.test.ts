import { integer, sqliteTable, text } from "drizzle-orm/sqlite-core";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { options } from "../../src/app/options.ts";
import { DAY_MS, MINUTE_MS } from "../../src/base/time.ts";
import { encodeVersion } from "../../src/formats/version.ts";
import { destination, once, target } from "../../src/sluice.ts";
import { failing, holding } from "../support/bindings.ts";
import { inserts, writes } from "../support/calls.ts";
import { startSluice } from "../support/harness.ts";
import { accountedFor, actualTables, expectedTables } from "../support/purchase-model.ts";
import { changed, created, deleted } from "../support/samples.ts";
import { startThings, things, thingsApp } from "../support/things.ts";

const LEDGER = inserts("sluice_events");
const paid = (id, fields = {}) => changed(id, 2, "paid", fields);
const thingRows = target(things, { key: ["k"] });
const asEvents = { event: { id: "id" } };

async function expectOnePayment(sluice, status = "paid") {
  expect(await actualTables(sluice)).toEqual({
    purchases: status ? [{ id: "7", customerId: "c1", status, amountMinor: 2550 }] : [],
    entries: [{ id: "7", amountMinor: 2550 }],
    balances: [{ id: "c1", points: 25 }],
  });
  expect(await sluice.sql("SELECT body FROM sluice_deliveries")).toEqual([
    { body: '{"purchaseId":"7","amountMinor":2550}' },
  ]);
}

/** Starts a consumer on the next batch, and stops it just short of its commit. */
async function consumeUpTo(sluice, matches) {
  const hold = holding(matches);
  sluice.intercept = hold.intercept;
  const consuming = sluice.consume();
  await hold.reached;
  return async () => {
    hold.release();
    await consuming;
    await sluice.drain();
  };
}

describe("release drills", () => {
  test("redelivery", async () => {
    const sluice = await startSluice();
    await sluice.ingest("purchases", [created("7"), paid("7")]);
    const again = await sluice.ingest("purchases", [paid("7"), created("7"), paid("7")]);

    expect(again).toMatchObject({ status: "succeeded", counts: { duplicate: 3 } });
    await expectOnePayment(sluice);
  });

  test("an event delayed by minutes", async () => {
    const sluice = await startSluice();
    await sluice.ingest("purchases", [created("7"), changed("7", 5, "closed")]);
    await sluice.runFor(10 * MINUTE_MS);
    await sluice.ingest("purchases", changed("7", 4, "paid"));

    await expectOnePayment(sluice, "closed");
  });

  test("a crash in the middle of processing", async () => {
    const sluice = await startSluice({ ...options, processing: { chunkItems: 2 } });
    const events = [created("7"), paid("7"), changed("7", 3, "closed")];
    const requestId = await sluice.send("purchases", events);
    const crash = holding(LEDGER, { skip: 1 });
    sluice.intercept = crash.intercept;
    void sluice.consume();
    await crash.reached;
    await sluice.runFor(2 * MINUTE_MS);

    expect((await sluice.receipt(requestId)).counts).toMatchObject({ applied: 3, duplicate: 0 });
    await expectOnePayment(sluice, "closed");
  });
});

describe("ledger", () => {
  test("records what took effect, and logs it without the payload", async () => {
    const sluice = await startSluice();
    const { requestId } = await sluice.ingest("purchases", created("7", { customerId: "private" }));

    expect(await sluice.sql("SELECT * FROM sluice_events")).toMatchObject([
      {
        source: "purchases",
        event_key: '["7-1"]',
        event_type: "purchase.created",
        entity: "7",
        processed_at: sluice.now,
        outcome: "applied",
        attempt: 1,
        request_id: requestId,
      },
    ]);
    expect(sluice.logs[0]).toMatchObject({
      eventId: "7-1",
      entity: "7",
      attempt: 1,
      outcome: "applied",
    });
    expect(JSON.stringify(sluice.logs)).not.toContain("private");
  });

  test("two event ids for one fact make one entry and one call", async () => {
    const sluice = await startSluice();
    await sluice.ingest("purchases", [created("7"), paid("7", { eventId: "e1" })]);
    await sluice.ingest("purchases", paid("7", { eventId: "e2" }));

    await expectOnePayment(sluice);
    expect(
      await sluice.sql("SELECT event_id, flagged FROM sluice_items WHERE event_id LIKE 'e_'"),
    ).toEqual([
      { event_id: "e1", flagged: null },
      { event_id: "e2", flagged: null },
    ]);
  });

  test("a repeat of a fact that would have done something else is flagged", async () => {
    const sluice = await startSluice();
    await sluice.ingest("purchases", [created("7"), changed("7", 3, "paid")]);
    await sluice.ingest("purchases", paid("7", { amountMinor: 9900 }));

    await expectOnePayment(sluice);
    expect(await sluice.sql("SELECT flagged FROM sluice_items WHERE flagged NOT NULL")).toEqual([
      { flagged: '["paid","7"]' },
    ]);
  });

  test("one id with other content is a conflict; other order or spacing is not", async () => {
    const sluice = await startSluice();
    await sluice.ingest("purchases", [created("7"), paid("7")]);
    const reordered = Object.fromEntries(Object.entries(paid("7")).reverse());
    const body = JSON.stringify([reordered, paid("7", { amountMinor: 1 })], null, 4);

    expect(await sluice.ingest("purchases", body)).toMatchObject({
      counts: { duplicate: 1 },
      errors: [{ index: 1, code: "conflict" }],
    });
    await expectOnePayment(sluice);
  });

  test("volatile fields stay out of that comparison", async () => {
    const event = { id: "id", volatile: ["meta.tries"] };
    const sluice = await startThings(thingsApp((item) => thingRows.upsert(item), { event }));
    const copy = (meta) => ({ id: 1, k: "x", meta });
    const copies = [{ tries: 1 }, { tries: 2 }, {}, { other: 1 }].map(copy);

    expect((await sluice.ingest("things", copies)).counts).toMatchObject({
      applied: 1,
      duplicate: 2,
      rejected: 1,
    });
  });

  test("a rejected or ignored event is not marked done", async () => {
    const handle = (item) => {
      if (item.k === "x") throw new Error("a bug");
      return [];
    };
    const sluice = await startThings(thingsApp(handle, asEvents));
    const events = ["x", "y"].map((k) => ({ id: k, k }));
    expect((await sluice.ingest("things", events)).counts).toMatchObject({
      rejected: 1,
      ignored: 1,
    });

    sluice.deploy(thingsApp(({ k }) => thingRows.add({ k }, { a: 1 }), asEvents));
    expect((await sluice.ingest("things", events)).counts.applied).toBe(2);
    expect((await sluice.ingest("things", events)).counts.duplicate).toBe(2);
    expect(await sluice.sql("SELECT a FROM things")).toEqual([{ a: 1 }, { a: 1 }]);
  });

  test("an event with no id is rejected, never given one", async () => {
    const sluice = await startSluice();
    const events = [undefined, null, " ", 1.5, {}].map((eventId) => created("7", { eventId }));
    const { errors } = await sluice.ingest("purchases", events);

    expect(errors.map(({ code }) => code)).toEqual(Array(5).fill("missing_event_id"));
  });

  test.each([{ header: "X-Batch" }, (_item, headers) => `batch ${headers["x-batch"]}`])(
    "an id from a header gains each item's index",
    async (id) => {
      const handle = () => thingRows.add({ k: "x" }, { a: 1 });
      const sluice = await startThings(thingsApp(handle, { event: { id }, headers: ["x-batch"] }));
      const post = () => sluice.ingest("things", [{}, {}], { "x-batch": "b1" });

      expect((await post()).counts.applied).toBe(2);
      expect((await post()).counts.duplicate).toBe(2);
    },
  );

  test.each([
    ["event", asEvents, (action) => action],
    ["business key", {}, (action) => once("fact", action)],
  ])("two consumers that race for one %s act once", async (_, sourceOptions, wrap) => {
    // The row exists and `add` moves no stamp, so only the ledger can tell the loser.
    const handle = () => wrap(thingRows.add({ k: "x" }, { a: 1 }));
    const sluice = await startThings(thingsApp(handle, sourceOptions));
    await sluice.sql("INSERT INTO things (k, a) VALUES ('x', 0)");
    const loser = await sluice.send("things", { id: "e1" });
    const finish = await consumeUpTo(sluice, writes("things"));
    await sluice.ingest("things", { id: "e1" });
    await finish();

    expect(await sluice.receipt(loser)).toMatchObject({ counts: { duplicate: 1 }, attempts: [{}] });
    expect(await sluice.sql("SELECT a FROM things")).toEqual([{ a: 1 }]);
  });

  test("an event is no duplicate of itself when its commit lands and throws", async () => {
    const sluice = await startSluice();
    sluice.intercept = failing(LEDGER, { when: "after" });
    const requestId = await sluice.send("purchases", [created("7"), paid("7")]);
    await sluice.runFor(2 * MINUTE_MS);

    expect((await sluice.receipt(requestId)).counts).toMatchObject({ applied: 2, duplicate: 0 });
    await expectOnePayment(sluice);
  });
});

describe("actions", () => {
  test("an item's actions apply together or not at all", async () => {
    const handle = ({ k, a }) =>
      once(k, [thingRows.add({ k: "sum" }, { b: 1 }), thingRows.upsert({ k, a })]);
    const sluice = await startThings(thingsApp(handle));
    const items = [1, -1, 2].map((a) => ({ k: `k${a}`, a }));

    expect((await sluice.ingest("things", items)).errors).toMatchObject([{ index: 1 }]);
    expect(await sluice.sql("SELECT b FROM things WHERE k = 'sum'")).toEqual([{ b: 2 }]);
    expect((await sluice.ingest("things", { k: "k-1", a: 3 })).counts.applied).toBe(1);
  });

  test("any items about few rows end alike in one chunk and one by one", async () => {
    const versioned = target(things, { key: ["k"], version: "integer" });
    const actionOf = ({ kind, k, a, version }) =>
      kind === "add" ? versioned.add({ k }, { a }) : versioned[kind]({ k, a }, { version });
    const action = fc.record({
      kind: fc.constantFrom("upsert", "update", "insert", "add", "remove"),
      k: fc.constantFrom("x", "y"),
      a: fc.integer({ min: -2, max: 5 }),
      version: fc.nat(4),
    });
    const run = async (items, chunkItems) => {
      const processing = { chunkItems };
      const handle = ({ actions }) => actions.map(actionOf);
      const sluice = await startThings(thingsApp(handle, asEvents, { processing }));
      const events = items.map((actions, id) => ({ id, actions }));
      await sluice.send("things", events);
      await sluice.drain();
      // Halving may split the chunk between an item that waits and its row. That item then runs
      // later than it would one by one, which an `add` under a CHECK can show.
      const woken = await sluice.sql("SELECT 1 FROM sluice_items WHERE history <> '[]'");
      fc.pre(chunkItems === 1 || woken.length === 0);
      return sluice.sql("SELECT * FROM things ORDER BY k");
    };
    const items = fc.array(fc.array(action, { maxLength: 3 }), { minLength: 8, maxLength: 14 });
    await fc.assert(
      fc.asyncProperty(items, async (some) => {
        expect(await run(some, 500)).toEqual(await run(some, 1));
      }),
      { seed: 1, numRuns: 15 },
    );
  });

  test("add and send are refused where a redelivery would repeat them", async () => {
    const sluice = await startThings(thingsApp(() => thingRows.add({ k: "x" }, { a: 1 })));
    expect((await sluice.ingest("things", {})).errors[0].message).toMatch(/inside once\(\)/);
  });

  test("add waits for a row that it cannot make", async () => {
    const columns = { k: text().primaryKey(), name: text().notNull(), points: integer() };
    const rows = target(sqliteTable("members", columns), { key: ["k"] });
    const sluice = await startThings(
      thingsApp(() => rows.add({ k: "x" }, { points: 5 }), asEvents),
      ["CREATE TABLE members (k text PRIMARY KEY, name text NOT NULL, points integer)"],
    );
    expect((await sluice.ingest("things", { id: 1 })).status).toBe("waiting");
    await sluice.sql("INSERT INTO members (k, name) VALUES ('x', 'theirs')");
    await sluice.runFor(MINUTE_MS);

    expect(await sluice.sql("SELECT points FROM members")).toEqual([{ points: 5 }]);
  });

  test("two targets on one table own their columns independently", async () => {
    const columns = { k: text().primaryKey(), b: integer(), other: text() };
    const bs = target(sqliteTable("things", columns), {
      key: ["k"],
      version: "integer",
      stamp: "other",
    });
    const as = target(things, { key: ["k"], version: "integer" });
    const handle = ({ version, ...row }) => ("a" in row ? as : bs).upsert(row, { version });
    const sluice = await startThings(thingsApp(handle), ["ALTER TABLE things ADD other text"]);
    await sluice.ingest("things", { k: "x", a: 9, version: 9 });
    const { counts } = await sluice.ingest("things", [
      { k: "x", b: 2, version: 2 },
      { k: "x", a: 3, version: 3 },
    ]);

    expect(counts).toMatchObject({ applied: 1, stale: 1 });
    expect(await sluice.sql("SELECT a, b FROM things")).toEqual([{ a: 9, b: 2 }]);
  });

  test("a stale event drops the sends that ask for it, and two sends need names", async () => {
    const mail = destination({ url: "MAIL_URL", secret: "MAIL_SECRET" });
    const rows = target(things, { key: ["k"], version: "integer" });
    const handle = ({ id, name }) => [
      mail.send(`status ${id}`, { ifStale: "drop" }),
      rows.upsert({ k: "x" }, { version: id }),
      mail.send(`entry ${id}`, { name }),
    ];
    const sluice = await startThings(thingsApp(handle, asEvents, { destinations: { mail } }));
    const events = [{ id: 2, name: "entry" }, { id: 1, name: "entry" }, { id: 3 }];

    expect((await sluice.ingest("things", events)).errors).toMatchObject([
      { index: 2, message: "A second send to mail needs its own name." },
    ]);
    const calls = await sluice.sql("SELECT body ->> '$' body FROM sluice_deliveries ORDER BY 1");
    expect(calls.map(({ body }) => body)).toEqual(["entry 1", "entry 2", "status 2"]);
  });
});

describe("versions", () => {
  const timed = target(things, { key: ["k"], version: ["instant", "integer"] });
  const timedApp = thingsApp(({ at, rank, a }) =>
    timed.upsert({ k: "x", a }, { version: [at, rank] }),
  );
  const AT = "2026-03-01T10:00:00Z";

  test("sort as text exactly as they compare as values", () => {
    const bytes = (text) => new TextEncoder().encode(text);
    const part = fc.tuple(fc.bigInt(), fc.string({ unit: "binary", maxLength: 2 }), fc.integer());
    const near = fc.tuple(fc.bigInt(-1n, 1n), fc.constantFrom("", "a", "a,", "b"), fc.integer());
    const version = fc.oneof(part, near);
    const sign = (a, b) => Number(a > b) - Number(a < b);
    const encoded = (value) => encodeVersion(["integer", "text", "integer"], value).version;
    fc.assert(
      fc.property(version, version, (a, b) => {
        const order =
          sign(a[0], b[0]) || Buffer.compare(bytes(a[1]), bytes(b[1])) || sign(a[2], b[2]);
        expect(sign(encoded(a), encoded(b))).toBe(order);
      }),
      { seed: 1, numRuns: 2000 },
    );
    const instants = ["00", "00.000000001", "00.1", "00.15", "01"].map(
      (seconds) => encodeVersion("instant", `2026-03-01T10:00:${seconds}Z`).version,
    );
    expect(instants.toReversed().sort()).toEqual(instants);
  });

  test.each([
    [1, 2],
    [2, 1],
  ])("same-second events end at the higher rank (%i, %i)", async (...ranks) => {
    const sluice = await startThings(timedApp);
    for (const rank of ranks) await sluice.ingest("things", { at: AT, rank, a: rank });
    expect(await sluice.sql("SELECT a FROM things")).toEqual([{ a: 2 }]);
  });

  test("equal versions fall to receipt order, and a tie is counted if content differs", async () => {
    const sluice = await startThings(timedApp);
    for (const a of [1, 1, 2]) await sluice.ingest("things", { at: AT, rank: 0, a });

    expect(await sluice.sql("SELECT a FROM things")).toEqual([{ a: 2 }]);
    expect(await sluice.sql("SELECT request_seq FROM sluice_items WHERE tie")).toEqual([
      { request_seq: 3 },
    ]);
    expect(await sluice.sql("SELECT value FROM sluice_counters WHERE counter = 'ties'")).toEqual([
      { value: 1 },
    ]);
  });

  test("a wrong clock does not freeze a row", async () => {
    const sluice = await startThings(timedApp);
    const items = ["2126-03-01T10:00:00Z", AT].map((at, a) => ({ at, rank: 0, a }));

    expect(await sluice.ingest("things", items)).toMatchObject({
      counts: { applied: 1 },
      errors: [{ index: 0, code: "future_version" }],
    });
  });

  test("a tombstone holds when the delete is the first thing heard", async () => {
    const sluice = await startSluice();
    const id = 'odd "7"\u0000é';
    await sluice.ingest("purchases", deleted(id, 3));

    const late = await sluice.ingest("purchases", [created(id), changed(id, 2, "sent")]);
    expect(late.counts.stale).toBe(2);
    expect(await sluice.sql("SELECT id FROM purchases")).toEqual([]);
    await sluice.ingest("purchases", created(id, { eventId: "anew", sequence: 4 }));
    expect(await sluice.sql("SELECT id FROM purchases")).toEqual([{ id }]);
  });
});

describe("waiting", () => {
  test("blocks nothing, invents nothing, and ends when Sluice writes the row", async () => {
    const sluice = await startSluice();
    const early = await sluice.ingest("purchases", [paid("7"), deleted("8", 2)]);
    expect(early).toMatchObject({ status: "waiting", counts: { waiting: 1, applied: 1 } });
    expect(await actualTables(sluice)).toEqual({ purchases: [], entries: [], balances: [] });

    await sluice.runFor(60 * MINUTE_MS, 20 * MINUTE_MS);
    await sluice.ingest("purchases", created("7"));
    expect(await sluice.receipt(early.requestId)).toMatchObject({
      status: "succeeded",
      counts: { waiting: 0, applied: 2 },
      attempts: [{ number: 1, outcome: "finished" }],
    });
    await expectOnePayment(sluice);
  });

  test("a delete wakes it too, and what it owes is still done", async () => {
    const sluice = await startSluice();
    await sluice.ingest("purchases", paid("7"));
    await sluice.ingest("purchases", deleted("7", 3));
    await expectOnePayment(sluice, null);
  });

  test.each([
    ["parks", [paid("7"), created("7")]],
    ["writes the row", [created("7"), paid("7")]],
  ])("no wake-up is missed when the one that %s is overtaken", async (_, [slow, quick]) => {
    const sluice = await startSluice();
    await sluice.send("purchases", slow);
    const finish = await consumeUpTo(sluice, inserts("sluice_items"));
    await sluice.ingest("purchases", quick);
    await finish();

    await expectOnePayment(sluice);
  });

  test("rows that others write are probed in bounded turns, so each is reached", async () => {
    const sluice = await startSluice();
    const events = Array.from({ length: 300 }, (_, n) => changed(`p${n}`, 2, "sent"));
    const { requestId } = await sluice.ingest("purchases", events);
    await sluice.sql("INSERT INTO purchases VALUES ('p299', 'c1', 'new', 1, NULL)");
    const waiting = async () => (await sluice.receipt(requestId)).counts.waiting;

    await sluice.runFor(MINUTE_MS);
    expect(await waiting()).toBe(300);
    await sluice.runFor(MINUTE_MS);
    expect(await waiting()).toBe(299);
  });

  test("after its deadline the item is a dead letter", async () => {
    const sluice = await startSluice();
    const { requestId } = await sluice.ingest("purchases", paid("7"));
    await sluice.runFor(DAY_MS - MINUTE_MS, DAY_MS - MINUTE_MS);
    expect((await sluice.receipt(requestId)).status).toBe("waiting");

    await sluice.runFor(MINUTE_MS);
    expect(await sluice.receipt(requestId)).toMatchObject({
      status: "failed",
      errors: [{ code: "wait_expired", message: expect.stringContaining("purchases (id)") }],
    });
  });
});

test("schemas evolve: older is lifted, newer is kept, unknown is ignored", async () => {
  const sluice = await startSluice();
  const receipt = await sluice.ingest("purchases", [
    created("7", { addedLater: true }),
    paid("7", { schemaVersion: 1, amountMinor: undefined, amount: 2550 }),
    changed("7", 3, "closed", { schemaVersion: 3 }),
    { eventId: "x", type: "purchase.viewed" },
  ]);

  expect(receipt).toMatchObject({
    counts: { applied: 2, ignored: 1 },
    errors: [{ index: 2, code: "unknown_schema_version" }],
  });
  await expectOnePayment(sluice);
});

test("shuffled, repeated and split histories end as the model says", async () => {
  const history = fc.record({
    statuses: fc.array(fc.constantFrom("paid", "sent", "closed"), { maxLength: 4 }),
    isDeleted: fc.boolean(),
    customerId: fc.constantFrom("c1", "c2"),
    amountMinor: fc.nat(9999),
  });
  const eventsOf = ({ statuses, isDeleted, ...fields }, n) => [
    created(`p${n}`, fields),
    ...statuses.map((status, step) => changed(`p${n}`, step + 2, status, fields)),
    ...(isDeleted ? [deleted(`p${n}`, 9)] : []),
  ];
  const arrivals = fc
    .array(history, { minLength: 1, maxLength: 5 })
    .map((histories) => histories.flatMap(eventsOf))
    .chain((events) => fc.subarray(events).map((repeats) => [...events, ...repeats]))
    .chain((events) => fc.shuffledSubarray(events, { minLength: events.length }));
  const cuts = fc.array(fc.record({ size: fc.integer({ min: 1, max: 6 }), drain: fc.boolean() }), {
    minLength: 7,
  });

  await fc.assert(
    fc.asyncProperty(arrivals, cuts, async (events, cut) => {
      const sluice = await startSluice();
      const ids = [];
      for (const rest = [...events]; rest.length > 0; ) {
        const { size, drain } = cut[ids.length % cut.length];
        ids.push(await sluice.send("purchases", rest.splice(0, size)));
        if (drain) await sluice.drain();
      }
      await sluice.drain();

      expect(await actualTables(sluice)).toEqual(expectedTables(events));
      for (const id of ids) {
        const receipt = await sluice.receipt(id);
        expect([receipt.status, accountedFor(receipt)]).toEqual([
          "succeeded",
          receipt.counts.received,
        ]);
      }
    }),
    { seed: 20_260_302, numRuns: 30 },
  );
});
