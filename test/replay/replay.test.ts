import { integer, sqliteTable, text } from "drizzle-orm/sqlite-core";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { options } from "../../src/app/options.ts";
import { DAY_MS, HOUR_MS, MINUTE_MS } from "../../src/base/time.ts";
import { once, target } from "../../src/sluice.ts";
import { failing, holding, passThrough } from "../support/bindings.ts";
import { writes } from "../support/calls.ts";
import { startSluice } from "../support/harness.ts";
import {
  deadLetterGroups,
  REASON,
  refusal,
  replay,
  sendToDie,
  some,
  startReplay,
} from "../support/operator.ts";
import { SIGNING_SECRET } from "../support/orders.ts";
import { INGEST } from "../support/queues.ts";
import { changed, created, deleted, reading } from "../support/samples.ts";
import { startThings, things, thingsApp } from "../support/things.ts";

const REPLAYS = "/v1/admin/replays";
const RETRY = { mode: "retry" };
const REBUILD = { mode: "rebuild" };
const WRITE = writes("things");

const rows = target(things, { key: ["k"] });
const versioned = target(things, { key: ["k"], version: "integer" });
const store = ({ k, a }) => rows.upsert({ k, a });
const storeDouble = ({ k, a }) => rows.upsert({ k, a: a * 2 });
const refuseAll = thingsApp(store, { schema: z.never() });
const inChunksOf = (chunkItems) => ({ processing: { chunkItems } });
const items = (count, from = 0) =>
  Array.from({ length: count }, (_, at) => ({ k: `k${from + at}`, a: from + at + 1 }));
const values = async (sluice, column = "a") =>
  Object.fromEntries((await sluice.sql("SELECT * FROM things")).map((row) => [row.k, row[column]]));

