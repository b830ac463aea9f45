import { integer, primaryKey, sqliteTable, text } from "drizzle-orm/sqlite-core";
import { describe, expect, test } from "vitest";
import { HOUR_MS } from "../../src/base/time.ts";
import { lookup, once, target } from "../../src/sluice.ts";
import { inserts } from "../support/calls.ts";
import { startSluice } from "../support/harness.ts";
import { REASON, replay, some } from "../support/operator.ts";
import { readings } from "../support/samples.ts";
import { patched, permutations, product, refund, saved } from "../support/shop.ts";
import { startThings, thingsApp } from "../support/things.ts";

const carts = sqliteTable("carts", {
  id: text("id").primaryKey(),
  note: text("note"),
  tags: text("tags").default("none"),
  stamp: text("stamp"),
});
const lines = sqliteTable(
  "lines",
  {
    cart: text("cart")
      .notNull()
      .references(() => carts.id, { onDelete: "cascade" }),
    id: text("id").notNull(),
    size: integer("size"),
    good: integer("good"),
    stamp: text("stamp"),
  },
  (table) => [primaryKey({ columns: [table.cart, table.id] })],
);
const goods = sqliteTable("goods", {
  id: integer("id").primaryKey(),
  code: text("code").notNull().unique(),
  name: text("name").unique(),
  stamp: text("stamp"),
});
const nodes = sqliteTable("nodes", {
  id: text("id").primaryKey(),
  tree: integer("tree"),
  parent: text("parent").references(() => nodes.id),
  stamp: text("stamp"),
});
const folders = sqliteTable("folders", {
  id: text("id").primaryKey(),
  parent: text("parent").references(() => folders.id, { onDelete: "cascade" }),
  stamp: text("stamp"),
});
const pays = sqliteTable("pays", {
  id: text("id").primaryKey(),
  cart: text("cart").references(() => carts.id),
  a: integer("a"),
  b: integer("b"),
  stamp: text("stamp"),
});
const stock = sqliteTable("stock", {
  good: integer("good").primaryKey(),
  count: integer("count"),
  stamp: text("stamp"),
});

const TABLES = [
  "CREATE TABLE carts (id text COLLATE NOCASE PRIMARY KEY, note text, tags text DEFAULT 'none', stamp text)",
  `CREATE TABLE lines (
     cart text COLLATE NOCASE NOT NULL REFERENCES carts ON DELETE CASCADE, id text NOT NULL, size integer,
     good integer, other text, stamp text, PRIMARY KEY (cart, id)
   )`,
  "CREATE TABLE extras (cart text COLLATE NOCASE, line text, FOREIGN KEY (cart, line) REFERENCES lines ON DELETE CASCADE)",
  "CREATE TABLE goods (id integer PRIMARY KEY, code text NOT NULL UNIQUE, name text UNIQUE, stamp text)",
  "CREATE TABLE nodes (id text PRIMARY KEY, tree integer, parent text REFERENCES nodes, stamp text)",
  "CREATE TABLE folders (id text PRIMARY KEY, parent text REFERENCES folders ON DELETE CASCADE, stamp text)",
  "CREATE TABLE pays (id text PRIMARY KEY, cart text REFERENCES carts, a integer, b integer, stamp text)",
  "CREATE TABLE stock (good integer PRIMARY KEY, count integer, stamp text)",
];

const version = "integer";
const lineKey = { key: ["cart", "id"], scope: ["cart"], version };
const on = {
  carts: target(carts, { key: ["id"], version, merge: "columns" }),
  wholeCarts: target(carts, { key: ["id"], version }),
  lines: target(lines, lineKey),
  mergedLines: target(lines, { ...lineKey, merge: "columns" }),
  goods: target(goods, { key: ["code"] }),
  nodes: target(nodes, { key: ["id"], scope: ["tree"], version }),
  folders: target(folders, { key: ["id"], scope: [], version }),
  pays: target(pays, { key: ["id"] }),
  stock: target(stock, { key: ["good"] }),
};

/** An item is the number of a function, so that a test can write its actions in place. */
async function start(sourceOptions = {}) {
  const handlers = [];
  const app = thingsApp((n) => handlers[n](), { targets: Object.values(on), ...sourceOptions });
  const sluice = await startThings(app, TABLES);
  const run = (...items) =>
    sluice.ingest(
      "things",
      items.map((item) => handlers.push(item) - 1),
    );
  const column = async (query) => (await sluice.sql(query)).map((row) => Object.values(row).join());
  return { sluice, run, column };
}

