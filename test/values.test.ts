import { blob, integer, numeric, real, sqliteTable, text } from "drizzle-orm/sqlite-core";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { bearer, source, target } from "../src/sluice.ts";
import { startSluice } from "./support/harness.ts";

const cells = sqliteTable("cells", {
  k: text("k").primaryKey(),
  whole: integer("whole"),
  huge: numeric("huge", { mode: "bigint" }),
  measure: real("measure"),
  note: text("note"),
  doc: text("doc", { mode: "json" }),
  seenAt: integer("seen_at", { mode: "timestamp" }),
  bytes: blob("bytes", { mode: "buffer" }),
  stamp: text("stamp"),
});
const CELLS = `CREATE TABLE cells (
  k text PRIMARY KEY, whole integer, huge numeric, measure real, note text, doc text,
  seen_at integer, bytes blob, stamp text
)`;
const cellRows = target(cells, { key: ["k"] });

/** By default, each item is a row of `cells`. */
async function start(options = {}) {
  const handle = (item) => cellRows.upsert({ k: "a", ...item });
  const hook = source({ auth: bearer("INGEST_TOKEN"), schema: z.any(), handle, ...options });
  const sluice = await startSluice({ sources: { hook } }, { tables: [CELLS] });
  return {
    sluice,
    ingest: (body, headers) => sluice.ingest("hook", body, headers),
    column: async (sql) =>
      (await sluice.sql(`SELECT ${sql} AS v FROM cells ORDER BY k`)).map(({ v }) => v),
    messages: async () =>
      (await sluice.sql("SELECT message FROM sluice_items WHERE outcome = 'rejected'")).map(
        ({ message }) => message,
      ),
  };
}

describe("a column", () => {
  test("of integers holds all of 64 bits", async () => {
    const { ingest, column } = await start();
    await ingest('[{"whole":9223372036854775807},{"k":"b","whole":"-9223372036854775808"}]');
    expect(await column("quote(whole)")).toEqual(["9223372036854775807", "-9223372036854775808"]);
  });

  test("rejects a number that it would store as another", async () => {
    const { ingest, column, messages } = await start();
    const endless = "9".repeat(400);
    const wholes = ["9223372036854775808", "-9223372036854775809", "1e19", endless];
    const items = [
      ...wholes.flatMap((whole) => [`{"whole":${whole}}`, `{"whole":"${whole}"}`]),
      '{"huge":9223372036854775808}',
      `{"measure":${endless}}`,
    ];
    expect((await ingest(`[${items}]`)).counts.rejected).toBe(items.length);
    expect(await column("k")).toEqual([]);
    expect((await messages())[0]).toMatch(/cells.whole cannot hold 9223372036854775808.*64 bits/);
  });

  test("says what it was given and what it takes", async () => {
    const { ingest, messages } = await start();
    await ingest('[{"note":{}},{"seenAt":"today"},{"measure":1e999},{"bytes":[1]}]');
    expect(await messages()).toEqual([
      "The column cells.note cannot hold an object. It takes text.",
      "The column cells.seen_at cannot hold text. It takes a valid Date.",
      "The column cells.measure cannot hold the number Infinity. It takes a finite number.",
      "The column cells.bytes cannot hold a list. It takes bytes.",
    ]);
  });
});

describe("half of a surrogate pair", () => {
  test("is rejected in a key, where replacing it would merge rows", async () => {
    const { ingest, column, messages } = await start();
    await ingest([{ k: "a\ud83d" }, { k: "a\ud83e" }, { k: "a😀" }]);
    expect(await column("k")).toEqual(["a😀"]);
    expect(await messages()).toEqual(Array(2).fill(expect.stringMatching(/cells.k .*surrogate/)));
  });

  test("stays an escape in a JSON column", async () => {
    const { ingest, column } = await start();
    await ingest({ doc: ["cut \ud83d"] });
    expect((await ingest({ doc: ["cut \ud83d"] })).counts.unchanged).toBe(1);
    expect(await column("doc")).toEqual(['["cut \\ud83d"]']);
  });
});
