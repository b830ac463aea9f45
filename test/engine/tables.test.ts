import {
  blob,
  integer,
  numeric,
  primaryKey,
  real,
  sqliteTable,
  text,
} from "drizzle-orm/sqlite-core";
import { describe, expect, test } from "vitest";
import { target } from "../../src/sluice.ts";
import { holding } from "../support/bindings.ts";
import { startThings, things, thingsApp } from "../support/things.ts";

const thingRows = target(things, { key: ["k"] });

/** A handler for items that name their own action. */
const actingOn =
  (targets) =>
  ({ on = "rows", does, row, version }) =>
    targets[on][does](row, { version });

describe("a key that the table spells in several ways", () => {
  const users = sqliteTable("users", {
    email: text("email").primaryKey(),
    name: text("name"),
    stamp: text("stamp"),
  });
  const USERS = "CREATE TABLE users (email text PRIMARY KEY COLLATE NOCASE, name text, stamp text)";
  const rows = target(users, { key: ["email"], version: "integer" });

  test.each([
    ["upsert", "update"],
    ["upsert", "remove"],
    ["update", "update"],
  ])("keeps a newer %s against an older %s in the same chunk", async (newer, older) => {
    const sluice = await startThings(thingsApp(actingOn({ rows })), [USERS]);
    await sluice.sql("INSERT INTO users (email) VALUES ('a@x')");
    await sluice.ingest("things", [
      { does: newer, row: { email: "A@x", name: "new" }, version: 2 },
      { does: older, row: { email: "a@X", name: "old" }, version: 1 },
    ]);
    expect(await sluice.sql("SELECT name FROM users")).toEqual([{ name: "new" }]);
  });

  test("keeps the newest of two updates, whichever comes first", async () => {
    const sluice = await startThings(thingsApp(actingOn({ rows })), [USERS]);
    await sluice.sql("INSERT INTO users (email) VALUES ('a@x')");
    await sluice.ingest("things", [
      { does: "update", row: { email: "A@x", name: "old" }, version: 1 },
      { does: "update", row: { email: "a@X", name: "new" }, version: 2 },
    ]);
    expect(await sluice.sql("SELECT name FROM users")).toEqual([{ name: "new" }]);
  });

  test("loses no amount that is added", async () => {
    const table = sqliteTable("credits", { email: text("email").primaryKey(), n: integer("n") });
    const credits = target(table, { key: ["email"] });
    const app = thingsApp(({ email, n }) => credits.add({ email }, { n }), { event: { id: "n" } });
    const sluice = await startThings(app, [
      "CREATE TABLE credits (email text PRIMARY KEY COLLATE NOCASE, n integer)",
      "INSERT INTO credits VALUES ('a@x', 0)",
    ]);
    await sluice.ingest("things", [
      { email: "A@x", n: 1 },
      { email: "a@X", n: 10 },
    ]);
    expect(await sluice.sql("SELECT n FROM credits")).toEqual([{ n: 11 }]);
  });
});

describe("numbers", () => {
  test("add works on a numeric column", async () => {
    const table = sqliteTable("totals", {
      k: text("k").primaryKey(),
      sum: numeric("sum", { mode: "number" }),
    });
    const totals = target(table, { key: ["k"] });
    const app = thingsApp(({ sum }) => totals.add({ k: "a" }, { sum }), { event: { id: "id" } });
    const sluice = await startThings(app, [
      "CREATE TABLE totals (k text PRIMARY KEY, sum numeric)",
    ]);
    await sluice.ingest("things", [
      { id: 1, sum: 2.5 },
      { id: 2, sum: 4 },
    ]);
    expect(await sluice.sql("SELECT sum FROM totals")).toEqual([{ sum: 6.5 }]);
  });

  test("a numeric column has one row and one tombstone for 7, 7.0 and 007", async () => {
    const table = sqliteTable("prices", {
      n: numeric("n").primaryKey(),
      price: numeric("price"),
      stamp: text("stamp"),
    });
    const rows = target(table, { key: ["n"], version: "integer" });
    const sluice = await startThings(thingsApp(actingOn({ rows })), [
      "CREATE TABLE prices (n numeric PRIMARY KEY, price numeric, stamp text)",
    ]);
    const { counts } = await sluice.ingest("things", [
      { does: "remove", row: { n: "7.0" }, version: 2 },
      { does: "upsert", row: { n: "007" }, version: 1 },
      { does: "upsert", row: { n: "8", price: "1.50" }, version: 1 },
    ]);
    const again = await sluice.ingest("things", [
      { does: "upsert", row: { n: "8", price: "1.50" }, version: 1 },
    ]);
    expect(await sluice.sql("SELECT n, price FROM prices")).toEqual([{ n: 8, price: 1.5 }]);
    expect([counts.stale, again.counts.unchanged]).toEqual([1, 1]);
  });

  test("reals of everyday size keep every bit", async () => {
    const table = sqliteTable("reals", {
      k: integer("k").primaryKey(),
      v: real("v"),
      stamp: text("stamp"),
    });
    const rows = target(table, { key: ["k"] });
    const sluice = await startThings(
      thingsApp((item) => rows.upsert(item)),
      ["CREATE TABLE reals (k integer PRIMARY KEY, v real, stamp text)"],
    );
    const items = Array.from({ length: 400 }, (_, k) => ({
      k,
      v: Math.sin(k + 1) * 10 ** ((k % 40) - 20),
    }));
    await sluice.ingest("things", items);
    expect(await sluice.sql("SELECT k, v FROM reals ORDER BY k")).toEqual(items);
    expect((await sluice.ingest("things", items)).counts.unchanged).toBe(400);
  });
});