const cart =
  (id, at = 1, fields = {}) =>
  () =>
    on.carts.upsert({ id, ...fields }, { version: at });
const dropCart = (id, at) => () => on.carts.remove({ id }, { version: at });
const list =
  (id, at, ids, rows = on.lines) =>
  () =>
    rows.replace(
      { cart: id },
      ids.map((id) => ({ id, size: at })),
      { version: at },
    );
const line =
  (cart, id, at, fields = {}, rows = on.lines) =>
  () =>
    rows.upsert({ cart, id, size: at, ...fields }, { version: at });
const goodOf = (code, options) => lookup(goods, { code }, "id", options);

/** Runs a history in every order, each on a cart of its own: in one chunk, and item by item. */
async function inEveryOrder(historyOf, query) {
  const { run, column } = await start();
  const count = permutations(historyOf("")).length;
  const orderOf = (id, n) => permutations(historyOf(id))[n];
  const ids = Array.from({ length: 2 * count }, (_, n) => `c${n}`);
  await run(...ids.map((id) => cart(id, 0)));
  await run(...ids.slice(0, count).flatMap(orderOf));
  for (const step of historyOf("").keys()) {
    await run(...ids.slice(count).map((id, n) => orderOf(id, n)[step]));
  }
  const ends = await Promise.all(ids.map((id) => column(query.replace("?", `'${id}'`))));
  return [...new Set(ends.map((rows) => rows.join(" ")))];
}

const LINES = "SELECT id, size FROM lines WHERE cart = ? ORDER BY id";
const CART = "SELECT note, tags FROM carts WHERE id = ?";

