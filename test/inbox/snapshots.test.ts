import { integer, primaryKey, sqliteTable, text } from "drizzle-orm/sqlite-core";
import { describe, expect, test } from "vitest";
import { DAY_MS, MINUTE_MS } from "../../src/base/time.ts";
import { target } from "../../src/sluice.ts";
import { inserts } from "../support/calls.ts";
import { ADMIN_TOKEN, startSluice } from "../support/harness.ts";
import { REASON, refusal, replay, sendToDie, some } from "../support/operator.ts";
import { patched, product, refund, saved } from "../support/shop.ts";
import { startThings, thingsApp } from "../support/things.ts";

const products = (ids: string) => [...ids].map((id) => product(id));
const idsIn = async (sluice) =>
  (await sluice.sql("SELECT id FROM products ORDER BY id")).map(({ id }) => id).join("");

async function startWith(ids: string) {
  const sluice = await startSluice();
  await sluice.ingest("products", products(ids));
  return sluice;
}

async function alertsOf(sluice) {
  await sluice.runFor(MINUTE_MS);
  const { alerts } = await sluice.admin("/v1/admin/status");
  return alerts.filter(({ rule }) => rule === "held_snapshots");
}

async function trial(sluice, path, body) {
  const init = { method: "POST", headers: { authorization: `Bearer ${ADMIN_TOKEN}` } };
  return (
    await sluice.fetch(`/v1/admin/sources/${path}`, { ...init, body: JSON.stringify(body) })
  ).json();
}