describe("retry", () => {
  test("a replayed request does not revert what came after it", async () => {
    const sluice = await startSluice();
    const first = await sendToDie(sluice, "readings", reading(0, { value: 1 }));
    await sluice.ingest("readings", reading(0, { value: 2 }));

    expect(some((await replay(sluice, RETRY)).outcomes)).toEqual({ stale: 1 });
    expect(await sluice.receipt(first)).toMatchObject({
      status: "succeeded",
      counts: { stale: 1 },
    });
    expect(await sluice.sql("SELECT value FROM readings")).toEqual([{ value: 2 }]);
    expect(await deadLetterGroups(sluice)).toEqual([]);
  });

  test("a late copy from the DLQ does not kill a request that was just replayed", async () => {
    const sluice = await startSluice();
    const id = await sendToDie(sluice, "readings", reading());
    const [{ generation }] = await sluice.sql("SELECT generation FROM sluice_requests");
    await startReplay(sluice, RETRY);
    await sluice.consume();
    sluice.queues.push(`${INGEST}-dlq`, { v: 1, kind: "request", id, generation });
    await sluice.consume(sluice.queues.take(`${INGEST}-dlq`));

    expect((await sluice.receipt(id)).status).toBe("queued");
    await sluice.drain();
    expect((await sluice.receipt(id)).status).toBe("succeeded");
  });

  test("a wait that ran out while its request was dead begins again", async () => {
    const sluice = await startSluice({ ...options, ...inChunksOf(1) });
    const id = await sendToDie(sluice, "purchases", [changed("p1", 2, "packed"), created("p1")]);
    await sluice.runFor(2 * DAY_MS, DAY_MS);
    expect(some((await sluice.receipt(id)).counts)).toEqual({
      received: 2,
      waiting: 1,
      pending: 1,
    });

    await replay(sluice, RETRY);
    expect(some((await sluice.receipt(id)).counts)).toEqual({ received: 2, applied: 2 });
    expect(await sluice.sql("SELECT status FROM purchases")).toEqual([{ status: "packed" }]);
  });

  test("runs rejected items under the fixed code, and ignored ones only if asked", async () => {
    const picky = (item) => (item.a === 1 ? store(item) : item.a === 2 ? [] : item.no.such);
    const sluice = await startThings(thingsApp(picky));
    const { requestId } = await sluice.ingest("things", items(3));
    await sluice.ingest("things", { k: "other", a: 2 });
    sluice.deploy(thingsApp(storeDouble));

    expect(await replay(sluice, RETRY)).toMatchObject({
      status: "finished",
      total: { requests: 1, items: 1 },
      done: { requests: 1, items: 1 },
    });
    expect(await values(sluice)).toEqual({ k0: 1, k2: 6 });
    const again = await replay(sluice, { ...RETRY, includeIgnored: true });
    expect(some(again.outcomes)).toEqual({ applied: 2 });
    expect(await values(sluice)).toEqual({ k0: 1, k1: 4, k2: 6, other: 4 });
    expect(some((await sluice.receipt(requestId)).counts)).toEqual({ received: 3, applied: 3 });
  });

  test("an event that its sender has resent meanwhile takes effect once", async () => {
    const count = ({ k }) => rows.add({ k }, { a: 1 });
    const event = { id: "k" };
    const sluice = await startThings(thingsApp(count, { event, schema: z.never() }));
    await sluice.ingest("things", items(2));
    sluice.deploy(thingsApp(count, { event }));
    await sluice.ingest("things", items(1));
    const shown = await Promise.all([startReplay(sluice, RETRY), startReplay(sluice, RETRY)]);
    await sluice.runFor(MINUTE_MS);

    expect(await values(sluice)).toEqual({ k0: 1, k1: 1 });
    expect(some((await shown[0]()).outcomes)).toEqual({ applied: 1, duplicate: 1 });
    expect((await shown[1]()).status).toBe("finished");
  });

  test("takes one cause and leaves the other dead letters", async () => {
    const sluice = await startThings(
      thingsApp(store, { schema: z.object({ k: z.string(), a: z.int() }) }),
    );
    await sluice.ingest("things", [{ k: 1, a: 1 }, { k: "x" }, { k: "y" }]);
    await sendToDie(sluice, "things", { k: "d1", a: 1 }, "D1_ERROR: first outage");
    await sendToDie(sluice, "things", { k: "d2", a: 2 }, "D1_ERROR: second outage");
    sluice.deploy(thingsApp(({ k, a = 0 }) => store({ k: String(k), a })));
    const [largest] = await deadLetterGroups(sluice);

    await replay(sluice, { ...RETRY, cause: largest.cause });
    expect(await values(sluice)).toEqual({ x: 0, y: 0 });
    await replay(sluice, { ...RETRY, cause: "D1_ERROR: second outage" });
    expect(await values(sluice)).toEqual({ x: 0, y: 0, d2: 2 });
    expect((await deadLetterGroups(sluice)).map(({ kind }) => kind)).toEqual(["item", "request"]);
  });

  test("keeps to its time range and its requests", async () => {
    const sluice = await startThings(refuseAll);
    const receipts = [];
    for (const item of items(4)) {
      receipts.push(await sluice.ingest("things", item));
      sluice.advance(HOUR_MS);
    }
    sluice.deploy(thingsApp(store));

    await replay(sluice, { ...RETRY, from: receipts[1].receivedAt, to: receipts[2].receivedAt });
    expect(await values(sluice)).toEqual({ k1: 2 });
    await replay(sluice, { ...RETRY, requestIds: [` ${receipts[3].requestId.toUpperCase()}`] });
    expect(await values(sluice)).toEqual({ k1: 2, k3: 4 });
  });

  test("leaves a request whose payload was pruned as it is, and names it", async () => {
    const sluice = await startThings(thingsApp(() => []));
    const receipt = await sluice.ingest("things", items(1));
    await sluice.runFor(15 * DAY_MS, 15 * DAY_MS);

    expect(await replay(sluice, { ...RETRY, includeIgnored: true })).toMatchObject({
      done: { requests: 0, pruned: 1 },
      prunedRequestIds: [receipt.requestId],
    });
    expect(await sluice.receipt(receipt.requestId)).toEqual(receipt);
  });

  test("queues a bounded share at a time, and survives losing every message", async () => {
    const sluice = await startThings(refuseAll);
    await Promise.all(items(320).map((item) => sluice.send("things", item)));
    await sluice.drain();
    sluice.deploy(thingsApp(store));
    const show = await startReplay(sluice, RETRY);
    await sluice.consume();

    expect(sluice.queues.messages.filter(({ body }) => body.kind === "request")).toHaveLength(300);
    sluice.queues.messages = [];
    await sluice.runFor(3 * MINUTE_MS);
    expect(await show()).toMatchObject({ status: "finished", done: { requests: 320, items: 320 } });
    expect(some((await show()).outcomes)).toEqual({ applied: 320 });
  });

  test("foretells and counts the items of a request that died while they ran again", async () => {
    const sluice = await startThings(refuseAll);
    await sluice.ingest("things", items(2));
    sluice.deploy(thingsApp(store));
    await sluice.sql("ALTER TABLE things RENAME TO gone");
    await startReplay(sluice, RETRY);
    await sluice.drain();
    await sluice.runFor(3 * HOUR_MS, HOUR_MS);
    await sluice.sql("ALTER TABLE gone RENAME TO things");
    const [{ cause }] = await deadLetterGroups(sluice, "?kind=request");

    const { preview } = await sluice.admin(REPLAYS, { ...RETRY, cause, dryRun: true });
    expect(preview).toMatchObject({ items: 2, sample: { outcomes: { applied: 2 } } });
    const { done, outcomes } = await replay(sluice, { ...RETRY, cause });
    expect([done.items, some(outcomes)]).toEqual([2, { applied: 2 }]);
  });

  test("foretells and counts an item that waits for a retried one of its request", async () => {
    const sluice = await startSluice();
    const broken = created("p1", { amountMinor: "n/a" });
    await sluice.ingest("purchases", [changed("p1", 2, "paid"), broken]);
    const { purchases } = options.sources;
    const schema = z.preprocess((event) => ({ ...event, amountMinor: 100 }), purchases.schema);
    sluice.deploy({
      ...options,
      sources: { ...options.sources, purchases: { ...purchases, schema } },
    });

    const { preview } = await sluice.admin(REPLAYS, { ...RETRY, dryRun: true });
    expect(preview).toMatchObject({ items: 2, sample: { calls: 1 } });
    const { done, outcomes } = await replay(sluice, RETRY);
    expect([done.items, some(outcomes)]).toEqual([2, { applied: 2 }]);
  });

  test("a consumer at work on a request cannot finish without the retried items", async () => {
    let isFixed = false;
    const handle = (item) => (item.a === 1 && !isFixed ? item.no.such : store(item));
    const sluice = await startThings(thingsApp(handle, {}, inChunksOf(2)));
    const requestId = await sluice.send("things", items(4));
    const hold = holding(WRITE, { skip: 1 });
    sluice.intercept = hold.intercept;
    const consumer = sluice.consume();
    await hold.reached;
    isFixed = true;
    const show = await startReplay(sluice, RETRY);
    await sluice.drain();
    hold.release();
    await consumer;
    await sluice.runFor(MINUTE_MS);

    expect(some((await sluice.receipt(requestId)).counts)).toEqual({ received: 4, applied: 4 });
    expect(await show()).toMatchObject({
      status: "finished",
      done: { items: 3 },
      outcomes: { applied: 3 },
    });
  });
});