describe("replace", () => {
  test.each([
    ["a dropped child is gone", (c) => [list(c, 1, ["a", "b"]), list(c, 2, ["a"])], "a,2"],
    ["an empty list empties the scope", (c) => [list(c, 1, ["a"]), list(c, 2, [])], ""],
    [
      "a newer write survives, and an older one does not",
      (c) => [line(c, "old", 1), list(c, 2, ["a", "b"]), line(c, "new", 3), line(c, "a", 4)],
      "a,4 b,2 new,3",
    ],
    [
      "a newer remove holds",
      (c) => [list(c, 1, ["a", "b"]), () => on.lines.remove({ cart: c, id: "a" }, { version: 2 })],
      "b,1",
    ],
  ])("in any order, %s", async (_, history, end) => {
    expect(await inEveryOrder(history, LINES)).toEqual([end]);
  });

  test("with merged columns, a child keeps an older column only if no list between has dropped it", async () => {
    const rows = on.mergedLines;
    const history = (between) => (c) => [
      line(c, "a", 1, { good: 7 }, rows),
      list(c, 2, between, rows),
      list(c, 3, ["a"], rows),
    ];
    const query = "SELECT size, good FROM lines WHERE cart = ?";
    expect(await inEveryOrder(history(["a"]), query)).toEqual(["3,7"]);
    expect(await inEveryOrder(history([]), query)).toEqual(["3,"]);
  });

  test("stores one mark, and leaves a listed child its other columns and its own children", async () => {
    const { sluice, run, column } = await start();
    await run(cart("c"), list("c", 1, ["a", "b", "x"]));
    await sluice.sql("UPDATE lines SET other = 'kept'");
    await sluice.sql("INSERT INTO extras SELECT cart, id FROM lines");

    const outcomes = await run(list("c", 2, ["a"]), list("c", 2, ["a"]), list("c", 1, ["b"]));

    expect(some(outcomes.counts)).toEqual({ received: 3, applied: 1, unchanged: 1, stale: 1 });
    expect(await column("SELECT id, other FROM lines")).toEqual(["a,kept"]);
    expect(await column("SELECT line FROM extras")).toEqual(["a"]);
    expect(await column("SELECT row_id FROM sluice_tombstones")).toEqual([
      '["lines",["cart"],["c"]]',
    ]);
  });

  test("takes a scope outside the key, with children listed ahead of their parents", async () => {
    const { run, column } = await start();
    const chain = Array.from({ length: 2000 }, (_, n) => ({
      id: `n${n}`,
      parent: n ? `n${n - 1}` : null,
    }));
    const tree = (at, rows) => () => on.nodes.replace({ tree: 1 }, rows, { version: at });

    expect((await run(tree(1, chain.toReversed()))).status).toBe("succeeded");
    expect(await column("SELECT count(*) FROM nodes WHERE tree = 1")).toEqual(["2000"]);
    await run(tree(2, chain.slice(0, 1900)));
    expect(await column("SELECT count(*) FROM nodes")).toEqual(["1900"]);
  });

  test("moves a listed row off a parent that goes, and refuses a list that keeps it there", async () => {
    const { run, column } = await start();
    const tree = (at, rows) => () => on.folders.replace({}, rows, { version: at });
    await run(tree(1, [{ id: "old" }, { id: "kid", parent: "old" }]), () =>
      on.folders.upsert({ id: "leaf", parent: "kid" }, { version: 9 }),
    );
    const { errors } = await run(
      tree(2, [{ id: "kid", parent: "old" }]),
      tree(3, [{ id: "kid", parent: null }]),
    );
    expect(errors).toMatchObject([{ index: 0, code: "parent_deleted" }]);
    expect(await column("SELECT id FROM folders ORDER BY id")).toEqual(["kid", "leaf"]);
  });

  test("finds its scope and its parent under the table's collation", async () => {
    const { run, column } = await start();
    await run(() => [cart("Ann")(), list("ann", 1, ["a", "b"])()]);
    await run(list("ANN", 2, ["c"]));
    expect(await column("SELECT id FROM lines")).toEqual(["c"]);
  });

  test("that is late, and cannot name a row, takes nothing from it", async () => {
    const rows = target(stock, { key: ["good"], scope: [], version, merge: "columns" });
    const { run, column } = await start({ targets: [rows] });
    const listing = (at, good) => () => rows.replace({}, [{ good }], { version: at });
    await run(
      () => rows.upsert({ good: 7, count: 1 }, { version: 1 }),
      listing(3, 7),
      listing(2, goodOf("gone")),
    );
    expect(await column("SELECT good, count FROM stock")).toEqual(["7,1"]);
  });

  test("is not undone by a rebuild of another target's write", async () => {
    const rows = target(stock, { key: ["good"], scope: [] });
    const counts = target(
      sqliteTable("stock", { good: integer("good").primaryKey(), own: text("own") }),
      {
        key: ["good"],
        stamp: "own",
      },
    );
    const { sluice, run, column } = await start({ targets: [rows, counts] });
    await sluice.sql("ALTER TABLE stock ADD own text");
    await run(
      () => counts.upsert({ good: 7 }),
      () => rows.replace({}, []),
    );
    await run(() => rows.replace({}, []));
    await replay(sluice, { mode: "rebuild" });
    expect(await column("SELECT good FROM stock")).toEqual([]);
  });

  test("ends the wait of an older update for a row that it does not list", async () => {
    const { sluice, run } = await start();
    const update = await run(cart("c"), () =>
      on.lines.update({ cart: "c", id: "a" }, { version: 1 }),
    );
    expect(update.status).toBe("waiting");
    await run(list("c", 2, []));
    expect((await sluice.receipt(update.requestId)).counts).toMatchObject({ stale: 1, waiting: 0 });
  });

  test("is rejected with the cause if its list or scope is wrong, or too large", async () => {
    const { sluice, run, column } = await start();
    await run(cart("c"), cart("big"), list("c", 1, ["a"]));
    await sluice.sql(`
      WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 10000)
      INSERT INTO lines (cart, id) SELECT 'big', i FROM n`);
    const replace = (scope, rows) => () => on.lines.replace(scope, rows, { version: 2 });

    const { errors, counts } = await run(
      replace({ cart: "c" }, undefined),
      replace({}, []),
      replace({ cart: "c" }, [{ cart: "d", id: "a" }]),
      () => on.carts.replace({}, [], { version: 2 }),
      replace({ cart: "big" }, []),
      list("c", 2, ["a", "b"]),
    );

    expect(errors.map(({ message }) => message)).toEqual(
      ["needs a list", "exactly these: [cart]", "another cart", "option `scope`", "a snapshot"].map(
        (words) => expect.stringContaining(words),
      ),
    );
    expect(counts.applied).toBe(1);
    expect(await column("SELECT count(*) FROM lines")).toEqual(["10003"]);
  });

  test("the trace names the list that dropped a row, and reset-stamp frees a frozen scope", async () => {
    const { sluice, run, column } = await start();
    const { requestId } = await run(cart("c"), list("c", 9e15, []));
    const trace = await sluice.admin("/v1/admin/trace/row?table=lines&key=cart=c&key=id=a");
    expect(trace.writers).toMatchObject([{ action: "replace", requestId, index: 1 }]);

    await sluice.admin("/v1/admin/rows/reset-stamp", {
      ...REASON,
      table: "lines",
      key: ["cart=c", "id=a"],
    });
    await run(list("c", 2, ["a"]));
    expect(await column("SELECT id FROM lines")).toEqual(["a"]);
  });

  test("the doctor asks for an index on a scope, and its remedy works", async () => {
    const { sluice } = await start();
    const faults = async () =>
      (await sluice.admin("/v1/admin/doctor")).findings.filter(
        ({ check, status }) => check === "target" && status !== "ok",
      );
    const [fault, ...others] = await faults();
    expect([fault.subject, fault.detail, others]).toEqual([
      "nodes",
      "No index starts with the scope tree.",
      [],
    ]);
    await sluice.sql(/CREATE INDEX.*\)/.exec(fault.remedy)[0]);
    expect(await faults()).toEqual([]);
  });
});

