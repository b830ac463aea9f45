import { sql } from "drizzle-orm";
import { blob, integer, primaryKey, real, sqliteTable, text } from "drizzle-orm/sqlite-core";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { id, instant, target } from "../../src/sluice.ts";
import { startSluice } from "../support/harness.ts";
import { reading, readings } from "../support/samples.ts";
import { startThings, things, thingsApp } from "../support/things.ts";

const thingRows = target(things, { key: ["k"] });
const upsertThings = thingsApp((item) => thingRows.upsert(item));

describe("rows", () => {
  test("a redelivery makes no second row, and says that nothing changed", async () => {
    const sluice = await startSluice();
    const items = readings(60, { value: 0.1 + 0.2 });
    expect((await sluice.ingest("readings", items)).counts.applied).toBe(60);
    expect((await sluice.ingest("readings", { records: items })).counts.unchanged).toBe(60);
    expect(await sluice.sql("SELECT count(*) n, max(value) v FROM readings")).toEqual([
      { n: 60, v: 0.1 + 0.2 },
    ]);
  });

  test("10,000 wide records pass the cap on bound parameters", async () => {
    const names = Array.from({ length: 60 }, (_, n) => `c${n}`);
    const columns = Object.fromEntries(names.map((name) => [name, integer(name)]));
    const wide = sqliteTable("wide", { k: integer().primaryKey(), ...columns, stamp: text() });
    const rows = target(wide, { key: ["k"] });
    const sluice = await startThings(
      thingsApp((item) => rows.upsert(item)),
      [
        `CREATE TABLE wide (k integer PRIMARY KEY, ${names.join(" integer, ")} integer, stamp text)`,
      ],
    );
    const cells = Object.fromEntries(names.map((name, n) => [name, n]));
    const items = Array.from({ length: 10_000 }, (_, k) => ({ k, ...cells }));

    expect((await sluice.ingest("things", items)).counts.applied).toBe(10_000);
    expect((await sluice.ingest("things", items.slice(0, 9))).counts.unchanged).toBe(9);
    expect(await sluice.sql("SELECT sum(c59) n FROM wide")).toEqual([{ n: 590_000 }]);
  });

  test.each([1, 500])("one key twice, in chunks of %i", async (chunkItems) => {
    const versioned = target(things, { key: ["k"], version: "integer" });
    const handle = (item) =>
      item.version ? versioned.upsert(item, { version: item.version }) : thingRows.upsert(item);
    const sluice = await startThings(thingsApp(handle, {}, { processing: { chunkItems } }));
    const { counts } = await sluice.ingest("things", [
      { k: "versioned", a: 2, version: 2 },
      { k: "versioned", a: 1, version: 1 },
      { k: "plain", a: 2 },
      { k: "plain", a: 1 },
    ]);

    expect(counts).toMatchObject({ applied: 3, stale: 1 });
    expect(await sluice.sql("SELECT k, a FROM things ORDER BY k")).toEqual([
      { k: "plain", a: 1 },
      { k: "versioned", a: 2 },
    ]);
  });

  test("of A, B, A, a delayed B does not win", async () => {
    const sluice = await startSluice();
    await sluice.ingest("readings", reading(0, { value: 1 }));
    const b = await sluice.send("readings", reading(0, { value: 2 }));
    const delayed = sluice.queues.take();
    await sluice.ingest("readings", reading(0, { value: 1 }));
    await sluice.consume(delayed);

    expect((await sluice.receipt(b)).counts.stale).toBe(1);
    expect(await sluice.sql("SELECT value FROM readings")).toEqual([{ value: 1 }]);
  });

  test('big integers keep their digits, and 7 is "7"', async () => {
    const sluice = await startSluice();
    const line = (device) => `{"deviceId":${device},"at":"2026-03-01T10:00:00Z","value":1}`;
    const devices = ["9007199254740992", "9007199254740993", "7", '"7"'];
    await sluice.ingest("readings", `[${devices.map(line)}]`);

    expect(await sluice.sql("SELECT device_id id FROM readings ORDER BY 1")).toEqual([
      { id: "7" },
      { id: "9007199254740992" },
      { id: "9007199254740993" },
    ]);
  });

  test.each([
    ["sql", "text", "2026-03-01 10:00:00"],
    ["epochSeconds", "integer", 1_772_359_200],
  ])("a row that another program keyed as %s is updated", async (format, type, stored) => {
    const at = (type === "text" ? text() : integer()).primaryKey();
    const rows = target(sqliteTable("log", { at, a: integer(), stamp: text() }), { key: ["at"] });
    const schema = z.object({ at: instant({ format }), a: z.int() });
    const sluice = await startThings(
      thingsApp((item) => rows.upsert(item), { schema }),
      [`CREATE TABLE log (at ${type} PRIMARY KEY, a integer, stamp text)`],
    );
    await sluice.sql("INSERT INTO log (at, a) VALUES (?, 1)", stored);
    await sluice.ingest("things", { at: "2026-03-01T15:00:00+05:00", a: 2 });

    expect(await sluice.sql("SELECT at, a FROM log")).toEqual([{ at: stored, a: 2 }]);
  });

  test("a null in a key is rejected, naming the column", async () => {
    const lanes = sqliteTable("lanes", { site: text(), lane: text(), stamp: text() }, (table) => [
      primaryKey({ columns: [table.site, table.lane] }),
    ]);
    const rows = target(lanes, { key: ["site", "lane"] });
    const sluice = await startThings(thingsApp((item) => rows.upsert(item)));
    const { errors } = await sluice.ingest("things", Array(2).fill({ site: "s1", lane: null }));

    expect(errors.map(({ message }) => message)).toEqual(
      Array(2).fill("The key column lane of lanes is null or missing."),
    );
  });

  test("missing leaves a column alone, and null clears it", async () => {
    const sluice = await startThings(upsertThings);
    await sluice.sql("INSERT INTO things (k, a, b) VALUES ('x', 1, 1), ('y', 1, 1)");
    await sluice.ingest("things", [
      { k: "x", a: 5 },
      { k: "y", b: null },
    ]);

    expect(await sluice.sql("SELECT a, b FROM things ORDER BY k")).toEqual([
      { a: 5, b: 1 },
      { a: 1, b: null },
    ]);
  });

  test("another writer's columns and child rows survive", async () => {
    const sluice = await startThings(upsertThings, [
      "ALTER TABLE things ADD COLUMN theirs text",
      "CREATE TABLE children (k text REFERENCES things ON DELETE CASCADE)",
      "INSERT INTO things (k, a, theirs) VALUES ('x', 1, 'kept')",
      "INSERT INTO children VALUES ('x')",
    ]);
    await sluice.ingest("things", { k: "x", a: 2 });

    expect(await sluice.sql("SELECT a, theirs FROM things JOIN children USING (k)")).toEqual([
      { a: 2, theirs: "kept" },
    ]);
  });

  test("keys and values stay text, whatever they hold", async () => {
    const sluice = await startSluice();
    const odd = ["'); DROP TABLE readings; --", 'a","b', "a\u0000b", "\\", "é😀", "[1]"];
    const items = odd.map((deviceId) => reading(0, { deviceId, label: deviceId }));
    await sluice.ingest("readings", items);

    expect((await sluice.ingest("readings", items)).counts.unchanged).toBe(odd.length);
    const rows = await sluice.sql("SELECT label FROM readings WHERE label = device_id");
    expect(rows.map(({ label }) => label).sort()).toEqual(odd.toSorted());
  });

  test("column modes and defaults behave as in a Drizzle insert", async () => {
    const { drizzle } = await import("drizzle-orm/d1");
    const modes = sqliteTable("modes", {
      k: text().primaryKey(),
      seenAt: integer({ mode: "timestamp" }),
      seenAtMs: integer({ mode: "timestamp_ms" }),
      isOn: integer({ mode: "boolean" }),
      doc: text({ mode: "json" }),
      bytes: blob({ mode: "buffer" }),
      fixed: real().default(1.5),
      computed: text().default(sql`(upper('x'))`),
      made: text().$defaultFn(() => "made"),
      touched: integer().$onUpdate(() => touches),
      stamp: text(),
    });
    let touches = 1;
    const row = { seenAt: new Date(1500), seenAtMs: new Date(1500), isOn: true, doc: { a: [1] } };
    const bytes = Buffer.from([0, 255]);
    const rows = target(modes, { key: ["k"], casing: "snake_case" });
    const sluice = await startThings(
      thingsApp(({ k }) => rows.upsert({ k, ...row, bytes })),
      [
        `CREATE TABLE modes (k text PRIMARY KEY, seen_at integer, seen_at_ms integer, is_on integer,
          doc text, bytes blob, fixed real, computed text, made text, touched integer, stamp text)`,
      ],
    );
    const orm = drizzle(sluice.database, { casing: "snake_case" });
    const stored = () => sluice.sql("SELECT *, NULL k, NULL stamp FROM modes");

    for (touches of [1, 2]) {
      const { counts } = await sluice.ingest("things", { k: "sluice" });
      await orm
        .insert(modes)
        .values({ k: "drizzle", ...row, bytes })
        .onConflictDoUpdate({ target: modes.k, set: row });
      const [ours, theirs] = await stored();
      expect(ours).toEqual({ ...theirs, touched: touches, computed: "X" });
      expect(counts.unchanged).toBe(touches - 1);
    }
  });

  test("a batch costs at most 18 rows beyond its own, and no ledger", async () => {
    const sluice = await startSluice();
    const { rowsWritten } = await sluice.measure(() => sluice.ingest("readings", readings(60)));
    // Each reading is a row and an index entry.
    expect(rowsWritten - 2 * 60).toBeLessThanOrEqual(18);
  });
});

