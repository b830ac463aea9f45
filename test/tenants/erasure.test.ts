import { expect, test } from "vitest";
import { options as exampleApp } from "../../src/app/options.ts";
import { MINUTE_MS } from "../../src/base/time.ts";
import { hashOfSubject } from "../../src/formats/erasure.ts";
import { passThrough } from "../support/bindings.ts";
import { startSluice } from "../support/harness.ts";
import { REASON } from "../support/operator.ts";
import { as, billing, down, spread, startBilling } from "../support/tenants.ts";

/** Tenants a and c live in DB, and b in DB_2. Each has a customer 7. */
async function start() {
  const sluice = await startBilling(spread(2, {}, billing));
  const send = (tenant, eventId = "e1") =>
    sluice.ingest(
      "invoices",
      { eventId, id: eventId, customer: "7", email: `seven@${tenant}.test` },
      as(tenant),
    );
  for (const tenant of ["a", "b", "c"]) await send(tenant);
  const erase = async (named) => {
    const { erasure } = await sluice.admin("/v1/admin/erasures", { ...REASON, ...named });
    await sluice.runFor(MINUTE_MS);
    return sluice.admin(`/v1/admin/erasures/${erasure.erasureId}`);
  };
  /** The tenants whose customer's address is still in a row or a payload. */
  const left = async () => {
    const tables = ["DB", "DB_2"].flatMap((name) =>
      ["org_invoices", "sluice_payloads"].map((table) =>
        sluice.sqlIn(name, `SELECT * FROM ${table}`),
      ),
    );
    const text = JSON.stringify(await Promise.all(tables));
    return ["a", "b", "c"].filter((tenant) => text.includes(`seven@${tenant}.test`));
  };
  return { sluice, send, erase, left };
}

test("erases one tenant's subject, and keeps out only that one's later data", async () => {
  const { sluice, send, erase, left } = await start();
  sluice.intercept = down("DB_2");
  const { erasure } = await sluice.admin("/v1/admin/erasures", {
    ...REASON,
    tenant: "a",
    subject: "7",
  });
  sluice.intercept = passThrough;
  await sluice.runFor(MINUTE_MS);

  expect(await sluice.admin(`/v1/admin/erasures/${erasure.erasureId}`)).toMatchObject({
    status: "finished",
    tenant: "a",
    counts: { rowsEmptied: 1, itemsInDatabase: 1 },
    searched: { requests: 1 },
  });
  await send("a", "e2");
  await send("c", "e2");
  await sluice.runFor(MINUTE_MS);
  expect(await left()).toEqual(["b", "c"]);
  expect(
    await sluice.sql("SELECT org, email FROM org_invoices WHERE id = 'e2' ORDER BY org"),
  ).toEqual([
    { org: "a", email: null },
    { org: "c", email: "seven@c.test" },
  ]);
  expect((await send("a")).counts.duplicate).toBe(1);
  const body = { eventId: "e1", id: "e1", customer: "7", email: "seven@a.test" };
  expect(
    (await sluice.admin("/v1/admin/sources/invoices/reconcile?tenant=a", body)).counts.differing,
  ).toBe(0);

  await erase({ tenant: "b", subject: "7" });
  const lift = (tenant) =>
    sluice.admin("/v1/admin/erasures/lift", { ...REASON, tenant, subject: "7" });
  expect([await lift("c"), await lift("b")]).toEqual([{ lifted: 0 }, { lifted: 1 }]);
  await send("b", "e3");
  expect(await left()).toEqual(["b", "c"]);
});

test("by hashes, reaches every database, and is finished only when all are", async () => {
  const { sluice, erase, left } = await start();
  const tried = await Promise.all(["a", "b"].map((tenant) => erase({ tenant, subject: "8" })));
  const hashes = ["a", "b"].map((tenant) => hashOfSubject("7", tenant));
  sluice.intercept = down("DB_2");
  expect((await sluice.adminFetch("/v1/admin/erasures", { ...REASON, hashes })).status).toBe(503);
  sluice.intercept = passThrough;

  const { preview, erasure } = await sluice.admin("/v1/admin/erasures", { ...REASON, hashes });
  const show = () => sluice.admin(`/v1/admin/erasures/${erasure.erasureId}`);
  expect(preview).toMatchObject({
    subjects: 2,
    items: 2,
    rows: [{ table: "org_invoices", count: 2 }],
  });
  sluice.intercept = down("DB_2");
  await sluice.runFor(MINUTE_MS);
  expect(await show()).toMatchObject({ status: "running", error: expect.stringContaining("DB_2") });
  sluice.intercept = passThrough;
  await sluice.runFor(2 * MINUTE_MS);

  expect(await show()).toMatchObject({ status: "finished", lifted: 0, counts: { rowsEmptied: 2 } });
  expect(await left()).toEqual(["c"]);
  expect((await sluice.admin("/v1/admin/erasures")).erasures).toHaveLength(tried.length + 1);
});

test("waits for a paused tenant's request, and says so", async () => {
  const { sluice, send, erase } = await start();
  await sluice.admin("/v1/admin/pause", {
    ...REASON,
    kind: "source",
    name: "invoices",
    tenant: "a",
  });
  await send("a", "e2");

  expect(await erase({ tenant: "a", subject: "7" })).toMatchObject({
    status: "running",
    waitsFor: expect.stringContaining("invoices"),
  });
});

test("is refused without the tenant, with an unknown one, or with one that no subject has", async () => {
  const faultOf = async (sluice, named) =>
    (
      await (
        await sluice.adminFetch("/v1/admin/erasures", { ...REASON, subject: "7", ...named })
      ).json()
    ).detail;
  const { sluice } = await start();
  expect(await faultOf(sluice, {})).toContain("Name the tenant");
  expect(await faultOf(sluice, { tenant: "A" })).toContain("No tenant of this name");

  const example = await startSluice(exampleApp);
  await example.issueKey("a");
  expect(await faultOf(example, { tenant: "a" })).toContain(
    "no source with tenants names subjects",
  );
});

test("an erasure whose first part fails begins nowhere, since no list would show it", async () => {
  const sluice = await startBilling(spread(2, {}, billing));
  sluice.intercept = (call, proceed) =>
    call.statements?.some(({ table }) => table === "sluice_audit")
      ? down("DB")(call, proceed)
      : proceed();

  const asked = { ...REASON, hashes: ["a".repeat(32)] };
  const answer = await sluice.adminFetch("/v1/admin/erasures", asked);
  expect(answer.status).toBe(503);
  expect((await answer.json()).detail).toContain("has in no other database");
  expect(await sluice.sqlIn("DB_2", "SELECT id FROM sluice_erasures")).toEqual([]);
});