describe("merged columns", () => {
  test.each([
    [
      "each ends at its newest write",
      (c) => [
        cart(c, 1, { note: "a", tags: "a" }),
        cart(c, 2, { tags: "b" }),
        cart(c, 3, { note: "c" }),
      ],
      "c,b",
    ],
    [
      "a delete covers all that came before it",
      (c) => [cart(c, 1, { note: "a", tags: "a" }), dropCart(c, 2), cart(c, 3, { note: "c" })],
      "c,none",
    ],
    [
      "a last delete leaves no row",
      (c) => [cart(c, 1, { note: "a" }), cart(c, 2, { tags: "b" }), dropCart(c, 3)],
      "",
    ],
    [
      "of two deletes the later counts",
      (c) => [dropCart(c, 1), cart(c, 2, { tags: "b" }), dropCart(c, 3), cart(c, 4, { note: "d" })],
      "d,none",
    ],
  ])("in any order, %s", async (_, history, end) => {
    expect(await inEveryOrder(history, CART)).toEqual([end]);
  });

  test("a target switches to them, and back, with its stamps in force", async () => {
    const { sluice, run, column } = await start();
    const whole = (at, note) => () => on.wholeCarts.upsert({ id: "c", note }, { version: at });
    const first = await run(whole(3, "three"));

    const { counts, requestId } = await run(
      cart("c", 2, { note: "two" }),
      cart("c", 5, { tags: "five" }),
    );
    expect(counts).toMatchObject({ stale: 1, applied: 1 });
    const { writers } = await sluice.admin("/v1/admin/trace/row?table=carts&key=c");
    expect(writers.map((writer) => [writer.requestId, writer.columns])).toEqual([
      [requestId, ["tags"]],
      [first.requestId, ["note"]],
    ]);
    await run(cart("c", 4, { note: "four", tags: "four" }));
    expect(await column("SELECT note, tags FROM carts")).toEqual(["four,five"]);
    expect((await run(whole(4, "late"), whole(6, "six"))).counts).toMatchObject({
      stale: 1,
      applied: 1,
    });
  });
});