describe("tables as users have them", () => {
  test.each([
    ["a rowid", { k: integer("k").primaryKey() }, "k integer PRIMARY KEY", "9007199254740993"],
    ["a real", { k: real("k").primaryKey() }, "k real PRIMARY KEY", "1.5e-7"],
    [
      "odd text",
      { k: text("k").primaryKey() },
      "k text PRIMARY KEY",
      '"é\\u0000😀\\ud800\\u2028\\\\\\"\\u007f/"',
    ],
    ["a blob", { k: blob("k", { mode: "json" }).primaryKey() }, "k blob PRIMARY KEY", '{"a":1}'],
  ])("%s as key is waited for, written, removed and kept removed", async (_, key, column, k) => {
    const table = sqliteTable("odd", { ...key, v: integer("v"), stamp: text("stamp") });
    const rows = target(table, { key: ["k"], version: "integer" });
    const sluice = await startThings(thingsApp(actingOn({ rows })), [
      `CREATE TABLE odd (${column}, v integer, stamp text)`,
    ]);
    const act = async (does, v) => {
      await sluice.ingest("things", `{"does":"${does}","version":${v},"row":{"k":${k},"v":${v}}}`);
      return (await sluice.sql("SELECT v FROM odd")).map((row) => row.v);
    };
    expect(await act("update", 2)).toEqual([]);
    expect(await act("upsert", 1)).toEqual([2]);
    expect(await act("remove", 4)).toEqual([]);
    expect(await act("upsert", 3)).toEqual([]);
  });

  test("100 columns are inserted, compared and updated", async () => {
    const names = Array.from({ length: 98 }, (_, n) => `column_number_${n}`);
    const columns = Object.fromEntries(names.map((name) => [name, integer(name)]));
    const table = sqliteTable("wide", {
      k: text("k").primaryKey(),
      ...columns,
      stamp: text("stamp"),
    });
    const rows = target(table, { key: ["k"] });
    const sluice = await startThings(thingsApp(actingOn({ rows })), [
      `CREATE TABLE wide (k text PRIMARY KEY, ${names.join(" integer, ")} integer, stamp text)`,
    ]);
    const row = { k: "a", ...Object.fromEntries(names.map((name, n) => [name, n])) };
    const first = await sluice.ingest("things", { does: "upsert", row });
    const second = await sluice.ingest("things", { does: "update", row });
    expect([first.counts.applied, second.counts.unchanged]).toEqual([1, 1]);
  });

  test.each([
    ["text", "integer"],
    ["integer", "text"],
  ])("a key of %s and %s finds its rows by index", async (first, second) => {
    const types = { text, integer };
    const table = sqliteTable(
      "pairs",
      { a: types[first]("a"), b: types[second]("b"), v: integer("v"), stamp: text("stamp") },
      ({ a, b }) => [primaryKey({ columns: [a, b] })],
    );
    const rows = target(table, { key: ["a", "b"] });
    const sluice = await startThings(thingsApp(actingOn({ rows })), [
      `CREATE TABLE pairs (a ${first}, b ${second}, v integer, stamp text, PRIMARY KEY (a, b))`,
      `WITH RECURSIVE n (b) AS (SELECT 1 UNION ALL SELECT b + 1 FROM n WHERE b < 3000)
       INSERT INTO pairs (a, b) SELECT 1, b FROM n`,
    ]);
    for (const does of ["upsert", "update", "remove"]) {
      const item = { does, row: { a: 1, b: 7, v: 1 } };
      const { rowsRead } = await sluice.measure(() => sluice.ingest("things", item));
      expect(rowsRead, does).toBeLessThan(300);
    }
    expect(await sluice.sql("SELECT count(*) AS n FROM pairs")).toEqual([{ n: 2999 }]);
  });

  test("text that an index on JSON cannot read is rejected alone", async () => {
    const table = sqliteTable("notes", {
      k: text("k").primaryKey(),
      data: text("data"),
      stamp: text("stamp"),
    });
    const rows = target(table, { key: ["k"] });
    const sluice = await startThings(
      thingsApp((item) => rows.upsert(item)),
      [
        "CREATE TABLE notes (k text PRIMARY KEY, data text, stamp text)",
        "CREATE INDEX notes_owner ON notes (data ->> 'owner')",
      ],
    );
    const receipt = await sluice.ingest("things", [
      { k: "a", data: "{}" },
      { k: "b", data: "{" },
      { k: "c", data: "{}" },
    ]);
    expect(receipt.counts).toMatchObject({ applied: 2, rejected: 1 });
    expect(receipt.errors).toMatchObject([{ index: 1, code: "constraint" }]);
  });
});

