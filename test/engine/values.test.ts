import { blob, integer, numeric, real, sqliteTable, text } from "drizzle-orm/sqlite-core";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { bearer, decimal, destination, id, once, source, target } from "../../src/sluice.ts";
import { startSluice } from "../support/harness.ts";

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
async function start(options = {}, destinations = {}) {
  const handle = (item) => cellRows.upsert({ k: "a", ...item });
  const hook = source({ auth: bearer("INGEST_TOKEN"), schema: z.any(), handle, ...options });
  const sluice = await startSluice(
    { sources: { hook }, destinations },
    { tables: [CELLS], secrets: { PARTNER_URL: "https://partner.test/hook" } },
  );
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

describe("a long whole number", () => {
  test("is stored by z.number(), beside an id that stays exact", async () => {
    const schema = z.object({ k: id(), measure: z.number(), whole: z.number() });
    const { ingest, column } = await start({ schema });
    const body = '{"k":9007199254740993,"measure":9007199254740993,"whole":10000000000000000}';
    await ingest(body);
    expect((await ingest(body)).counts.unchanged).toBe(1);
    expect(await column("k || ' ' || whole")).toEqual(["9007199254740993 10000000000000000"]);
    expect(await column("measure")).toEqual([9007199254740992]);
  });

  test.for(["9007199254740993", "9007199254740993.0", "9.007199254740993e15"])(
    "%s is rejected wherever its rounded digits would pass for exact",
    async (n) => {
      const uses = [
        (n) => cellRows.upsert({ k: `order-${n}` }),
        (n) => cellRows.upsert({ k: "a", whole: n }),
        (n) => cellRows.upsert({ k: "a", note: n }),
        (n) => once("fact", cellRows.upsert({ k: "a", doc: { n } })),
        (n) => once(["paid", n], []),
      ];
      const { ingest, messages } = await start({
        schema: z.object({ use: z.int(), n: z.number() }),
        handle: ({ use, n }) => uses[use](n),
      });
      await ingest(`[${uses.map((_, use) => `{"use":${use},"n":-${n}}`)}]`);
      expect(await messages()).toEqual(
        uses.map(() => expect.stringContaining("id() or z.union([z.int(), z.bigint()])")),
      );
    },
  );

  test("is not assumed of a measurement with an exponent", async () => {
    const { ingest } = await start({
      schema: z.object({ n: z.number() }),
      handle: ({ n }) => cellRows.upsert({ k: "a", note: n }),
    });

    expect((await ingest('{"n":6.0221407599999999e+23}')).counts.applied).toBe(1);
  });

  test("tells two events apart by its exact digits", async () => {
    const schema = z.object({ measure: z.number() });
    const { ingest, sluice } = await start({ schema, event: { id: "id" } });
    await ingest('[{"id":1,"measure":9007199254740993},{"id":1,"measure":9007199254740992}]');
    expect(await sluice.sql("SELECT code FROM sluice_items")).toEqual([
      { code: null },
      { code: "conflict" },
    ]);
  });
});

describe("decimal()", () => {
  test("keeps every digit, also of a field that a lift moved", async () => {
    const { ingest, column } = await start({
      schema: z.object({ note: decimal() }),
      schemaVersion: { from: "v", current: 2, lift: { 1: ({ price }) => ({ note: price }) } },
    });
    await ingest('{"v":1,"price":12345678901234.56789}');
    expect((await ingest('{"v":2,"note":"12345678901234.567890"}')).counts.unchanged).toBe(1);
    expect(await column("note")).toEqual(["12345678901234.56789"]);
  });

  test("keeps every digit of a CloudEvent", async () => {
    const schema = z.object({ data: decimal() }).transform(({ data }) => ({ note: data }));
    const { ingest, column } = await start({ schema, cloudEvents: true });
    await ingest('{"specversion":"1.0","id":"1","source":"/a","data":12345678901234.56789}');
    expect(await column("note")).toEqual(["12345678901234.56789"]);
  });
});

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

  test("is stored as valid UTF-8, and a resend is unchanged", async () => {
    const { ingest, column } = await start();
    const item = { note: "cut \ud83d \\ud83d" };
    await ingest(item);
    expect((await ingest(item)).counts.unchanged).toBe(1);
    expect(await column("hex(note)")).toEqual(["63757420EFBFBD205C7564383364"]);
  });

  test("is valid UTF-8 in Sluice's own tables, and merges no events or business keys", async () => {
    const partner = destination({ url: "PARTNER_URL", unsigned: true });
    const { ingest, sluice } = await start(
      {
        event: { id: "id", type: "id", entity: "id" },
        schema: z.record(z.string(), z.string()),
        handle: ({ id }) => once(id, partner.send({ id }, { name: id })),
      },
      { partner },
    );
    const items = [{ id: "\ud83d" }, { id: "\ud83e" }, { id: "\ud83f", "\ud83d": 1 }];
    expect((await ingest(items)).counts).toMatchObject({ applied: 2, rejected: 1 });
    expect((await ingest(items)).counts).toMatchObject({ duplicate: 2, rejected: 1 });
    for (const table of ["items", "events", "business_keys", "deliveries"]) {
      const columns = await sluice.sql(`SELECT name FROM pragma_table_info('sluice_${table}')`);
      const all = columns.map(({ name }) => `hex("${name}")`).join(" || ");
      const rows = await sluice.sql(`SELECT ${all} AS bytes FROM sluice_${table}`);
      expect(rows.length).toBeGreaterThan(1);
      // UTF-8 has no ED A0 to ED BF, which is how SQLite would write a surrogate.
      for (const { bytes } of rows) expect(bytes).not.toMatch(/^(..)*ED[AB]/);
    }
  });

  test("stays an escape in a JSON column", async () => {
    const { ingest, column } = await start();
    await ingest({ doc: ["cut \ud83d"] });
    expect((await ingest({ doc: ["cut \ud83d"] })).counts.unchanged).toBe(1);
    expect(await column("doc")).toEqual(['["cut \\ud83d"]']);
  });
});