describe("a foreign key", () => {
  test("has a child wait for its parent, whom the trace names", async () => {
    const sluice = await startSluice();
    const { requestId, status } = await sluice.ingest("orders", [refund("7", "r", 50)]);
    expect(status).toBe("waiting");
    const trace = await sluice.admin("/v1/admin/trace?source=orders&entity=7");
    expect(trace.arrivals).toMatchObject([{ waitsFor: { table: "orders", key: { id: "7" } } }]);

    await sluice.ingest("orders", [saved("7", 1, [])]);
    expect((await sluice.receipt(requestId)).status).toBe("succeeded");
    expect(await sluice.sql("SELECT id, order_id FROM refunds")).toEqual([
      { id: "r", order_id: "7" },
    ]);
  });

  test("needs no wait for a parent in the same item or chunk, on either side", async () => {
    const { sluice, run, column } = await start();
    const node = (id, parent) => on.nodes.upsert({ id, parent }, { version: 1 });
    const usage = await sluice.measure(() =>
      run(
        () => [line("c", "a", 1)(), cart("c")()],
        line("d", "a", 1),
        cart("d"),
        () => [node("x", "y"), node("y", "x"), node("self", "self")],
      ),
    );
    expect(await column("SELECT cart FROM lines UNION ALL SELECT count(*) FROM nodes")).toEqual([
      "c",
      "d",
      "3",
    ]);
    expect(usage.calls).toBeLessThanOrEqual(6);
  });

  test("to a deleted parent makes the child stale or rejected at once", async () => {
    const { sluice, run } = await start();
    const early = await run(line("c", "early", 1));
    await run(dropCart("c", 5));
    expect((await sluice.receipt(early.requestId)).counts).toMatchObject({ stale: 1 });

    const late = await run(() => [cart("c", 1)(), list("c", 1, ["a"])()], line("c", "b", 6));
    expect(late.counts).toMatchObject({ stale: 1, rejected: 1 });
    expect(late.errors).toMatchObject([
      { code: "parent_deleted", message: 'lines.cart is "c", and that row of carts was deleted.' },
    ]);
  });

  test("to a parent that a list as new as the child lacks is rejected, and otherwise waits", async () => {
    const leaves = sqliteTable("leaves", {
      id: text("id")
        .primaryKey()
        .references(() => roots.id),
      stamp: text("stamp"),
    });
    const roots = sqliteTable("things", { id: text("k").primaryKey(), stamp: text("stamp") });
    const rootRows = target(roots, { key: ["id"], scope: [], version });
    const leafRows = target(leaves, { key: ["id"], version });
    const { sluice, run } = await start({ targets: [rootRows, leafRows] });
    await sluice.sql("CREATE TABLE leaves (id text PRIMARY KEY REFERENCES things, stamp text)");

    await run(() => rootRows.replace({}, [], { version: 2 }));
    const { counts } = await run(
      ...[2, 3].map((at) => () => leafRows.upsert({ id: "a" }, { version: at })),
    );
    expect(counts).toMatchObject({ rejected: 1, waiting: 1 });
  });

  test("an insert that waited is not overtaken by a later one, unless that was added to", async () => {
    const { sluice, run, column } = await start();
    const insert = (id, size) => () => on.lines.insert({ cart: "c", id, size });
    const first = await run(insert("a", 1), insert("b", 1));
    await run(cart("c"), insert("a", 2), insert("b", 2), () =>
      once("more", on.lines.add({ cart: "c", id: "b" }, { size: 10 })),
    );

    expect(await column("SELECT id, size FROM lines")).toEqual(["a,1", "b,12"]);
    expect((await sluice.receipt(first.requestId)).counts).toMatchObject({
      applied: 1,
      unchanged: 1,
    });
    expect(await column("SELECT item_index FROM sluice_items WHERE tie")).toEqual(["1"]);
  });

  test("writes that waited end as if they had not, whatever has passed them", async () => {
    const { run, column } = await start();
    const pay = (does, id, fields) => () => on.pays[does]({ id, ...fields });
    await run(pay("upsert", "p"));
    await run(
      pay("update", "p", { cart: "c", a: 1, b: 1 }),
      ...["q", "r", "s"].map((id) => pay("insert", id, { cart: "c", a: 1 })),
    );
    await run(
      pay("update", "p", { b: 2 }),
      pay("insert", "q", { a: 2, b: 2 }),
      pay("insert", "r", { a: 2 }),
      pay("update", "r", { b: 3 }),
      pay("upsert", "s", { b: 3 }),
    );
    await run(cart("c"));
    expect(await column("SELECT id, cart, a, b FROM pays ORDER BY id")).toEqual([
      "p,c,1,2",
      "q,c,1,",
      "r,c,1,3",
      "s,c,1,3",
    ]);
  });

  test("a child that may be newer than its parent's delete is never dropped in silence", async () => {
    const { sluice, run } = await start();
    const { requestId } = await run(line("c", "a", 5), () =>
      on.lines.insert({ cart: "c", id: "b" }),
    );
    await run(dropCart("c", 2));
    expect((await sluice.receipt(requestId)).counts).toMatchObject({ rejected: 2 });
  });

  test("that a lookup fills from a third table waits too", async () => {
    const { run, column } = await start();
    await run(() => on.goods.upsert({ code: "x", name: "c" }));
    const { status } = await run(() =>
      on.pays.upsert({ id: "p", cart: lookup(goods, { code: "x" }, "name") }),
    );
    await run(cart("c"));
    expect([status, await column("SELECT cart FROM pays")]).toEqual(["waiting", ["c"]]);
  });

  test("a delete that cascades further than D1 allows is rejected alone", async () => {
    const { sluice, run } = await start();
    await run(cart("c"));
    await sluice.sql(`CREATE TABLE chain (
      n integer PRIMARY KEY, up REFERENCES chain ON DELETE CASCADE, cart REFERENCES carts ON DELETE CASCADE
    )`);
    await sluice.sql(`
      WITH RECURSIVE up (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM up WHERE n < 1100)
      INSERT INTO chain SELECT n, nullif(n - 1, -1), iif(n = 0, 'c', NULL) FROM up`);
    const { counts } = await run(dropCart("c", 2), cart("d"));
    await sluice.sql("UPDATE chain SET up = NULL");
    expect(counts).toMatchObject({ rejected: 1, applied: 1 });
  });

  test("deletes that cascade among 600 items do not split the chunk", async () => {
    const { sluice, run, column } = await start();
    const ids = Array.from({ length: 200 }, (_, n) => `c${n}`);
    await run(...ids.flatMap((id) => [cart(id), list(id, 1, ["a"])]));
    const insert = (id) => () => on.lines.upsert({ cart: id, id: "b" }, { version: 3 });
    const usage = await sluice.measure(() =>
      run(...ids.flatMap((id) => [dropCart(id, 2), cart(id, 3), insert(id)])),
    );
    expect(await column("SELECT id, count(*) FROM lines GROUP BY id")).toEqual(["b,200"]);
    expect(usage.calls).toBeLessThanOrEqual(6);
  });
});

