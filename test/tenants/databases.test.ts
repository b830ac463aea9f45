import { describe, expect, test } from "vitest";
import { options } from "../../src/app/options.ts";
import { createWorker } from "../../src/sluice.ts";
import { passThrough } from "../support/bindings.ts";
import { startSluice } from "../support/harness.ts";
import { BINDINGS, down, reading, spread } from "../support/tenants.ts";

/** The bindings that hold a row of each tenant. */
async function homesOf(sluice) {
  const homes = {};
  for (const binding of Object.keys(sluice.databases)) {
    for (const { tenant } of await sluice.sqlIn(
      binding,
      "SELECT DISTINCT tenant FROM meter_readings",
    )) {
      homes[tenant] = [...(homes[tenant] ?? []), binding];
    }
  }
  return homes;
}

async function issueKeys(sluice, tenants: string[]) {
  const keys = {};
  for (const tenant of tenants) keys[tenant] = await sluice.issueKey(tenant);
  return keys;
}

async function sendAll(sluice, keys) {
  for (const { headers } of Object.values(keys)) await sluice.send("meters", reading(1), headers);
  await sluice.drain();
}

test("200 tenants on four databases, with the same keys and ids, each reach only their own", async () => {
  const sluice = await startSluice(spread(4));
  const names = Array.from({ length: 200 }, (_, at) => `tenant-${at}`);
  const keys = await Promise.all(names.map((tenant) => sluice.issueKey(tenant)));
  const send = ({ headers }, at) => {
    const body = [{ ...reading(at), tenant: names.at(at - 1) }, { deviceId: at }];
    return sluice.send("meters", body, { ...headers, "idempotency-key": "batch-1" });
  };

  const ids = await Promise.all(keys.map(send));
  sluice.deploy(spread(4));
  expect(await Promise.all(keys.map(send))).toEqual(ids);
  await sluice.drain();

  for (const binding of BINDINGS) {
    const own = keys.flatMap(({ tenant, database }, value) =>
      database === binding ? { tenant, value } : [],
    );
    expect(own).toHaveLength(50);
    expect(
      await sluice.sqlIn(binding, "SELECT tenant, value FROM meter_readings ORDER BY value"),
    ).toEqual(own);
  }
  const check = async ({ tenant, headers, database }, at) => {
    const get = (id) => sluice.fetch(`/v1/requests/${id}`, { headers });
    expect(await (await get(ids[at])).json()).toMatchObject({
      tenant,
      counts: { applied: 1, rejected: 1 },
    });
    const neighbour = keys.findIndex((key, other) => other !== at && key.database === database);
    const stranger = keys.findIndex((key) => key.database !== database);
    for (const other of [neighbour, stranger]) expect((await get(ids[other])).status).toBe(404);
  };
  await Promise.all(keys.map(check));
});

test("a requestId is a UUID that leads straight to its database", async () => {
  const sluice = await startSluice(spread(3, { sources: { readings: "DB_3" } }));
  const requestId = await sluice.send("readings", reading(1));
  sluice.deploy(spread(3, { sources: { readings: "DB_3" } }));
  const asked = [];
  sluice.intercept = (call, proceed) => asked.push(call.database) && proceed();

  expect(await sluice.receipt(requestId.toUpperCase())).toMatchObject({ requestId });

  expect(new Set(asked)).toEqual(new Set(["DB_3"]));
  expect(requestId).toMatch(/^[\da-f]{8}-[\da-f]{4}-8002-[89ab][\da-f]{3}-[\da-f]{12}$/);
});

describe("adding a database", () => {
  test("moves nobody, and gives it the new tenants", async () => {
    const sluice = await startSluice(options, { databases: BINDINGS.slice(0, 3) });
    const keys = await issueKeys(sluice, ["a", "b"]);
    const before = await sluice.send("meters", reading(1), keys.a.headers);
    sluice.deploy(spread(2));
    Object.assign(keys, await issueKeys(sluice, ["c", "d"]));
    sluice.deploy(spread(3));
    Object.assign(keys, await issueKeys(sluice, ["e"]));

    await sendAll(sluice, keys);

    expect(await homesOf(sluice)).toEqual({
      a: ["DB"],
      b: ["DB"],
      c: ["DB_2"],
      d: ["DB_2"],
      e: ["DB_3"],
    });
    expect(await sluice.receipt(before)).toMatchObject({ status: "succeeded" });
    const found = await sluice.worker.databaseOf("e", sluice.env, { waitUntil() {} });
    expect(found).toBe(sluice.env.DB_3);
  });

  test("leaves a source or tenant with its ledger, though the options now name another", async () => {
    const sluice = await startSluice(options, { databases: ["DB", "DB_2"] });
    const keys = await issueKeys(sluice, ["a"]);
    await sluice.ingest("readings", reading(1));
    await sluice.sql("DELETE FROM sluice_requests");
    sluice.deploy(spread(2, { sources: { readings: "DB_2" }, tenants: () => "DB_2" }));

    await sluice.send("readings", reading(2));
    await sendAll(sluice, { ...keys, ...(await issueKeys(sluice, ["b"])) });

    expect(await sluice.sql("SELECT value FROM readings")).toEqual([{ value: 2 }]);
    expect(await homesOf(sluice)).toEqual({ a: ["DB"], b: ["DB_2"] });
  });
});

