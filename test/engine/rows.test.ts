import { sql } from "drizzle-orm";
import { blob, integer, primaryKey, real, sqliteTable, text } from "drizzle-orm/sqlite-core";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { options } from "../../src/app/options.ts";
import { bearer, createWorker, id, instant, source, target } from "../../src/sluice.ts";
import { failing, holding } from "../support/bindings.ts";
import { INGEST_TOKEN, startSluice } from "../support/harness.ts";
import { reading, readings } from "../support/samples.ts";
import { startThings, things, thingsApp } from "../support/things.ts";

const thingRows = target(things, { key: ["k"] });
const upsertThings = thingsApp((item) => thingRows.upsert(item));
const STORE = /INSERT INTO sluice_requests/;

describe("receive", () => {
  test("202 means stored, with nothing yet written to the target", async () => {
    const sluice = await startSluice();
    const response = await sluice.post("readings", readings(60));
    const { requestId } = await response.json();

    expect(response.status).toBe(202);
    expect(response.headers.get("location")).toBe(`/v1/requests/${requestId}`);
    expect(await sluice.sql("SELECT text FROM sluice_payloads")).toEqual([
      { text: JSON.stringify(readings(60)) },
    ]);
    expect(await sluice.sql("SELECT * FROM readings")).toEqual([]);
    expect(await sluice.receipt(requestId)).toMatchObject({
      status: "queued",
      counts: { received: 60, pending: 60 },
    });
  });

  const endless = () =>
    new ReadableStream({ pull: (stream) => stream.enqueue(new Uint8Array(65_536).fill(32)) });
  test.each([
    ["unknown_source", 404, "constructor", "[]", {}],
    ["unauthorized", 401, "readings", "[]", { authorization: "Bearer wrong" }],
    ["invalid_json", 400, "readings", '[{"value":', {}],
    ["too_deep", 400, "readings", `${"[".repeat(65)}${"]".repeat(65)}`, {}],
    ["too_many_items", 413, "readings", `[${"1,".repeat(100_000)}1]`, {}],
    ["too_large", 413, "readings", endless, {}],
  ])("%s is refused by name and stores nothing", async (code, status, name, body, headers) => {
    const sluice = await startSluice();
    const response = await sluice.post(name, body === endless ? endless() : body, headers);

    expect(response.status).toBe(status);
    expect(response.headers.get("content-type")).toBe("application/problem+json");
    expect(await response.json()).toMatchObject({ code, status });
    expect(await sluice.sql("SELECT id FROM sluice_requests")).toEqual([]);
  });

  test("a full database answers 503 with Retry-After", async () => {
    const sluice = await startSluice();
    sluice.intercept = failing(STORE, { times: 9, error: "D1_ERROR: Exceeded maximum DB size" });
    const response = await sluice.post("readings", [reading()]);

    expect(response.status).toBe(503);
    expect(response.headers.get("retry-after")).toBe("5");
    expect(sluice.queues.messages).toEqual([]);
  });

  test("a write that commits and then throws makes one request", async () => {
    const sluice = await startSluice();
    sluice.intercept = failing(STORE, { when: "after" });

    expect((await sluice.ingest("readings", readings(3))).counts.applied).toBe(3);
    expect(await sluice.sql("SELECT count(*) n FROM sluice_requests")).toEqual([{ n: 1 }]);
  });

  test("one Idempotency-Key and body make one request, also at the same moment", async () => {
    const sluice = await startSluice();
    const post = (key, body = [reading()]) =>
      sluice.post("readings", body, { "idempotency-key": key });
    const responses = await Promise.all([post("k1"), post('"k1"'), post("k1"), post("k1")]);
    const bodies = await Promise.all(responses.map((response) => response.json()));

    expect(new Set(bodies.map(({ requestId }) => requestId)).size).toBe(1);
    expect(responses.filter(({ headers }) => headers.has("idempotent-replayed"))).toHaveLength(3);
    expect(sluice.queues.messages).toHaveLength(1);
    expect((await post("k1", [reading(1)])).status).toBe(422);
    expect(await sluice.sql("SELECT count(*) n FROM sluice_payloads")).toEqual([{ n: 1 }]);
  });

  test("without the header, identical bodies are separate requests", async () => {
    const sluice = await startSluice();
    expect(await sluice.send("readings", [])).not.toBe(await sluice.send("readings", []));
  });

  test("requests that arrive during a write share the next one", async () => {
    const sluice = await startSluice();
    const burst = () => Promise.all(readings(50).map((item) => sluice.send("readings", item)));

    expect((await sluice.measure(burst)).calls).toBeLessThan(10);
    await sluice.drain();
    expect(await sluice.sql("SELECT count(*) n FROM readings")).toEqual([{ n: 50 }]);
  });

  test("a group outlives its leader", async () => {
    const sluice = await startSluice();
    const leader = holding(STORE);
    sluice.intercept = leader.intercept;
    const stuck = sluice.send("readings", reading(0));
    await leader.reached;
    const ids = await Promise.all([1, 2, 3].map((n) => sluice.send("readings", reading(n))));
    await sluice.drain();
    for (const id of ids) expect((await sluice.receipt(id)).status).toBe("succeeded");

    leader.release();
    await stuck;
    expect(await sluice.sql("SELECT count(*) n FROM sluice_requests")).toEqual([{ n: 4 }]);
  });

  test("a payload larger than a D1 row is stored whole, in parts that fit", async () => {
    const sluice = await startSluice();
    const items = readings(30, { label: `x${"😀".repeat(25_000)}${"€".repeat(40_000)}` });
    const receipt = await sluice.ingest("readings", items);
    const parts = await sluice.sql("SELECT length(CAST(text AS BLOB)) n FROM sluice_payloads");

    expect(receipt.counts.applied).toBe(30);
    expect(Math.max(...parts.map(({ n }) => n))).toBeLessThan(2_000_000);
    expect(await sluice.sql("SELECT DISTINCT label FROM readings")).toEqual([
      { label: items[0].label },
    ]);
  });
});

