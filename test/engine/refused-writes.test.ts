import { integer, real, sqliteTable, text } from "drizzle-orm/sqlite-core";
import { describe, expect, test } from "vitest";
import { once, target } from "../../src/sluice.ts";
import { holding, passThrough } from "../support/bindings.ts";
import { writes } from "../support/calls.ts";
import { deadLetterGroups, REASON, replay, some } from "../support/operator.ts";
import { startThings, things, thingsApp } from "../support/things.ts";

const rows = target(things, { key: ["k"] });

describe("a constraint's rejection names table and column", () => {
  const parts = target(
    sqliteTable("parts", {
      id: text("id").primaryKey(),
      thing: text("thing"),
      size: integer("size"),
      code: text("code"),
      stamp: text("stamp"),
    }),
    { key: ["id"] },
  );
  const PARTS = [
    `CREATE TABLE parts (
       id text PRIMARY KEY, thing text REFERENCES things, -- check (not one)
       size integer, code text UNIQUE, stamp text,
       CONSTRAINT "sane" CHECK("parts"."size" < 10 AND code <> ')')
     )`,
  ];
  const app = thingsApp(({ part, thing, remove }) => [
    thing && rows.upsert(thing),
    part && parts.upsert(part),
    remove && rows.remove({ k: remove }),
  ]);

  test.for([
    [{ thing: { k: "x", a: -1 } }, "CHECK constraint failed: a >= 0, on things.a."],
    [{ part: { id: "q", size: 10 } }, "CHECK constraint failed: sane, on parts.size, parts.code."],
    [{ part: { id: "q", code: "c" } }, "UNIQUE constraint failed: parts.code"],
    [{ part: { id: "q", thing: "7" } }, 'parts.thing is "7", and things has no such row.'],
    [{ remove: "t" }, "After this item, parts.thing would name a row that things does not have."],
  ])("%j", async ([item, message]) => {
    const sluice = await startThings(app, PARTS);
    await sluice.ingest("things", { thing: { k: "t" }, part: { id: "p", thing: "t", code: "c" } });

    const { errors } = await sluice.ingest("things", item);
    expect(errors).toMatchObject([{ code: "constraint", message }]);
  });

  test("children of different missing parents are one group of dead letters", async () => {
    const sluice = await startThings(app, PARTS);
    await sluice.ingest(
      "things",
      ["x", "y"].map((id) => ({ part: { id, thing: id } })),
    );

    expect(await deadLetterGroups(sluice)).toMatchObject([{ count: 2 }]);
  });

  test("a row that is too large is told the limit", async () => {
    const sluice = await startThings(app, PARTS);
    const { errors } = await sluice.ingest("things", { part: { id: "p", code: "x".repeat(2e6) } });

    expect(errors).toMatchObject([
      { code: "too_large", message: expect.stringMatching(/parts.*2,000,000 bytes/) },
    ]);
  });
});

describe("a changed kind of version", () => {
  const ordered = sqliteTable("ordered", {
    k: text("k").primaryKey(),
    a: integer("a"),
    stamp: text("stamp"),
  });
  const ORDERED = ["CREATE TABLE ordered (k text PRIMARY KEY, a integer, stamp text)"];
  const VALUES = { integer: 5, instant: "2026-03-01T10:00:00Z", text: "b" };
  const appOf = (kinds) => {
    const own = target(ordered, { key: ["k"], version: kinds });
    const version = { version: kinds.map((kind) => VALUES[kind]) };
    const handle = ({ k, a }) => (a ? own.upsert({ k, a }, version) : own.remove({ k }, version));
    return thingsApp(handle, { targets: [own] });
  };

  test.for([
    [["integer"], ["instant"]],
    [["instant"], ["integer"]],
    [["integer"], ["text"]],
    [
      ["instant", "text"],
      ["instant", "integer"],
    ],
  ])("from %j to %j rejects the item, and the doctor finds it", async ([before, after]) => {
    const sluice = await startThings(appOf(before), ORDERED);
    await sluice.ingest("things", [{ k: "row", a: 1 }, { k: "removed" }]);
    sluice.deploy(appOf(after));

    const { counts, errors } = await sluice.ingest(
      "things",
      ["row", "removed", "new"].map((k) => ({ k, a: 2 })),
    );

    expect(some(counts)).toEqual({ received: 3, rejected: 2, applied: 1 });
    expect(errors[0]).toMatchObject({
      code: "version_mismatch",
      message: expect.stringMatching(/ordered\.stamp.*new stamp column/),
    });
    const { findings } = await sluice.admin("/v1/admin/doctor");
    expect(findings.filter(({ subject }) => subject === "ordered")).toMatchObject([
      { status: "failed", detail: expect.stringContaining(`kind ${before.join(", ")}`) },
    ]);
  });

  test("a new stamp column, rebuilt during a pause, keeps late data out", async () => {
    const table = sqliteTable("ordered", {
      k: text("k").primaryKey(),
      a: integer("a"),
      stamp: text("stamp"),
      timed: text("timed"),
    });
    const appWith = (options, versionOf) => {
      const own = target(table, { key: ["k"], ...options });
      return thingsApp(({ a }) => own.upsert({ k: "row", a }, { version: versionOf(a) }), {
        targets: [own],
      });
    };
    const sluice = await startThings(
      appWith({ version: "integer" }, (a) => a),
      [...ORDERED, "ALTER TABLE ordered ADD timed text"],
    );
    await sluice.ingest("things", { a: 2 });
    await sluice.admin("/v1/admin/pause", { kind: "source", name: "things", ...REASON });
    sluice.deploy(appWith({ version: "instant", stamp: "timed" }, (a) => new Date(a * 1000)));
    const late = await sluice.send("things", { a: 1 });
    await replay(sluice, { mode: "rebuild", source: "things" });
    await sluice.admin("/v1/admin/resume", { kind: "source", name: "things", ...REASON });
    await sluice.drain();

    expect((await sluice.receipt(late)).counts.stale).toBe(1);
    expect(await sluice.sql("SELECT a FROM ordered")).toEqual([{ a: 2 }]);
  });

  test("a tuple may grow at its end", async () => {
    const sluice = await startThings(appOf(["instant"]), ORDERED);
    await sluice.ingest("things", { k: "row", a: 1 });
    sluice.deploy(appOf(["instant", "integer"]));

    expect((await sluice.ingest("things", { k: "row", a: 2 })).counts.applied).toBe(1);
  });

  test("a version that was dropped would make every write stale, and is rejected too", async () => {
    const sluice = await startThings(thingsApp((item) => rows.upsert(item), { targets: [rows] }));
    await sluice.sql("INSERT INTO things (k, stamp) VALUES ('row', 'p115,#0000000000001.000000')");

    expect((await sluice.ingest("things", { k: "row", a: 1 })).errors).toMatchObject([
      { code: "version_mismatch" },
    ]);
  });
});