describe("one bad item holds up nothing else", () => {
  test("schema, handler and table each reject it alone, with index and reason", async () => {
    const schema = z.object({ k: id(), a: z.int() });
    const handle = (item) => {
      if (item.a === 13) throw new Error("unlucky");
      return thingRows.upsert(item);
    };
    const sluice = await startThings(thingsApp(handle, { schema }));
    const before = await sluice.send("things", { k: "before", a: 1 });
    const items = [1, -1, "secret", 13, 2].map((a, k) => ({ k, a }));
    const receipt = await sluice.ingest("things", items);

    expect(receipt).toMatchObject({
      status: "partial",
      counts: { applied: 2, rejected: 3 },
      attempts: [{ number: 1, outcome: "finished" }],
      errors: [
        { index: 1, code: "constraint", message: "CHECK constraint failed: a >= 0, on things.a." },
        { index: 2, code: "invalid", pointer: "/a" },
        { index: 3, code: "handler_error", message: "unlucky" },
      ],
    });
    expect((await sluice.receipt(before)).status).toBe("succeeded");
    expect(await sluice.sql("SELECT count(*) n FROM things")).toEqual([{ n: 3 }]);
    expect(sluice.logs.filter((line) => line.requestId === receipt.requestId)).toEqual([
      {
        event: "attempt",
        requestId: receipt.requestId,
        source: "things",
        attempt: 1,
        counts: { received: 5, applied: 2, rejected: 3 },
        outcome: "partial",
        reason: "constraint",
      },
    ]);
  });

  test("a request of nothing but broken items stays within D1's calls", async () => {
    const sluice = await startThings(upsertThings);
    const items = Array.from({ length: 250 }, (_, k) => ({ k: `k${k}`, a: -1 }));
    const requestId = await sluice.send("things", items);

    expect((await sluice.measure(() => sluice.consume())).calls).toBeLessThan(700);
    await sluice.drain();
    expect(await sluice.receipt(requestId)).toMatchObject({
      status: "failed",
      counts: { rejected: 250 },
      attempts: [{ number: 1 }],
    });
  });

  test("a row over D1's size is rejected, although the local runtime would take it", async () => {
    const sluice = await startSluice();
    const items = [reading(0), reading(1, { label: "x".repeat(2_000_001) }), reading(2)];

    expect(await sluice.ingest("readings", items)).toMatchObject({
      counts: { applied: 2 },
      errors: [{ index: 1, code: "too_large" }],
    });
  });

  test("a handler's own zod error reads as one line", async () => {
    const sluice = await startThings(thingsApp((item) => z.object({ n: z.int() }).parse(item)));
    expect((await sluice.ingest("things", {})).errors).toMatchObject([
      { code: "handler_error", message: "/n: Invalid input: expected number, received undefined" },
    ]);
  });

  test("an async handler is told so", async () => {
    const sluice = await startThings(thingsApp(async (item) => thingRows.upsert(item)));
    expect((await sluice.ingest("things", { k: "x" })).errors[0].message).toMatch(/synchronous/);
  });
});