describe("a delete that cascades", () => {
  const carts = sqliteTable("carts", { id: text("id").primaryKey(), stamp: text("stamp") });
  const lines = sqliteTable("lines", {
    id: text("id").primaryKey(),
    cart: text("cart").references(() => carts.id, { onDelete: "cascade" }),
    stamp: text("stamp"),
  });
  const handle = actingOn({
    carts: target(carts, { key: ["id"] }),
    lines: target(lines, { key: ["id"] }),
  });
  const cart = (does, id) => ({ on: "carts", does, row: { id } });
  const line = (does, id, cart) => ({ on: "lines", does, row: { id, cart } });

  test.each([
    [
      "a later write",
      [
        line("upsert", "x", "b"),
        cart("remove", "a"),
        cart("upsert", "a"),
        line("upsert", "l", "a"),
      ],
    ],
    ["a later insert", [cart("remove", "a"), cart("upsert", "a"), line("insert", "l", "a")]],
    ["an earlier move", [cart("remove", "c"), line("update", "l", "b"), cart("remove", "a")]],
  ])("does not take %s of the same chunk with it", async (_, items) => {
    const sluice = await startThings(thingsApp(handle), [
      "CREATE TABLE carts (id text PRIMARY KEY, stamp text)",
      "CREATE TABLE lines (id text PRIMARY KEY, cart text REFERENCES carts ON DELETE CASCADE, stamp text)",
      "INSERT INTO carts (id) VALUES ('a'), ('b'), ('c')",
      "INSERT INTO lines (id, cart) VALUES ('l', 'a')",
    ]);
    const { counts } = await sluice.ingest("things", items);
    expect(await sluice.sql("SELECT id FROM lines WHERE id = 'l'")).toEqual([{ id: "l" }]);
    expect(counts.applied).toBe(items.length);
  });
});

describe("time", () => {
  const upsert = (item) => thingRows.upsert(item);
  const batch = (name, length) => Array.from({ length }, (_, n) => ({ k: `${name}${n}` }));

  test("a slow turn ends before the leases of the requests that wait in it", async () => {
    const processing = { chunkItems: 1, pauseMs: 5000 };
    const sluice = await startThings(thingsApp(upsert, {}, { processing }));
    await sluice.send("things", batch("a", 15));
    const last = await sluice.send("things", batch("b", 1));
    const startedAt = sluice.now;
    await sluice.consume();
    expect(sluice.now - startedAt).toBeLessThan(60_000);
    await sluice.drain();
    expect(await sluice.receipt(last)).toMatchObject({
      status: "succeeded",
      attempts: [{ outcome: "finished" }],
    });
  });

  test("a lease that ends while the batch is being read still counts as a crash", async () => {
    const sluice = await startThings(thingsApp(upsert));
    const crash = async (name) => {
      const id = await sluice.send("things", batch(name, 1));
      const messages = sluice.queues.take();
      const hold = holding(/INSERT INTO "things"/);
      sluice.intercept = hold.intercept;
      sluice.consume(messages);
      await hold.reached;
      return { id, messages };
    };
    const first = await crash("a");
    sluice.advance(10);
    const second = await crash("b");
    sluice.advance(59_995);
    sluice.intercept = (call, proceed) => {
      if (/UPDATE sluice_requests/.test(call.text)) sluice.advance(20);
      return proceed();
    };
    await sluice.consume([...first.messages, ...second.messages]);
    await sluice.drain();
    expect((await sluice.receipt(second.id)).attempts).toMatchObject([
      { outcome: "crashed" },
      { outcome: "finished" },
    ]);
  });

  test("giving way to a flood that is barely a burst takes few calls", async () => {
    const sluice = await startThings(thingsApp(upsert, {}, { processing: { giveWayMs: 30_000 } }));
    const id = await sluice.send("things", batch("a", 1));
    // However long it waits, the fortieth newest request came 190 ms ago.
    let looks = 0;
    sluice.intercept = async (call, proceed) => {
      if (!/max\(seq\)/.test(call.text)) return proceed();
      const results = looks++ === 0 ? await proceed() : [{ meta: {} }];
      results.at(-1).results = [{ receivedAt: sluice.now - 190 }];
      return results;
    };
    await sluice.drain();
    expect(looks).toBeLessThan(400);
    expect((await sluice.receipt(id)).status).toBe("succeeded");
  });
});