test("two isolates that would place a tenant differently agree on one database", async () => {
  const sluice = await startSluice(spread(3, { spreadOver: ["DB_2"] }));
  const issuing = sluice.issueKey("a");
  sluice.deploy(spread(3, { spreadOver: ["DB_3"] }));

  const [first, second] = await Promise.all([issuing, sluice.issueKey("a")]);

  expect(second.database).toBe(first.database);
});

test("a request is refused if its database has left the list", async () => {
  const sluice = await startSluice(spread(3));
  const keys = Object.values(await issueKeys(sluice, ["a", "b", "c"]));
  sluice.deploy(spread(2));
  const posts = keys.map(({ headers }) => sluice.post("meters", reading(1), headers));
  expect((await Promise.all(posts)).map(({ status }) => status)).toEqual([202, 202, 503]);
});

describe("a database that is away affects only its own senders", () => {
  test("even the first, in a new isolate", async () => {
    const sluice = await startSluice(spread(3));
    const keys = await issueKeys(sluice, ["a", "b", "c"]);
    sluice.deploy(spread(3));
    sluice.intercept = down("DB");

    await sendAll(sluice, [keys.b, keys.c]);

    expect((await sluice.post("meters", reading(1), keys.a.headers)).status).toBe(503);
    expect(await homesOf(sluice)).toEqual({ b: ["DB_2"], c: ["DB_3"] });
  });

  test("whose requests wait in its own part of the bucket", async () => {
    const sluice = await startSluice(spread(3), { hasBucket: true });
    const keys = await issueKeys(sluice, ["a", "b", "c"]);
    sluice.intercept = down("DB_3");

    const spooled = await sluice.send("meters", reading(1), keys.c.headers);
    await sendAll(sluice, [keys.a, keys.b]);
    await sluice.runFor(60_000);
    expect(await homesOf(sluice)).toEqual({ a: ["DB"], b: ["DB_2"] });
    expect(await sluice.objects()).toEqual([
      expect.stringMatching(`^sluice/2/spool/.*${spooled}$`),
    ]);

    sluice.intercept = passThrough;
    await sluice.runFor(60_000);
    expect(await homesOf(sluice)).toMatchObject({ c: ["DB_3"] });
    expect(await sluice.objects()).toEqual([]);
  });

  test("and a consumer waits for one that hangs only once", async () => {
    const startTimer = (ms, fire) => {
      const timer = setTimeout(fire, ms <= 250 ? ms / 5 : ms);
      return () => clearTimeout(timer);
    };
    const sluice = await startSluice(spread(2), { platform: { startTimer } });
    const keys = await issueKeys(sluice, ["a", "b"]);
    const sendBoth = async (value) => {
      for (const { headers } of [keys.a, keys.b])
        await sluice.send("meters", reading(value), headers);
      return sluice.queues.batchOf(sluice.queues.take());
    };
    const batches = [await sendBoth(1), await sendBoth(2)];
    const recovery = Promise.withResolvers();
    let hung = 0;
    sluice.intercept = (call, proceed) =>
      call.database === "DB_2" ? ++hung && recovery.promise.then(proceed) : proceed();
    const deferred = [];

    for (const batch of batches)
      await sluice.worker.queue(batch, sluice.env, { waitUntil: (work) => deferred.push(work) });

    expect(await sluice.sql("SELECT value FROM meter_readings")).toEqual([{ value: 2 }]);
    expect(hung).toBe(1);
    // Intake has more patience, and waits for it.
    const late = sluice.post("meters", reading(2), keys.b.headers);
    recovery.resolve();
    expect((await late).status).toBe(202);
    await Promise.all(deferred);
    await sluice.runFor(60_000);
    expect(await sluice.sqlIn("DB_2", "SELECT value FROM meter_readings")).toEqual([{ value: 2 }]);
  });
});

test("the cron mends the directory from its copy after a restore of the first database", async () => {
  const sluice = await startSluice(spread(3));
  await issueKeys(sluice, ["a", "b", "c"]);
  const directory = () => sluice.sql("SELECT name, database FROM sluice_placements ORDER BY name");
  const before = await directory();
  await sluice.sql("DELETE FROM sluice_placements WHERE name <> 'a'");

  await sluice.tick();

  expect(await directory()).toEqual(before);
});

test.each([
  [{ bindings: ["DB_2", "DB"] }, /starts with DB/],
  [{ bindings: ["DB", "DB"] }, /each once/],
  [{ spreadOver: ["DB_9"] }, /Add DB_9/],
  [{ sources: { reading: "DB_2" } }, /not in `sources`/],
  [{ sources: { meters: "DB_2" } }, /live with their tenant/],
])("the options %j fail the deploy", (databases, message) => {
  expect(() => createWorker(spread(2, databases))).toThrow(message);
});
