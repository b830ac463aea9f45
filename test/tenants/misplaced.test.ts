import { describe, expect, test } from "vitest";
import { options } from "../../src/app/options.ts";
import { HOUR_MS, MINUTE_MS } from "../../src/base/time.ts";
import { passThrough } from "../support/bindings.ts";
import { resetDatabase, startSluice } from "../support/harness.ts";
import { REASON } from "../support/operator.ts";
import { as, billing, down, reading, spread, startBilling } from "../support/tenants.ts";

const SWAPPED = { bindings: ["DB", "DB_3", "DB_2"] };

/** Tenant a lives in DB, b in DB_2 and c in DB_3. */
async function start(settings = {}) {
  const secrets = { ALERTS_URL: "https://alerts.test/" };
  const sluice = await startSluice(spread(3), { secrets, ...settings });
  const keys = {};
  for (const tenant of ["a", "b", "c"]) keys[tenant] = await sluice.issueKey(tenant);
  const alerts = [];
  sluice.outbound = async (request) => {
    alerts.push((await request.json()).alert);
    return new Response("ok");
  };
  const statusAs = async (tenant) =>
    (await sluice.post("meters", reading(1), keys[tenant].headers)).status;
  return { sluice, keys, alerts, statusAs };
}

async function misplacedIn(sluice) {
  const { concerns, alerts = [] } = await (await sluice.adminFetch("/v1/admin/status")).json();
  return [...concerns, ...alerts].find(({ code, rule }) => (code ?? rule) === "misplaced")?.summary;
}

describe("a database in another's place", () => {
  test.each([
    ["DB_2", "DB_3", [202, 503, 503], "DB_2 is not the database that belongs at position 2"],
    ["DB", "DB_2", [503, 503, 503], "DB is not the database that belongs at position 1"],
  ])("takes no request, and is named: %s and %s", async (one, other, statuses, fault) => {
    const { sluice, statusAs } = await start();
    Object.assign(sluice.env, { [one]: sluice.env[other], [other]: sluice.env[one] });
    sluice.deploy(spread(3));

    expect(await Promise.all(["a", "b", "c"].map(statusAs))).toEqual(statuses);
    expect(await misplacedIn(sluice)).toContain(fault);
    expect(JSON.stringify(await sluice.admin("/v1/admin/doctor"))).toContain(fault);
    expect((await sluice.fetch("/health")).status).toBe(503);
  });

  test.each([
    ["DB", "a"],
    ["DB_3", "c"],
  ])("is told by a new isolate even if it is empty: %s", async (name, tenant) => {
    const { sluice, statusAs, alerts } = await start();
    await resetDatabase(undefined, name);
    const fault = `${name} is not the database`;

    sluice.deploy(spread(3));
    await sluice.runFor(2 * MINUTE_MS);
    expect(alerts).toMatchObject([{ database: name, summary: expect.stringContaining(fault) }]);
    sluice.deploy(spread(3));
    expect(await statusAs(tenant)).toBe(503);
    sluice.deploy(spread(3));
    expect(await misplacedIn(sluice)).toContain(fault);

    await sluice.sqlIn(name, `INSERT INTO sluice_identity VALUES (${name === "DB" ? 0 : 2})`);
    await sluice.runFor(MINUTE_MS);
    expect(await statusAs(tenant)).toBe(202);
  });

  test("does not take that one's payloads for orphans", async () => {
    const { sluice, keys } = await start({ hasBucket: true });
    const pause = { ...REASON, kind: "source", name: "meters", tenant: "b" };
    await sluice.admin("/v1/admin/pause", pause);
    const records = Array.from({ length: 1500 }, (_, at) => reading(1, `pump-${at}`));
    const requestId = await sluice.send("meters", { records }, keys.b.headers);
    await sluice.runFor(2 * HOUR_MS, HOUR_MS);

    sluice.deploy(spread(3, SWAPPED));
    await sluice.runFor(HOUR_MS, HOUR_MS);
    sluice.deploy(spread(3));
    await sluice.admin("/v1/admin/resume", pause);
    await sluice.runFor(2 * MINUTE_MS);

    expect(await sluice.objects("sluice/1/payloads")).toHaveLength(1);
    expect(await sluice.receipt(requestId)).toMatchObject({ status: "succeeded" });
  });

  test("does not answer for that one's revocations, though the bucket takes its requests", async () => {
    const { sluice, keys, statusAs } = await start({ hasBucket: true });
    await sluice.admin(`/v1/admin/keys/${keys.b.keyId}/revoke`, REASON);
    sluice.deploy(spread(3, SWAPPED));

    expect([await statusAs("b"), await statusAs("c")]).toEqual([401, 202]);
  });

  test("starts no erasure", async () => {
    const sluice = await startBilling(spread(3, {}, billing));
    for (const tenant of ["a", "b", "c"]) {
      await sluice.ingest("invoices", { eventId: "e", id: "e", customer: "7" }, as(tenant));
    }
    sluice.deploy(spread(3, SWAPPED, billing));

    const asked = { ...REASON, tenant: "b", subject: "7" };
    expect((await sluice.adminFetch("/v1/admin/erasures", asked)).status).toBe(503);
    expect(await sluice.sqlIn("DB_3", "SELECT id FROM sluice_erasures")).toEqual([]);
  });
});

test("without the option, only the first database's keys pass", async () => {
  const { sluice, statusAs } = await start();
  sluice.deploy(options);

  expect([await statusAs("a"), await statusAs("b")]).toEqual([202, 503]);
  expect(await misplacedIn(sluice)).toContain("position 3");
});

describe("a tenant that is split is flagged", () => {
  const event = { eventId: "e", id: "7" };

  test("if it sent while the option was dropped", async () => {
    const sluice = await startBilling(spread(2, {}, billing));
    for (const tenant of ["a", "b"]) await sluice.ingest("invoices", event, as(tenant));
    sluice.deploy(billing);
    await sluice.ingest("invoices", event, as("b"));
    sluice.deploy(spread(2, {}, billing));

    expect(await misplacedIn(sluice)).toContain("two databases");
  });

  test("if only the bucket knew of it when a database was added", async () => {
    const sluice = await startBilling(billing, { hasBucket: true, databases: ["DB", "DB_2"] });
    await sluice.ingest("invoices", event, as("old"));
    sluice.intercept = down("DB");
    await sluice.send("invoices", event, as("new"));
    sluice.intercept = passThrough;
    sluice.deploy(spread(2, {}, billing));
    await sluice.send("invoices", event, as("new"));
    await sluice.runFor(3 * MINUTE_MS);

    expect(await misplacedIn(sluice)).toContain("two databases");
  });
});

test("a source of a full first database is still spooled once another is added", async () => {
  const sluice = await startSluice(options, { hasBucket: true, databases: ["DB", "DB_2"] });
  await sluice.ingest("readings", [reading(1)]);
  sluice.intercept = (call, proceed) =>
    call.database === "DB" && call.statements.some(({ table }) => table)
      ? Promise.reject(new Error("D1_ERROR: Exceeded maximum DB size"))
      : proceed();
  sluice.deploy(spread(2));

  const requestId = await sluice.send("readings", [reading(2)]);
  expect(await sluice.objects()).toEqual([expect.stringContaining(requestId)]);
});