describe("a lookup", () => {
  const good = (code, more) => () => on.goods.upsert({ code, ...more });
  const GOODS = "SELECT id, good FROM lines ORDER BY id";

  test("waits for its row, by any unique key, or gives null", async () => {
    const { sluice, run, column } = await start();
    const first = await run(
      cart("c"),
      line("c", "a", 1, { good: goodOf("x") }),
      line("c", "b", 1, { good: lookup(goods, { name: "why" }, "id") }),
      line("c", "n", 1, { good: goodOf("x", { ifMissing: "null" }) }),
    );
    expect(first.counts).toMatchObject({ applied: 2, waiting: 2 });
    await run(good("x", { id: 7 }), good("y", { id: 8, name: "why" }));
    expect(await column(GOODS)).toEqual(["a,7", "b,8", "n,"]);
    expect((await sluice.receipt(first.requestId)).status).toBe("succeeded");
  });

  test("finds within minutes a row that another program writes, and is rejected if none comes", async () => {
    const { sluice, run, column } = await start({ targets: [on.carts, on.lines], waitHours: 1 });
    const { requestId } = await run(
      cart("c"),
      ...["x", "y"].map((id) => line("c", id, 1, { good: goodOf(id) })),
    );
    await sluice.sql("INSERT INTO goods (id, code) VALUES (7, 'x')");
    await sluice.runFor(60_000);
    expect(await column(GOODS)).toEqual(["x,7"]);
    await sluice.runFor(HOUR_MS, HOUR_MS);
    expect((await sluice.receipt(requestId)).errors).toMatchObject([
      { code: "wait_expired", message: expect.stringContaining("goods (code)") },
    ]);
  });

  test("sees what earlier items of its chunk did, even an id that the database gives", async () => {
    const { run, column } = await start();
    await run(cart("c"), good("x", { id: 7, name: "old" }));
    const named = (id, name) =>
      line("c", id, 1, { good: lookup(goods, { name }, "id", { ifMissing: "null" }) });
    const { status } = await run(
      named("a", "old"),
      good("x", { name: "new" }),
      named("b", "old"),
      named("c", "new"),
      good("y", { name: "generated" }),
      named("d", "generated"),
    );
    expect([status, await column(GOODS)]).toEqual(["succeeded", ["a,7", "b,", "c,7", "d,8"]]);
  });

  test("does not see a row that a cascade in its chunk has taken", async () => {
    const { run, column } = await start();
    await run(cart("c"), line("c", "a", 7));
    const count = lookup(lines, { cart: "c", id: "a" }, "size", { ifMissing: "null" });
    await run(dropCart("c", 8), () => on.stock.upsert({ good: 1, count }));
    expect(await column("SELECT good, count FROM stock")).toEqual(["1,"]);
  });

  test("may give a key, and says so if its own item would have to come first", async () => {
    const { run, column } = await start();
    const count = (code, count) => () => on.stock.upsert({ good: goodOf(code), count });
    await run(good("x", { id: 7 }));
    const { errors } = await run(count("x", 1), count("x", 2), good("y"), count("y", 3), () => [
      good("z")(),
      count("z", 4)(),
    ]);
    expect(await column("SELECT good, count FROM stock")).toEqual(["7,2", "8,3"]);
    expect(errors).toMatchObject([
      { index: 4, message: expect.stringContaining("this same item") },
    ]);
  });

  test("holds up no stale write, and is refused anywhere but in a column", async () => {
    const { run } = await start();
    const { counts, errors } = await run(
      cart("c"),
      list("c", 2, []),
      line("c", "a", 1, { good: goodOf("never") }),
      () => on.carts.upsert({ id: `${goodOf("x")}` }, { version: 1 }),
      () => line("c", "a", 3, { good: lookup(lines, { size: 1 }, "good") })(),
    );
    expect(counts).toMatchObject({ stale: 1, waiting: 0 });
    expect(errors.map(({ message }) => message)).toEqual([
      expect.stringContaining("the whole value of a column"),
      expect.stringContaining("[size] is not unique in lines"),
    ]);
  });

  test("is guarded: a row that changes before the commit is read again", async () => {
    const { sluice, run, column } = await start();
    await run(cart("c"), good("x", { id: 7 }));
    sluice.intercept = async (call, proceed) => {
      if (inserts("lines")(call)) await sluice.sql("UPDATE goods SET id = 9");
      return proceed();
    };
    await run(line("c", "a", 1, { good: goodOf("x") }));
    expect(await column(GOODS)).toEqual(["a,9"]);
  });
});