describe("add", () => {
  const totals = target(
    sqliteTable("totals", { k: text("k").primaryKey(), n: integer("n"), x: real("x") }),
    { key: ["k"] },
  );
  const app = thingsApp(({ id, ...amounts }) => once(id, totals.add({ k: "k" }, amounts)));
  const start = (n, x = 0) =>
    startThings(app, [
      "CREATE TABLE totals (k text PRIMARY KEY, n integer, x real)",
      `INSERT INTO totals VALUES ('k', ${n}, ${x})`,
    ]);
  const total = async (sluice) => (await sluice.sql("SELECT quote(n) n, x FROM totals"))[0];

  test.for([
    ["9223372036854775805", 1, "9223372036854775807"],
    ["-9223372036854775806", -1, "-9223372036854775808"],
  ])("stays exact up to 64 bits, and is rejected past them: %s", async ([from, n, to]) => {
    const sluice = await start(from);
    const { errors } = await sluice.ingest(
      "things",
      [1, 2, 3].map((id) => ({ id, n })),
    );

    expect(errors).toMatchObject([
      { index: 2, message: expect.stringMatching(/totals\.n.*64-bit/) },
    ]);
    expect((await total(sluice)).n).toBe(to);
  });

  test("never makes Infinity", async () => {
    const sluice = await start(0, 1e308);
    expect((await sluice.ingest("things", { id: 1, x: 1e308 })).status).toBe("failed");
    expect((await total(sluice)).x).toBeLessThan(Number.POSITIVE_INFINITY);
  });

  test("two consumers cannot overflow a total between them", async () => {
    const sluice = await start("9223372036854775806");
    const slow = await sluice.send("things", { id: 1, n: 1 });
    const hold = holding(writes("totals"));
    sluice.intercept = hold.intercept;
    const consuming = sluice.consume();
    await hold.reached;
    sluice.intercept = passThrough;
    await sluice.ingest("things", { id: 2, n: 1 });
    hold.release();
    await consuming;

    expect((await sluice.receipt(slow)).status).toBe("failed");
    expect((await total(sluice)).n).toBe("9223372036854775807");
  });
});

test("the doctor reports a missing column once, however many targets share its table", async () => {
  const twice = sqliteTable("twice", {
    k: text("k").primaryKey(),
    a: integer("a"),
    one: text("one"),
    two: text("two"),
  });
  const targets = ["one", "two"].map((stamp) => target(twice, { key: ["k"], stamp }));
  const app = thingsApp((item) => targets.map((own) => own.upsert(item)), { targets });
  const sluice = await startThings(app, ["CREATE TABLE twice (k text PRIMARY KEY, one text)"]);

  const { findings } = await sluice.admin("/v1/admin/doctor");
  expect(findings.filter(({ subject }) => subject === "twice").map(({ detail }) => detail)).toEqual(
    ["The column a is missing.", "The stamp column two is missing."],
  );
});
