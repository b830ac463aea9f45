import { describe, expect, test } from "vitest";
import { options as exampleApp } from "../../src/app/options.ts";
import { MINUTE_MS } from "../../src/base/time.ts";
import { passThrough } from "../support/bindings.ts";
import { startSluice } from "../support/harness.ts";
import { REASON } from "../support/operator.ts";
import { down, reading, spread } from "../support/tenants.ts";

/** Tenant a lives in DB, b in DB_2 and c in DB_3. Each has sent one good item and one bad one. */
async function start(app = spread(3), settings = {}) {
  const sluice = await startSluice(app, {
    secrets: { ALERTS_URL: "https://alerts.test/" },
    ...settings,
  });
  const alerts = [];
  sluice.outbound = async (request) => {
    alerts.push((await request.json()).alert);
    return new Response("ok");
  };
  const keys = {};
  const send = (tenant, body = [reading(1)]) => sluice.send("meters", body, keys[tenant].headers);
  for (const tenant of ["a", "b", "c"]) {
    keys[tenant] = await sluice.issueKey(tenant);
    await send(tenant);
  }
  await sluice.drain();
  const status = () => sluice.admin("/v1/admin/status");
  const meters = async () => (await status()).sources.find(({ name }) => name === "meters");
  const metrics = async () => (await sluice.adminFetch("/metrics")).text();
  return { sluice, send, status, meters, metrics, alerts };
}

const codesOf = ({ concerns }) => concerns.map(({ code }) => code);

test("status and metrics add up the databases, and have no line for a tenant", async () => {
  const { sluice, send, status, meters, metrics } = await start();
  expect(await status()).toMatchObject({
    allIsWell: true,
    databases: [{ name: "DB", isUp: true }, {}, {}],
  });
  await send("b", [{ ...reading(1), value: "high" }]);
  await sluice.drain();
  await send("c");

  expect(await meters()).toMatchObject({
    state: "dead_letters",
    backlog: 1,
    deadLetters: 1,
    totals: { items: { applied: 3, rejected: 1 } },
    shares: { error: 0.25 },
  });
  expect((await status()).databases.map(({ backlog }) => backlog)).toEqual([0, 0, 1]);
  const text = await metrics();
  expect(text).toContain('sluice_source_items_total{source="meters",outcome="applied"} 3\n');
  expect(text).toContain('sluice_database_up{database="DB_3"} 1\n');
  expect(text).not.toContain("tenant=");
});

describe("a database that is down", () => {
  test.each(["DB", "DB_3"])(
    "is named by status, health, metrics, the doctor and one alert: %s",
    async (name) => {
      const { sluice, status, meters, metrics, alerts } = await start();
      await sluice.runFor(MINUTE_MS);
      sluice.intercept = down(name);
      await sluice.runFor(2 * MINUTE_MS);

      const during = await status();
      expect(during).toMatchObject({ allIsWell: false, health: { databases: [name] } });
      expect(during.concerns).toMatchObject([
        { code: "database_unreachable", summary: expect.stringContaining(`from ${name}.`) },
      ]);
      expect((await meters()).totals.items.applied).toBe(2);
      const health = await sluice.fetch("/health");
      expect([health.status, await health.json()]).toEqual([
        503,
        { status: "failing", problems: ["database_unreachable"], databases: [name] },
      ]);
      expect(await metrics()).toContain(`sluice_database_up{database="${name}"} 0\n`);
      expect(await metrics()).not.toContain("_total");
      const { findings } = await sluice.admin("/v1/admin/doctor");
      expect(findings[0]).toMatchObject({ check: "database", subject: name, status: "failed" });

      sluice.intercept = passThrough;
      await sluice.runFor(2 * MINUTE_MS);
      expect(alerts).toMatchObject([
        { state: "firing", rule: "database_down", database: name },
        { state: "recovered", rule: "database_down", database: name },
      ]);
      expect((await status()).allIsWell).toBe(true);
    },
  );

  test("is named too if it is full, and still answers reads", async () => {
    const { sluice, status, alerts } = await start();
    await sluice.runFor(MINUTE_MS);
    sluice.intercept = (call, proceed) =>
      call.database === "DB_2" && call.statements.some(({ table }) => table)
        ? Promise.reject(new Error("D1_ERROR: Exceeded maximum DB size"))
        : proceed();
    await sluice.runFor(7 * MINUTE_MS);

    expect(alerts).toMatchObject([
      { rule: "database_down", database: "DB_2", summary: expect.stringContaining("full") },
    ]);
    expect((await status()).health).toEqual({
      status: "failing",
      problems: ["sweep_stopped"],
      databases: ["DB_2"],
    });
  });
});