describe("rebuild", () => {
  test("refills a row at the same stamp, and never a newer one", async () => {
    const sluice = await startThings(thingsApp(store));
    const old = await sluice.ingest("things", items(2));
    await sluice.ingest("things", { k: "k1", a: 50 });
    const stamps = await values(sluice, "stamp");
    sluice.deploy(thingsApp(storeDouble));
    const done = await replay(sluice, { ...REBUILD, requestIds: [old.requestId] });

    expect(some(done.outcomes)).toEqual({ applied: 1, stale: 1 });
    expect(await values(sluice)).toEqual({ k0: 2, k1: 50 });
    expect(await values(sluice, "stamp")).toEqual(stamps);
    expect(await sluice.receipt(old.requestId)).toEqual(old);
  });

  test("refills emptied tables of every source, changes no balance and makes no call", async () => {
    const secrets = { ACCOUNTING_URL: "https://books.test/", ACCOUNTING_SECRET: SIGNING_SECRET };
    const sluice = await startSluice({ ...options, ...inChunksOf(1) }, { secrets });
    let calls = 0;
    sluice.outbound = async () => new Response(String(++calls));
    // The update comes ahead of its row, so the rebuild has to come back to it.
    await sluice.ingest("purchases", changed("p1", 2, "paid"));
    await sluice.ingest("readings", reading());
    await sluice.ingest("purchases", [created("p1"), created("p2"), deleted("p2", 2)]);
    await sluice.ingest("purchases", [changed("p1", 2, "paid"), changed("p1", 3, "paid")]);
    await sluice.ingest("purchases", [changed("p3", 2, "paid")]);
    await sluice.ingest("purchases", [created("p3")]);
    const tables = ["purchases", "readings", "accounting_entries", "bonus_balances"]
      .concat("sluice_events", "sluice_business_keys", "sluice_deliveries", "sluice_items")
      .map((name) => `SELECT * FROM ${name} ORDER BY 1, 2`);
    const everything = () => Promise.all(tables.map((query) => sluice.sql(query)));
    const before = await everything();

    expect((await replay(sluice, REBUILD)).outcomes.applied).toBe(0);
    expect(await everything()).toEqual(before);
    await sluice.sql("DELETE FROM purchases");
    await sluice.sql("DELETE FROM readings");
    const done = await replay(sluice, REBUILD);
    expect(await everything()).toEqual(before);
    expect(done).toMatchObject({ total: { requests: 6, items: 9 }, done: done.total, errors: [] });
    expect(calls).toBe(2);
  });

  test("runs only what took effect, and of an event only the ledger's copy", async () => {
    const event = { id: "id", volatile: ["a"] };
    const first = (item) =>
      item.k === "ignored" ? [] : item.k === "bad" ? item.no.such : store(item);
    const sluice = await startThings(thingsApp(first, { event }));
    await sluice.ingest("things", [
      { id: "e1", k: "k", a: 1 },
      { id: "e1", k: "k", a: 7 },
      { id: "e1", k: "conflict", a: 8 },
      { id: "e2", k: "ignored", a: 1 },
      { id: "e3", k: "bad", a: 1 },
    ]);
    sluice.deploy(thingsApp(storeDouble, { event }));

    expect(some((await replay(sluice, REBUILD)).outcomes)).toEqual({ applied: 1, skipped: 4 });
    expect(await values(sluice)).toEqual({ k: 2 });
  });

  test("runs no insert or add, and a once only for the item that first ran it", async () => {
    const sluice = await startThings(thingsApp((item) => once("fact", store(item))));
    await sluice.ingest("things", items(2));
    sluice.deploy(
      thingsApp((item) => [
        rows.insert({ k: "inserted" }),
        once("fact", [storeDouble(item), rows.add({ k: "added" }, { a: 1 })]),
        once("new", rows.upsert({ k: "new" })),
      ]),
    );
    await replay(sluice, REBUILD);

    expect(await values(sluice)).toEqual({ k0: 2 });
  });

  test("leaves a balance alone, even one that an upsert opened or a remove once closed", async () => {
    const actions = {
      open: ({ k }) => rows.upsert({ k, a: 0 }),
      close: ({ k }) => rows.remove({ k }),
      earn: ({ k }) => rows.add({ k }, { a: 5 }),
    };
    const sluice = await startThings(thingsApp((e) => actions[e.do](e), { event: { id: "id" } }));
    const story = ["open x", "earn x", "open y", "close y", "earn y"];
    const events = story.map((id) => ({ id, do: id.split(" ")[0], k: id.at(-1) }));
    await sluice.ingest("things", events);
    await replay(sluice, REBUILD);

    expect(await values(sluice)).toEqual({ x: 5, y: 5 });
  });

  test("brings back neither a row nor a value that another target has removed", async () => {
    const shared = sqliteTable("shared", {
      k: text("k").primaryKey(),
      a: integer("a"),
      ours: text("ours"),
      theirs: text("theirs"),
    });
    const ours = target(shared, { key: ["k"], stamp: "ours" });
    const theirs = target(shared, { key: ["k"], stamp: "theirs" });
    const actions = {
      set: (k) => ours.upsert({ k, a: 1 }),
      remove: (k) => theirs.remove({ k }),
      open: (k) => theirs.upsert({ k }),
    };
    const sluice = await startThings(
      thingsApp(({ act, k }) => actions[act](k), {}, inChunksOf(1)),
      ["CREATE TABLE shared (k text PRIMARY KEY, a integer, ours text, theirs text)"],
    );
    const story = ["set x", "remove x", "set y", "remove y", "open y", "remove z", "set z"];
    await sluice.ingest(
      "things",
      story.map((step) => ({ act: step.split(" ")[0], k: step.at(-1) })),
    );
    const everything = () => sluice.sql("SELECT * FROM shared ORDER BY k");
    const before = await everything();

    expect(before).toMatchObject([
      { k: "y", a: null },
      { k: "z", a: 1 },
    ]);
    await replay(sluice, REBUILD);
    expect(await everything()).toEqual(before);
    await sluice.sql("DELETE FROM shared");
    await replay(sluice, REBUILD);
    expect(await everything()).toEqual(before);
  });

  test("an emptied row that was once added to gets its newest numbers back", async () => {
    const handle = (e) =>
      e.id === "earn" ? rows.add({ k: "x" }, { a: 5 }) : rows.upsert({ k: "x", b: e.id });
    const sluice = await startThings(thingsApp(handle, { event: { id: "id" } }, inChunksOf(1)));
    await sluice.ingest("things", [{ id: 1 }, { id: "earn" }, { id: 2 }]);
    await sluice.sql("DELETE FROM things");
    await replay(sluice, REBUILD);

    expect(await values(sluice, "b")).toEqual({ x: 2 });
  });

  test("a write that lands while a chunk is planned is not overwritten", async () => {
    const handle = ({ k, a, v }) => versioned.update({ k, a }, { version: v });
    const sluice = await startThings(thingsApp(handle));
    await sluice.sql("INSERT INTO things (k) VALUES ('k')");
    await sluice.ingest("things", { k: "k", a: 1, v: 1 });
    const show = await startReplay(sluice, REBUILD);
    const hold = holding(writes("things"));
    sluice.intercept = hold.intercept;
    const rebuilding = sluice.consume();
    await hold.reached;
    await sluice.ingest("things", { k: "k", a: 2, v: 2 });
    hold.release();
    await rebuilding;

    expect(await values(sluice)).toEqual({ k: 2 });
    expect(some((await show()).outcomes)).toEqual({ stale: 1 });
  });

  test("names the items that today's code or tables refuse, and does the rest", async () => {
    const sluice = await startThings(thingsApp(store));
    const { requestId } = await sluice.ingest("things", items(5));
    const odd = { 2: { a: -1 }, 3: { k: null } };
    sluice.deploy(
      thingsApp(({ k, a }) =>
        a === 4 ? rows.update({ k: "nowhere", a }) : rows.upsert({ k, a: a * 2, ...odd[a] }),
      ),
    );
    const done = await replay(sluice, REBUILD);

    expect(await values(sluice)).toEqual({ k0: 2, k1: 2, k2: 3, k3: 4, k4: 10 });
    expect(done.errors).toMatchObject([
      { requestId, index: 1, code: "constraint" },
      { requestId, index: 2 },
      { requestId, index: 3, code: "wait_expired" },
    ]);
    expect(await deadLetterGroups(sluice)).toEqual([]);
  });

  test("says which payloads have been pruned", async () => {
    const sluice = await startThings(thingsApp(store));
    const { requestId } = await sluice.ingest("things", items(1));
    await sluice.runFor(15 * DAY_MS, 15 * DAY_MS);
    await sluice.ingest("things", items(1, 1));
    sluice.deploy(thingsApp(storeDouble));
    const extent = { requests: 1, items: 1, pruned: 1 };
    const prunedRequestIds = [requestId];

    const { preview } = await sluice.admin(REPLAYS, { ...REBUILD, dryRun: true });
    expect(preview).toMatchObject({ ...extent, prunedRequestIds });
    expect(await replay(sluice, REBUILD)).toMatchObject({ done: extent, prunedRequestIds });
    expect(await values(sluice)).toEqual({ k0: 1, k1: 4 });
  });

  test("works in bounded turns, shows its progress, and lets live requests through", async () => {
    const sluice = await startThings(thingsApp(store));
    await sluice.ingest("things", items(12_000));
    sluice.deploy(thingsApp(storeDouble));
    const show = await startReplay(sluice, REBUILD);
    await sluice.consume();

    expect(await show()).toMatchObject({ status: "running", done: { requests: 0, items: 10_000 } });
    await sluice.ingest("things", { k: "live", a: 1 });
    expect(await show()).toMatchObject({
      status: "finished",
      done: { requests: 1, items: 12_000 },
    });
    expect(await sluice.sql("SELECT sum(a) AS a FROM things")).toEqual([
      { a: 12_000 * 12_001 + 2 },
    ]);
  });
});