describe("the shop", () => {
  const catalogue = ["a", "b", "c", "d", "e"];
  const dump = (sluice) =>
    Promise.all(
      ["products", "orders", "order_lines", "refunds"].map((name) =>
        sluice.sql(`SELECT * FROM ${name}`),
      ),
    );

  test("takes about as many calls for 1,000 orders of five lines as for 6,000 plain rows", async () => {
    const sluice = await startSluice();
    await sluice.ingest(
      "products",
      catalogue.map((id) => product(id)),
    );
    // The messages of the calls to the CRM are left out.
    sluice.env.DELIVERY_QUEUE = { sendBatch: async () => {} };
    const orders = (at, ids) => Array.from({ length: 1000 }, (_, n) => saved(`o${n}`, at, ids));

    const plain = await sluice.measure(() => sluice.ingest("readings", readings(6000)));
    const made = await sluice.measure(() => sluice.ingest("orders", orders(1, catalogue)));
    const changed = await sluice.measure(() =>
      sluice.ingest("orders", orders(2, catalogue.slice(1))),
    );

    expect(
      await sluice.sql("SELECT count(*) AS n, min(quantity) AS least FROM order_lines"),
    ).toEqual([{ n: 4000, least: 2 }]);
    expect(Math.max(made.calls, changed.calls)).toBeLessThanOrEqual(3 * plain.calls);
  });

  test("is unchanged by a rebuild, though a product has left the catalogue", async () => {
    const sluice = await startSluice();
    await sluice.ingest("orders", [
      patched("7", 3, { note: "gift" }),
      refund("7", "r", 5),
      saved("7", 2, ["a", "e"]),
    ]);
    await sluice.ingest(
      "products",
      catalogue.map((id) => product(id)),
    );
    await sluice.ingest("orders", [saved("7", 1, ["a", "b"]), patched("7", 4, { status: "paid" })]);
    await sluice.ingest(
      "products",
      catalogue.slice(0, 4).map((id) => product(id)),
    );
    const before = await dump(sluice);
    expect(before.map(({ length }) => length)).toEqual([4, 1, 2, 1]);

    const { outcomes } = await replay(sluice, { mode: "rebuild" });

    expect(await dump(sluice)).toEqual(before);
    expect(outcomes).toMatchObject({ applied: 0, rejected: 0 });
  });
});
