import { sql } from "drizzle-orm";
import { integer, sqliteTable, text } from "drizzle-orm/sqlite-core";
import { describe, expect, test } from "vitest";
import { options } from "../../src/app/options.ts";
import { MINUTE_MS, SECOND_MS } from "../../src/base/time.ts";
import { target } from "../../src/sluice.ts";
import { failing, passThrough } from "../support/bindings.ts";
import { usesDatabase, writes } from "../support/calls.ts";
import { startSluice } from "../support/harness.ts";
import { some } from "../support/operator.ts";
import { changed, created, reading, readings } from "../support/samples.ts";
import { startThings, things, thingsApp } from "../support/things.ts";

const OVERLOADED = "D1_ERROR: D1 DB is overloaded. Too many requests queued.";
const rows = target(things, { key: ["k"] });
const list = (length, make) => Array.from({ length }, (_, n) => make(n));
const count = async (sluice, from) => (await sluice.sql(`SELECT count(*) n FROM ${from}`))[0].n;

/** Sends one request, and returns its receipt with what processing it took. */
async function process(sluice, source, items) {
  const requestId = await sluice.send(source, items);
  let statements = 0;
  sluice.intercept = (call, proceed) => {
    statements += call.statements.length;
    return proceed();
  };
  const usage = await sluice.measure(() => sluice.drain());
  sluice.intercept = passThrough;
  return { ...(await sluice.receipt(requestId)), ...usage, statements };
}

describe("a lone request takes four calls", () => {
  test.for([
    ["readings", readings(60), 135],
    ["purchases", [created("p"), changed("p", 2, "packed")], 26],
  ])("%s, and again when it is resent", async ([source, items, mostRows]) => {
    const sluice = await startSluice();
    for (let copy = 0; copy < 2; copy++) {
      const { calls, rowsWritten } = await sluice.measure(async () => {
        await sluice.send(source, items);
        await sluice.drain();
      });
      expect(calls).toBe(4);
      expect(rowsWritten).toBeLessThanOrEqual(mostRows);
    }
  });
});

describe("rows that are presumed new", () => {
  const twoRequests = async (sluice, items) => {
    await sluice.send("things", { k: "other" });
    return process(sluice, "things", items);
  };
  const versioned = target(things, { key: ["k"], version: "integer" });
  const app = thingsApp(({ does = "upsert", version = 1, ...row }) =>
    versioned[does](row, { version }),
  );

  test("are not read", async () => {
    expect((await twoRequests(await startThings(app), { k: "new" })).calls).toBe(2);
  });

  test.for([
    ["a newer row", { version: 2, a: 2 }, "stale", [{ a: 2 }]],
    ["a newer tombstone", { version: 2, does: "remove" }, "stale", []],
    ["a waiter", { version: 2, does: "update", a: 2 }, "applied", [{ a: 2 }]],
  ])("still meet %s", async ([, earlier, outcome, ending]) => {
    const sluice = await startThings(app);
    const k = 'é"\\';
    await sluice.ingest("things", { k, ...earlier });
    sluice.deploy(app);

    expect((await twoRequests(sluice, { k, a: 1 })).counts[outcome]).toBe(1);
    expect(await sluice.sql("SELECT a FROM things WHERE k <> 'other'")).toEqual(ending);
  });
});

test("chunks shrink while D1 reports that they take long, and grow again", async () => {
  const sluice = await startSluice();
  const sizes = [];
  let msPerItem = 0.2;
  sluice.intercept = async (call, proceed) => {
    const results = await proceed();
    const position = call.statements.findIndex(({ table }) => table === "readings");
    if (position < 0) return results;
    const items = results[position].meta.changes;
    sizes.push(items);
    for (const [at, { meta }] of results.entries()) meta.duration = at ? 0 : items * msPerItem;
    if (sizes.length === 5) msPerItem = 0.001;
    return results;
  };
  await sluice.ingest("readings", readings(10_000));

  expect(sizes).toEqual([3000, 1500, 750, 500, 500, 500, 1000, 2000, 250]);
});