describe("a replay in trouble", () => {
  async function rebuilding() {
    const sluice = await startThings(thingsApp(store));
    await sluice.ingest("things", items(3));
    await sluice.ingest("things", items(3, 3));
    sluice.deploy(thingsApp(storeDouble, {}, inChunksOf(2)));
    const show = await startReplay(sluice, REBUILD);
    const expectWhole = async () => {
      expect(await show()).toMatchObject({ status: "finished", error: null });
      expect((await show()).done).toEqual({ requests: 2, items: 6, pruned: 0 });
      expect(some((await show()).outcomes)).toEqual({ applied: 6 });
      expect(Object.values(await values(sluice))).toEqual([2, 4, 6, 8, 10, 12]);
    };
    /** The consumer stops ahead of its second commit, until the returned function is called. */
    const stall = async () => {
      const hold = holding(WRITE, { skip: 1 });
      sluice.intercept = hold.intercept;
      const consumer = sluice.consume();
      await hold.reached;
      return () => {
        hold.release();
        return consumer;
      };
    };
    return { sluice, show, expectWhole, stall };
  }

  test("starts although its message is lost", async () => {
    const { sluice, expectWhole } = await rebuilding();
    sluice.queues.messages = [];
    await sluice.runFor(MINUTE_MS);
    await expectWhole();
  });

  test("resumes after a crash, and a stalled consumer that wakes commits nothing", async () => {
    const { sluice, show, expectWhole, stall } = await rebuilding();
    const wake = await stall();
    expect((await show()).done.items).toBe(2);
    await sluice.runFor(MINUTE_MS);
    await expectWhole();
    await wake();
    await expectWhole();
    expect(sluice.queues.messages).toEqual([]);
  });

  test.each(["before", "after"])(
    "counts each item once if a commit throws %s it lands",
    async (when) => {
      const { sluice, show, expectWhole } = await rebuilding();
      sluice.intercept = failing(WRITE, { when });
      await sluice.drain();
      expect(await show()).toMatchObject({
        status: "running",
        error: expect.stringMatching(/lost/),
      });
      await sluice.runFor(MINUTE_MS);
      await expectWhole();
    },
  );

  test("fails once its tries are used up, says why, and raises an alert for an hour", async () => {
    const { sluice, show } = await rebuilding();
    await sluice.sql("ALTER TABLE things RENAME TO gone");
    await sluice.drain();
    await sluice.runFor(3 * HOUR_MS, HOUR_MS);

    expect(await show()).toMatchObject({
      status: "failed",
      error: expect.stringMatching(/things/),
    });
    expect(sluice.queues.messages).toEqual([]);
    const alertsAfter = async (ms) => {
      await sluice.runFor(ms, ms);
      return (await sluice.admin("/v1/admin/status")).alerts.map(({ rule }) => rule);
    };
    expect(await alertsAfter(MINUTE_MS)).toEqual(["replay_failed"]);
    expect(await alertsAfter(HOUR_MS)).toEqual([]);
  });

  test("commits nothing more once it is cancelled", async () => {
    const { sluice, show, stall } = await rebuilding();
    const wake = await stall();
    const cancel = `${REPLAYS}/${(await show()).replayId}/cancel`;
    await sluice.admin(cancel, REASON);
    await wake();
    sluice.intercept = passThrough;
    await sluice.runFor(2 * MINUTE_MS);

    expect(await show()).toMatchObject({ status: "cancelled", done: { items: 2 } });
    expect(Object.values(await values(sluice))).toEqual([2, 4, 3, 4, 5, 6]);
    expect(await refusal(sluice, cancel, REASON)).toBe("409 conflict");
  });
});