test("a source is silent only once it is silent in every database", async () => {
  const meters = { ...exampleApp.sources.meters, silentAfterMinutes: 5 };
  const { sluice, send, alerts } = await start(
    spread(3, {}, { ...exampleApp, sources: { ...exampleApp.sources, meters } }),
  );
  for (let turn = 0; turn < 3; turn++) {
    await sluice.runFor(3 * MINUTE_MS);
    await send("c");
  }
  expect(alerts).toEqual([]);

  await sluice.runFor(7 * MINUTE_MS);
  expect(alerts).toMatchObject([{ state: "firing", rule: "silent" }]);
});

test("a paused tenant is shown, and is neither late nor stuck", async () => {
  const { sluice, send, status, meters } = await start();
  await sluice.admin("/v1/admin/pause", { ...REASON, kind: "source", name: "meters", tenant: "b" });
  await send("b");
  await sluice.runFor(30 * MINUTE_MS, 10 * MINUTE_MS);

  expect(await meters()).toMatchObject({
    state: "tenants_paused",
    paused: false,
    pausedTenants: ["b"],
    backlog: 1,
    lagSeconds: 0,
  });
  expect(await status()).toMatchObject({ alerts: [], health: { status: "ok" } });
});

test("a pause that a database lacks says so", async () => {
  const { sluice, status } = await start();
  await sluice.admin("/v1/admin/pause", { ...REASON, kind: "source", name: "meters" });
  await sluice.admin("/v1/admin/pause", { ...REASON, kind: "source", name: "readings" });
  await sluice.sqlIn("DB_3", "DELETE FROM sluice_pauses");

  expect((await status()).concerns.map(({ summary }) => summary)).toEqual([
    "Source meters is paused; the backlog is 0. It goes on in DB_3: pause it again, or resume it.",
    "Source readings is paused; the backlog is 0.",
  ]);
});

describe("a change of placement is flagged at once", () => {
  const doctorOf = async (sluice) =>
    (await sluice.admin("/v1/admin/doctor")).findings.filter(({ check }) => check === "database");

  test("if the options name another database for a tenant", async () => {
    const { sluice, status, alerts } = await start();
    expect(await doctorOf(sluice)).toMatchObject([
      { status: "ok", databases: ["DB", "DB_2", "DB_3"] },
    ]);
    sluice.deploy(spread(3, { tenants: (tenant) => (tenant === "b" ? "DB_3" : undefined) }));

    expect(codesOf(await status())).toEqual(["misplaced"]);
    expect(await doctorOf(sluice)).toContainEqual(
      expect.objectContaining({
        status: "failed",
        remedy: "By the directory, tenant b lives in DB_2.",
      }),
    );
    await sluice.runFor(MINUTE_MS);
    expect(alerts).toMatchObject([{ rule: "misplaced", database: "DB" }]);
  });

  test("or for a source that the only database has served, before its next request", async () => {
    const sluice = await startSluice(exampleApp, { databases: ["DB", "DB_2"] });
    await sluice.ingest("readings", [reading(1)]);
    sluice.deploy(spread(2, { sources: { readings: "DB_2", purchases: "DB_2" } }));

    expect(await doctorOf(sluice)).toContainEqual(
      expect.objectContaining({ remedy: "By the directory, source readings lives in DB." }),
    );
  });
});

test("the doctor names the database that lacks a table, and unique indexes that tenants would share", async () => {
  const { sluice } = await start();
  await sluice.sqlIn("DB_2", "CREATE UNIQUE INDEX one_device ON meter_readings (device_id)");
  await sluice.sqlIn("DB_3", "DROP TABLE sluice_identity");
  await sluice.sql("CREATE UNIQUE INDEX any_case ON meter_readings (tenant COLLATE NOCASE, at)");

  const { findings } = await sluice.admin("/v1/admin/doctor");
  expect(
    findings.filter(({ check, status }) => check !== "secret" && status === "failed"),
  ).toMatchObject([
    { check: "migrations", detail: "Missing: sluice_identity.", databases: ["DB_3"] },
    { detail: expect.stringContaining("any_case has a collation for tenant"), databases: ["DB"] },
    {
      check: "target",
      detail: expect.stringContaining("one_device lacks tenant"),
      databases: ["DB_2"],
    },
  ]);
});

test("the doctor warns of a runtime that lets one database hold up a queue", async () => {
  const { sluice } = await start();
  const { findings } = await sluice.admin("/v1/admin/doctor");
  expect(findings.filter(({ check }) => check === "queue")).toMatchObject([
    { subject: "queue_consumer_no_wait_for_wait_until", status: "warning" },
  ]);
});