describe("a snapshot", () => {
  test("deletes the rows that it lacks, and counts them apart from its items", async () => {
    const sluice = await startWith("abcd");
    const receipt = await sluice.ingest("products", products("abe"));

    expect(await idsIn(sluice)).toBe("abe");
    expect(some(receipt.counts)).toEqual({ received: 3, applied: 1, unchanged: 2 });
    expect(receipt).toMatchObject({
      status: "succeeded",
      snapshot: { status: "done", deleted: 2 },
    });
    expect(await sluice.sql("SELECT row_id FROM sluice_tombstones")).toHaveLength(1);
  });

  test("that is processed after a newer one neither deletes nor revives anything", async () => {
    const sluice = await startWith("abcd");
    const requestId = await sendToDie(sluice, "products", products("abd"));
    await sluice.ingest("products", products("abce"));

    await replay(sluice, { mode: "retry" });
    await replay(sluice, { mode: "rebuild" });

    expect(await idsIn(sluice)).toBe("abce");
    expect(await sluice.receipt(requestId)).toMatchObject({
      status: "succeeded",
      counts: { stale: 3 },
      snapshot: { status: "superseded", deleted: 0 },
    });
  });

  test.each([
    ["empty", [], "abcd", ""],
    ["rejected_items", [...products("abc"), { id: "d" }], "abcd", "abc"],
    ["too_many_deletes", products("a"), "abcd", "a"],
    ["too_many_deletes", products("vwxyz"), "abcdvwxyz", "vwxyz"],
  ])(
    "that is held as %s deletes nothing until it is confirmed",
    async (reason, items, held, confirmed) => {
      const sluice = await startWith("abcd");
      const { requestId, status, snapshot } = await sluice.ingest("products", items);

      expect([status, await idsIn(sluice)]).toEqual(["partial", held]);
      expect(snapshot).toMatchObject({ status: "held", deleted: 0, hold: { reason } });
      expect(snapshot.hold.message).toContain("of the 4 rows");
      expect(await alertsOf(sluice)).toMatchObject([{ subject: { name: "products" } }]);
      await sluice.runFor(400 * DAY_MS, 200 * DAY_MS);
      expect((await sluice.admin("/v1/admin/snapshots")).snapshots).toMatchObject([{ requestId }]);

      const confirm = [`/v1/admin/snapshots/${requestId}/confirm`, REASON] as const;
      await sluice.admin(...confirm);
      await sluice.drain();
      expect(await idsIn(sluice)).toBe(confirmed);
      expect((await sluice.receipt(requestId)).snapshot).toMatchObject({
        status: "done",
        deleted: snapshot.lacking,
      });
      expect(await refusal(sluice, ...confirm)).toBe("409 conflict");
      expect(await alertsOf(sluice)).toEqual([]);
    },
  );

  test("that is held ends with a newer one, a dismissal, or the repair of its item", async () => {
    const sluice = await startWith("abcd");
    const statusOf = async ({ requestId }) => (await sluice.receipt(requestId)).snapshot.status;

    const overtaken = await sluice.ingest("products", []);
    await sluice.ingest("products", products("abcd"));
    const dismissed = await sluice.ingest("products", []);
    await sluice.admin(`/v1/admin/snapshots/${dismissed.requestId}/dismiss`, REASON);
    const repaired = await sluice.ingest("products", [...products("ab"), { id: "c" }]);
    const edit = JSON.stringify(product("c"));
    await sluice.admin(`/v1/admin/requests/${repaired.requestId}/items/2/resubmit`, {
      ...REASON,
      edit,
    });
    await sluice.drain();

    expect(await Promise.all([overtaken, dismissed, repaired].map(statusOf))).toEqual([
      "superseded",
      "dismissed",
      "done",
    ]);
    expect([await idsIn(sluice), await alertsOf(sluice)]).toEqual(["abc", []]);
  });

  test("with all the wrong ids is held however often it comes, and after a dismissal", async () => {
    const sluice = await startWith("abcd");
    const { requestId } = await sluice.ingest("products", products("vwxyz"));
    const again = await sluice.ingest("products", products("vwxyz"));
    await sluice.admin(`/v1/admin/snapshots/${requestId}/dismiss`, REASON);
    const third = await sluice.ingest("products", products("vwxyz"));
    expect([again, third]).toMatchObject(
      Array(2).fill({ snapshot: { status: "held", rows: 4, lacking: 4 } }),
    );
  });

  test("of a tree is held if a delete would cascade to a row that it has", async () => {
    const tree = sqliteTable("tree", {
      id: text("id").primaryKey(),
      up: text("up").references(() => tree.id, { onDelete: "cascade" }),
      stamp: text("stamp"),
    });
    const rows = target(tree, { key: ["id"], scope: [] });
    const sluice = await startThings(
      thingsApp((row) => rows.upsert(row), { snapshot: { of: rows }, targets: [rows] }),
      [
        "CREATE TABLE tree (id text PRIMARY KEY, up text REFERENCES tree ON DELETE CASCADE, stamp text)",
      ],
    );
    await sluice.ingest("things", [{ id: "p" }, { id: "k", up: "p" }]);
    expect((await sluice.ingest("things", [{ id: "k", up: "p" }])).snapshot.hold.reason).toBe(
      "constraint",
    );
    expect(await sluice.sql("SELECT id FROM tree")).toHaveLength(2);
  });

  test("is held, with the cause, if a row cannot be deleted", async () => {
    const sluice = await startWith("abcd");
    await sluice.sql("CREATE TABLE reviews (product text REFERENCES products)");
    await sluice.sql("INSERT INTO reviews VALUES ('d')");
    const { requestId, snapshot } = await sluice.ingest("products", products("abc"));
    expect(snapshot).toMatchObject({
      deleted: 0,
      hold: { message: expect.stringContaining("FOREIGN KEY") },
    });

    await sluice.sql("DROP TABLE reviews");
    await sluice.admin(`/v1/admin/snapshots/${requestId}/confirm`, REASON);
    await sluice.drain();
    expect(await idsIn(sluice)).toBe("abc");
  });

  test("is foretold by a preview, and compared whole by reconcile", async () => {
    const sluice = await startWith("abcd");
    expect((await trial(sluice, "products/preview", products("abe"))).snapshot).toEqual({
      status: "done",
      rows: 4,
      lacking: 2,
      deleted: 2,
      hold: null,
    });
    expect((await trial(sluice, "products/preview", products("a"))).snapshot.hold.reason).toBe(
      "too_many_deletes",
    );
    expect((await trial(sluice, "products/reconcile", products("abcd"))).clean).toBe(true);

    const { extra, missing, resend } = await trial(sluice, "products/reconcile", products("abce"));
    expect([extra, missing]).toMatchObject([[{ key: { id: "d" } }], [{ key: { id: "e" } }]]);
    await sluice.ingest("products", resend);
    expect(await idsIn(sluice)).toBe("abce");
  });
});

test("reconcile is clean for a shop's own events, and finds a line that they do not list", async () => {
  const sluice = await startWith("ab");
  const events = [
    saved("7", 2, ["a"]),
    refund("7", "r", 5),
    patched("7", 3, { note: "x" }),
    saved("7", 1, ["a", "b"]),
  ];
  await sluice.ingest("orders", events);
  expect((await trial(sluice, "orders/reconcile", events)).clean).toBe(true);
  expect((await trial(sluice, "orders/reconcile", [refund("7", "r", 5)])).clean).toBe(true);

  await sluice.sql("INSERT INTO order_lines VALUES ('7', 'z', 'a', 1, NULL)");
  await sluice.sql("UPDATE order_lines SET product_id = 'b' WHERE line_id = 'a'");
  expect(await trial(sluice, "orders/reconcile", events)).toMatchObject({
    extra: [{ key: { line_id: "z" } }],
    differing: [{ columns: [{ column: "product_id", expected: "a", actual: "b" }] }],
  });
});