describe("before a replay", () => {
  test.each([
    ["retry", { requests: 2, items: 2 }, { applied: 1, rejected: 1 }],
    ["rebuild", { requests: 1, items: 2 }, { applied: 1, skipped: 1 }],
  ])("a dry run of a %s writes nothing and foretells it", async (mode, extent, outcomes) => {
    const schema = z.object({ k: z.string(), a: z.int() });
    const sluice = await startThings(thingsApp(store, { schema }));
    await sluice.ingest("things", [{ k: "k", a: 1 }, {}]);
    await sendToDie(sluice, "things", { k: "dead", a: 1 });
    sluice.deploy(thingsApp(storeDouble, { schema }));
    let answer = null;
    const usage = await sluice.measure(async () => {
      answer = await sluice.admin(REPLAYS, { mode, dryRun: true });
    });

    expect([usage.rowsWritten, answer.replay, sluice.queues.messages]).toEqual([0, null, []]);
    expect(answer.preview).toMatchObject({ ...extent, sample: { tables: ["things"], calls: 0 } });
    expect(some(answer.preview.sample.outcomes)).toEqual(outcomes);
    expect(some((await replay(sluice, { mode })).outcomes)).toEqual(outcomes);
  });

  test("a slip in its scope is refused, and never widens it", async () => {
    const sluice = await startSluice();
    const time = "2026-03-01T00:00:00Z";
    for (const [slip, answer] of [
      [{ sources: "readings" }, "400 invalid_request"],
      [{ dry_run: true }, "400 invalid_request"],
      [{ source: "reading" }, "404 unknown_source"],
      [{ requestIds: [] }, "400 invalid_request"],
      [{ requestIds: ["nope"] }, "404 not_found"],
      [{ from: "yesterday" }, "400 invalid_request"],
      [{ from: time, to: time }, "400 invalid_request"],
      [{ ...REBUILD, includeIgnored: true }, "400 invalid_request"],
    ]) {
      expect(await refusal(sluice, REPLAYS, { ...RETRY, ...REASON, ...slip })).toBe(answer);
    }
    expect((await sluice.admin(REPLAYS)).replays).toEqual([]);
  });
});