describe("a failure does not multiply the load", () => {
  test.for([
    ["the commit", writes("readings"), { error: OVERLOADED }],
    ["the claim", usesDatabase, { error: OVERLOADED }],
    ["a claim that has landed", usesDatabase, { when: "after" }],
  ])("100 requests still share their calls after %s fails", async ([, call, fault]) => {
    const draws = [0.2, 0.8];
    const sluice = await startSluice(options, { platform: { random: () => draws.reverse()[0] } });
    await Promise.all(readings(100).map((item) => sluice.send("readings", item)));
    sluice.intercept = failing(call, fault);

    const { calls } = await sluice.measure(async () => {
      await sluice.drain();
      expect(new Set(sluice.queues.messages.map(({ visibleAt }) => visibleAt)).size).toBe(2);
      for (let second = 0; second < 2 * 60; second++) {
        sluice.advance(SECOND_MS);
        await sluice.drain();
      }
    });

    expect(calls).toBeLessThanOrEqual(15);
    expect(await count(sluice, "readings")).toBe(100);
  });

  test("nor after an outage that also fails the record of that failure", async () => {
    const sluice = await startSluice();
    await Promise.all(readings(100).map((item) => sluice.send("readings", item)));
    let calls = 0;
    let outageEndsAt = 0;
    sluice.intercept = async (call, proceed) => {
      if (usesDatabase(call) && ++calls === 2) outageEndsAt = sluice.now + 20 * SECOND_MS;
      if (sluice.now < outageEndsAt) throw new Error(OVERLOADED);
      return proceed();
    };
    for (let step = 0; step < 15; step++) {
      await sluice.drain();
      sluice.advance(10 * SECOND_MS);
    }

    expect(calls).toBeLessThanOrEqual(15);
    expect(await count(sluice, "readings")).toBe(100);
  });

  test("a consumer does not wait for D1 past its lease", async () => {
    const sluice = await startSluice();
    await sluice.send("readings", reading());
    const claimedAt = sluice.now;
    let calls = 0;
    sluice.intercept = async (call, proceed) => {
      if (!usesDatabase(call) || ++calls === 1) return proceed();
      if (calls === 2) sluice.advance(40 * SECOND_MS);
      throw new Error(OVERLOADED);
    };
    await sluice.consume();

    // The claim, the call that fails, and three of the hand-back's four tries.
    expect(calls).toBe(5);
    expect(sluice.now).toBeLessThan(claimedAt + MINUTE_MS);
  });

  test("a request that resets D1 on every attempt takes no other with it", async () => {
    const fatal = target(sqliteTable("fatal", { k: text("k").primaryKey() }), { key: ["k"] });
    const sluice = await startThings(
      thingsApp(({ k }) => (k ? rows.upsert({ k }) : fatal.insert({ k: "x" }))),
      ["CREATE TABLE fatal (k text PRIMARY KEY)"],
    );
    sluice.intercept = failing(writes("fatal"), { times: Infinity, error: "internal error" });
    for (const k of ["a", null, "b"]) await sluice.send("things", { k });
    await sluice.drain();
    await sluice.runFor(45 * MINUTE_MS, 5 * MINUTE_MS);

    expect(await count(sluice, "things")).toBe(2);
  });

  test("a request whose own SQL fails is then run alone, and holds up no other", async () => {
    const missing = target(sqliteTable("missing", { k: text("k").primaryKey() }), { key: ["k"] });
    const sluice = await startThings(
      thingsApp(({ k }) => (k ? rows.upsert({ k }) : missing.insert({ k: "x" }))),
    );
    for (const k of ["a", null, "b"]) await sluice.send("things", { k });
    await sluice.drain();
    await sluice.runFor(MINUTE_MS);

    expect(await count(sluice, "things")).toBe(2);
  });

  const parts = target(
    sqliteTable("parts", {
      id: text("id").primaryKey(),
      thing: text("thing"),
      code: text("code"),
      size: integer("size"),
      stamp: text("stamp"),
    }),
    { key: ["id"] },
  );
  const PARTS = [
    `CREATE TABLE parts (
       id text PRIMARY KEY, thing text REFERENCES things, code text UNIQUE, size integer NOT NULL, stamp text
     )`,
    "INSERT INTO things (k) VALUES ('old')",
    "INSERT INTO parts (id, code, size) VALUES ('old', 'taken', 1)",
  ];
  const shop = thingsApp(({ thing, part, remove }) => [
    thing && rows.upsert(thing),
    part && parts.upsert({ size: 1, ...part, ...(part.size === 0 && { size: undefined }) }),
    remove && (remove.k ? rows : parts).remove(remove),
  ]);

  test("children follow their parents, and parents' deletes follow their children's", async () => {
    const sluice = await startThings(shop, PARTS);
    const pairs = list(500, (n) => [
      { thing: { k: `t${n}` } },
      { part: { id: `p${n}`, thing: `t${n}` } },
    ]);
    const made = await process(sluice, "things", [
      { part: { id: "first", thing: "old" } },
      ...pairs.flat(),
    ]);
    const removals = list(500, (n) => [{ remove: { id: `p${n}` } }, { remove: { k: `t${n}` } }]);
    const removed = await process(sluice, "things", [
      { remove: { k: "none" } },
      ...removals.flat(),
    ]);

    expect([made, removed]).toMatchObject(Array(2).fill({ status: "succeeded", calls: 3 }));
    expect(await count(sluice, "things")).toBe(1);
  });

  test.for([
    ["a CHECK", 10_000, (n, isBad) => ({ thing: { k: `t${n}`, a: isBad ? -1 : 1 } })],
    [
      "a foreign key",
      1000,
      (n, isBad) => ({ part: { id: `p${n}`, thing: isBad ? `t${n}` : "old" } }),
    ],
    [
      "a unique index",
      1000,
      (n, isBad) => ({ part: { id: `p${n}`, code: isBad ? "taken" : `${n}` } }),
    ],
    ["NOT NULL", 1000, (n, isBad) => ({ part: { id: `p${n}`, size: isBad ? 0 : 1 } })],
    [
      "a CHECK, on a few rows",
      1000,
      (n, isBad) => ({ thing: { k: `t${n % 7}`, a: isBad ? -1 : 1 } }),
    ],
  ])(
    "the items that break %s are found in few calls, be they 1% or all",
    async ([, length, itemOf]) => {
      for (const every of [100, 1]) {
        const sluice = await startThings(shop, PARTS);
        const isBad = (n) => n % every === every - 1;
        const { counts, errors, calls } = await process(
          sluice,
          "things",
          list(length, (n) => itemOf(n, isBad(n))),
        );

        expect([counts.rejected, calls < 40]).toEqual([length / every, true]);
        expect(errors.every(({ index, code }) => isBad(index) && code === "constraint")).toBe(true);
      }
    },
  );

  test("an item is not blamed for a value that an earlier one of its chunk gave up", async () => {
    const sluice = await startThings(shop, [
      ...PARTS,
      "INSERT INTO parts VALUES ('b', NULL, 'kept', 1, NULL)",
    ]);
    const items = [
      { id: "old", code: "other" },
      { id: "heir", code: "taken" },
      { id: "thief", code: "kept" },
    ];
    const { errors } = await process(
      sluice,
      "things",
      items.map((part) => ({ part })),
    );

    expect(errors).toMatchObject([{ index: 2 }]);
  });

  const shopOfEvents = thingsApp(
    ({ thing, part }) => [thing && rows.upsert(thing), part && parts.upsert({ size: 1, ...part })],
    { event: { id: "id" } },
  );

  test("nor for a parent that a corrected copy of a bad event makes", async () => {
    const { errors } = await process(await startThings(shopOfEvents, PARTS), "things", [
      { id: 1, part: { id: "p1", thing: "typo" } },
      { id: 1, thing: { k: "t" }, part: { id: "p1", thing: "t" } },
      { id: 2, part: { id: "p2", thing: "t" } },
    ]);

    expect(errors).toMatchObject([{ index: 0 }]);
  });

  test("culprits that show only one at a time are still all found", async () => {
    const copies = list(230, () => ({ id: "bad", thing: { k: "bad", a: -1 } }));
    const { counts } = await process(await startThings(shopOfEvents, PARTS), "things", [
      { id: "good", thing: { k: "good" } },
      ...copies,
    ]);

    expect(counts).toMatchObject({ applied: 1, rejected: 230 });
  });

  test("so are those of many constraints, in few calls", async () => {
    const checks = list(8, (n) => `CHECK (size <> ${-n - 1})`);
    const sluice = await startThings(shop, [
      `CREATE TABLE parts (id text PRIMARY KEY, thing text, code text, size integer, stamp text, ${checks})`,
    ]);
    const items = list(400, (n) => ({
      part: { id: `p${n}`, size: n % 2 ? -1 - ((n >> 1) % 8) : 1 },
    }));
    const { counts, calls } = await process(sluice, "things", items);

    expect(counts).toMatchObject({ applied: 200, rejected: 200 });
    expect(calls).toBeLessThan(150);
  });

  test("a value on which a CHECK itself fails is rejected alone", async () => {
    const sluice = await startThings(shop, [
      "CREATE TABLE parts (id text PRIMARY KEY, thing text, code text CHECK (code ->> 'n' > 0), size integer, stamp text)",
    ]);
    const items = ['{"n":1}', '{"n":0}', "{"].map((code) => ({ part: { id: code, code } }));

    expect((await process(sluice, "things", items)).errors).toMatchObject([
      { index: 1 },
      { index: 2 },
    ]);
  });
});

