import { blob, integer, primaryKey, real, sqliteTable, text } from "drizzle-orm/sqlite-core";
import { describe, expect, test } from "vitest";
import { target } from "../../src/sluice.ts";
import { startThings, thingsApp } from "../support/things.ts";

/** A handler for items that name their own action. */
const actingOn =
  (targets) =>
  ({ on = "rows", does, row, version }) =>
    targets[on][does](row, { version });

describe("tables as users have them", () => {
  test.each([
    ["a rowid", { k: integer("k").primaryKey() }, "k integer PRIMARY KEY", "9007199254740993"],
    ["a real", { k: real("k").primaryKey() }, "k real PRIMARY KEY", "1.5e-7"],
    [
      "odd text",
      { k: text("k").primaryKey() },
      "k text PRIMARY KEY",
      '"é\\u0000😀\\ufffd\\u2028\\\\\\"\\u007f/"',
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