describe("receipt", () => {
  test("is for the source's token and the admin's, and no other", async () => {
    const other = source({ auth: bearer("OTHER"), schema: z.any(), handle: () => [] });
    const app = { sources: { ...options.sources, other } };
    const sluice = await startSluice(app, { secrets: { OTHER: "other-token" } });
    const path = `/v1/requests/${await sluice.send("readings", [])}`;
    const statusFor = async (token) =>
      (await sluice.fetch(path, { headers: { authorization: `Bearer ${token}` } })).status;

    expect(await statusFor(INGEST_TOKEN)).toBe(200);
    expect(await statusFor("other-token")).toBe(404);
    expect(await statusFor("wrong")).toBe(401);
  });

  test("Prefer: wait holds the reply until it is final, or the time is up", async () => {
    const sluice = await startSluice();
    const path = `/v1/requests/${await sluice.send("readings", [reading()])}`;
    const headers = { authorization: `Bearer ${INGEST_TOKEN}`, prefer: "respond-async, Wait=3" };
    const wait = async () => (await (await sluice.fetch(path, { headers })).json()).status;
    const start = sluice.now;
    expect(await wait()).toBe("queued");
    expect(sluice.now - start).toBe(3000);

    sluice.platform.sleep = () => sluice.drain();
    expect(await wait()).toBe("succeeded");
  });

  test("pages through errors past the first thousand", async () => {
    const sluice = await startSluice();
    const { requestId, errors, status } = await sluice.ingest("readings", Array(1001).fill({}));
    const rest = await sluice.admin(`/v1/requests/${requestId}?errorsAfter=999`);

    expect([status, errors.length]).toEqual(["failed", 1000]);
    expect(rest.errors).toMatchObject([{ index: 1000 }]);
  });
});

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

describe("a wrong configuration says what to change", () => {
  test("a missing binding is named in the answer", async () => {
    const sluice = await startSluice();
    delete sluice.env.DB;

    expect(await (await sluice.post("readings", reading())).json()).toMatchObject({
      status: 503,
      code: "not_configured",
      detail: expect.stringContaining("bindings.database"),
    });
  });

  const valid = { auth: bearer("T"), schema: z.any(), handle: () => [] };
  const bare = sqliteTable("bare", { k: text().primaryKey(), n: integer() });
  test.each([
    [() => target(things, { key: ["a"] }), /unique index on exactly these/],
    [() => target(things, { key: ["nope"] }), /no column "nope". It has: k, a, b, stamp/],
    [() => target(bare, { key: ["k"], version: "integer" }), /Add `stamp: text\("stamp"\)`/],
    [() => target(bare, { key: ["k"], stamp: "n" }), /nullable text column/],
    [() => target(things, { key: ["k"], version: "date" }), /integer, instant, text/],
    [() => source({ ...valid, auth: undefined }), /or else open\(\)/],
    [() => source({ ...valid, event: { type: "t" } }), /`event` needs `id`/],
    [() => source({ ...valid, headers: ["Authorization"] }), /stores no credentials/],
    [() => source({ ...valid, schemaVersion: { from: "v", current: 2, assume: 1 } }), /version 1/],
    [() => createWorker({ sources: { "My Source": source(valid) } }), /lower-case/],
    [() => createWorker({ sources: { a: valid } }), /made with source/],
  ])("%#", (configure, remedy) => {
    expect(configure).toThrow(remedy);
  });
});