describe("many writes to one row", () => {
  const app = thingsApp(
    ({ a, b }) => (a === undefined ? rows.update({ k: "x", b }) : rows.add({ k: "x" }, { a })),
    { event: { id: "id" } },
  );
  const start = (...more) =>
    startThings(app, ["INSERT INTO things (k, a) VALUES ('x', 0)", ...more]);

  test.for([
    ["adds", (id) => ({ id, a: 2 }), { a: 10_000, b: null }],
    ["updates", (id) => ({ id, b: id }), { a: 0, b: 4999 }],
  ])("%s are folded", async ([, itemOf, row]) => {
    const sluice = await start();
    const { counts, statements } = await process(sluice, "things", list(5000, itemOf));

    expect([counts.applied, statements < 40]).toEqual([5000, true]);
    expect(await sluice.sql("SELECT a, b FROM things")).toEqual([row]);
  });

  test("a CHECK still sees each value on the way", async () => {
    const sluice = await start();
    const { errors } = await process(
      sluice,
      "things",
      [5, -3, -3, 10].map((a, id) => ({ id, a })),
    );

    expect(errors).toMatchObject([
      { index: 2, message: "CHECK constraint failed: a >= 0, on things.a." },
    ]);
    expect(await sluice.sql("SELECT a FROM things")).toEqual([{ a: 12 }]);
  });

  test("and so does a trigger", async () => {
    const sluice = await start(
      "CREATE TABLE history (b)",
      "CREATE TRIGGER noted AFTER UPDATE ON things BEGIN INSERT INTO history VALUES (new.b); END",
    );
    await process(
      sluice,
      "things",
      list(3, (id) => ({ id, b: id })),
    );

    expect(await sluice.sql("SELECT b FROM history")).toEqual(list(3, (b) => ({ b })));
  });

  const entries = target(sqliteTable("entries", { id: text("id").primaryKey() }), { key: ["id"] });
  const startBooking = (book, balance) =>
    startThings(thingsApp(book, { event: { id: "id" } }), [
      `INSERT INTO things (k, b) VALUES ('x', ${balance})`,
      "CREATE TABLE entries (id text PRIMARY KEY)",
      `CREATE TRIGGER overdraft BEFORE INSERT ON entries WHEN (SELECT b FROM things) < 0
       BEGIN SELECT RAISE(ABORT, 'overdrawn'); END`,
    ]);
  const addFirst = ({ id, b }) => [rows.add({ k: "x" }, { b }), entries.insert({ id })];
  const insertFirst = (item) => addFirst(item).reverse();

  test.for([
    ["after", addFirst, 0, 100],
    ["before", insertFirst, 1, -100],
  ])("even a trigger on another table, which fires %s the add", async ([, book, index, b]) => {
    const sluice = await startBooking(book, 0);
    const items = [
      { id: "debit", b: -100 },
      { id: "credit", b: 100 },
    ];

    expect((await process(sluice, "things", items)).errors).toMatchObject([{ index }]);
    expect(await sluice.sql("SELECT b FROM things")).toEqual([{ b }]);
  });

  test("where none can be folded, a transaction's statements are still bounded", async () => {
    const sluice = await startBooking(addFirst, 0);
    let most = 0;
    sluice.intercept = (call, proceed) => {
      most = Math.max(most, call.statements.length);
      return proceed();
    };
    await sluice.ingest(
      "things",
      list(600, (id) => ({ id: `e${id}`, b: 1 })),
    );

    expect(most).toBeLessThan(1000);
    expect(await sluice.sql("SELECT b FROM things")).toEqual([{ b: 600 }]);
  });

  test.for([
    ["NOT NULL", {}, { rejected: 1, changes: 0 }],
    [
      "",
      { changes: integer("changes").$onUpdateFn(() => sql`changes + 1`) },
      { rejected: 0, changes: 3 },
    ],
  ])(
    "and a NOT NULL that only the database knows, or an $onUpdate in SQL",
    async ([rule, more, ending]) => {
      const columns = { id: text("id").primaryKey(), note: text("note"), stamp: text("stamp") };
      const notes = target(sqliteTable("notes", { ...columns, ...more }), { key: ["id"] });
      const sluice = await startThings(
        thingsApp(({ note }) => notes.update({ id: "x", note })),
        [
          `CREATE TABLE notes (id text PRIMARY KEY, note text ${rule}, changes integer, stamp text)`,
          "INSERT INTO notes VALUES ('x', '', 0, NULL)",
        ],
      );
      const { counts } = await process(
        sluice,
        "things",
        ["a", null, "b"].map((note) => ({ note })),
      );
      const [{ changes }] = await sluice.sql("SELECT changes FROM notes");

      expect({ rejected: counts.rejected, changes }).toEqual(ending);
    },
  );
});