describe("a snapshot of a scope that a header names, with a version in its envelope", () => {
  const shelves = sqliteTable(
    "shelves",
    { store: integer("store").notNull(), item: integer("item").notNull(), stamp: text("stamp") },
    (table) => [primaryKey({ columns: [table.store, table.item] })],
  );
  const rows = target(shelves, { key: ["store", "item"], scope: ["store"], version: "integer" });
  const snapshot = {
    of: rows,
    scope: { store: { header: "X-Store" } },
    version: { envelope: "asOf" },
  };
  const upsert = (item, { headers, envelope }) =>
    rows.upsert({ store: Number(headers["x-store"]), item }, { version: envelope.asOf });

  async function start(handle = upsert, more = {}) {
    const app = thingsApp(handle, {
      items: "items",
      snapshot: { ...snapshot, ...more },
      targets: [rows],
    });
    const sluice = await startThings(app, [
      "CREATE TABLE shelves (store integer, item integer, stamp text, PRIMARY KEY (store, item))",
    ]);
    const post = (store, asOf, items) =>
      sluice.ingest("things", { asOf, items }, store ? { "x-store": store } : {});
    const shelf = async () =>
      (await sluice.sql("SELECT store || ':' || item AS row FROM shelves ORDER BY 1")).map(
        ({ row }) => row,
      );
    return { sluice, post, shelf };
  }

  test("leaves other scopes alone, and gives way to a newer version that came first", async () => {
    const { post, shelf } = await start(upsert, { maxDeleteShare: 1 });
    await post("1", 1, [1, 2, 3]);
    await post("2", 1, [1, 2]);
    await post("1", 5, [3]);
    expect((await post("1", 4, [1, 4])).snapshot.status).toBe("superseded");
    expect(await shelf()).toEqual(["1:3", "2:1", "2:2"]);
  });

  test("reads and deletes a bounded number of rows in each call", async () => {
    const { sluice, post } = await start();
    const items = Array.from({ length: 9000 }, (_, n) => n);
    await post("1", 1, items);
    const reads = [];
    sluice.intercept = async (call, proceed) => {
      const before = sluice.usage.rowsRead;
      const result = await proceed();
      reads.push(sluice.usage.rowsRead - before);
      // Only the calls after the last item count.
      if (inserts("shelves")(call)) reads.length = 0;
      return result;
    };

    const { snapshot } = await post(
      "1",
      2,
      items.filter((n) => n % 3 > 0),
    );

    expect(snapshot).toMatchObject({ status: "done", rows: 9000, deleted: 3000 });
    expect(await sluice.sql("SELECT count(*) AS n FROM shelves WHERE item % 3 > 0")).toEqual(
      await sluice.sql("SELECT count(*) AS n FROM shelves"),
    );
    expect(reads.length).toBeGreaterThanOrEqual(10);
    expect(Math.max(...reads)).toBeLessThan(7000);
  });

  test("needs an index that goes on with the key, as the doctor says", async () => {
    const things = sqliteTable("things", {
      k: text("k").primaryKey(),
      a: integer("a"),
      stamp: text("stamp"),
    });
    const of = target(things, { key: ["k"], scope: ["a"] });
    const app = thingsApp(upsert, {
      snapshot: { of, scope: { a: { header: "X-A" } } },
      targets: [of],
    });
    const sluice = await startThings(app, ["CREATE INDEX things_a ON things (a)"]);
    const { findings } = await sluice.admin("/v1/admin/doctor");
    expect(findings.find(({ check }) => check === "target").remedy).toContain(
      'ON "things" ("a", "k")',
    );
  });

  test("cannot be confirmed if it names no scope", async () => {
    const { sluice, post } = await start();
    const { requestId, snapshot } = await post(null, 1, []);
    expect(snapshot.hold).toEqual({
      reason: "no_scope",
      message: expect.stringContaining("header X-Store"),
    });
    expect(await refusal(sluice, `/v1/admin/snapshots/${requestId}/confirm`, REASON)).toBe(
      "409 conflict",
    );
  });

  test.each([
    ["own version", (item) => rows.upsert({ store: 1, item }, { version: 0 })],
    ["request's scope", (item) => rows.upsert({ store: 2, item }, { version: 1 })],
    ["upsert()", (item) => rows.insert({ store: 1, item })],
  ])("rejects a write that lacks the %s, since its row would be deleted", async (words, handle) => {
    const { post } = await start(handle);
    expect((await post("1", 1, [1])).errors[0].message).toContain(words);
  });

  test.each([
    [{ scope: {} }, "exactly these: [store]"],
    [{ version: undefined }, "`snapshot.version` needs"],
    [{ version: "asOf" }, "belong to the request"],
    [{ maxDeleteShare: 50 }, "from 0 to 1"],
  ])("is refused at the start with %j", (more, words) => {
    expect(() => thingsApp(upsert, { items: "items", snapshot: { ...snapshot, ...more } })).toThrow(
      words,
    );
  });
});
