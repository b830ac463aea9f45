import { integer, numeric, real, sqliteTable, text } from "drizzle-orm/sqlite-core";
import { describe, expect, test } from "vitest";
import { target } from "../../src/sluice.ts";
import { startThings, thingsApp } from "../support/things.ts";

/** A handler for items that name their own action. */
const actingOn =
  (targets) =>
  ({ on = "rows", does, row, version }) =>
    targets[on][does](row, { version });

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