test("a row's waiters are woken in bounded transactions, with no cron", async () => {
  const sluice = await startThings(
    thingsApp(({ b }) => (b === undefined ? rows.insert({ k: "x" }) : rows.update({ k: "x", b }))),
  );
  const { requestId } = await sluice.ingest(
    "things",
    list(8000, (b) => ({ b })),
  );
  await sluice.send("things", {});

  const { rowsWritten } = await sluice.measure(() => sluice.consume());
  await sluice.drain();

  expect(rowsWritten).toBeLessThan(5100);
  expect(some((await sluice.receipt(requestId)).counts)).toEqual({ received: 8000, applied: 8000 });
  expect(await sluice.sql("SELECT b FROM things")).toEqual([{ b: 7999 }]);
});

test("sources take turns, however much one has queued", async () => {
  const source = options.sources.readings;
  const sluice = await startSluice({ sources: { busy: source, quiet: source } });
  for (let device = 0; device < 15; device++)
    await sluice.send("busy", readings(2000, { deviceId: `d${device}` }));
  const lone = await sluice.send("quiet", reading());
  const order = [];
  sluice.platform.log = ({ event, requestId }) => event === "attempt" && order.push(requestId);
  await sluice.consume();

  expect(order[0]).toBe(lone);
  expect(order.length).toBeLessThan(16);
});
