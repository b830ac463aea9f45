import { expect, test } from "vitest";
import { startSluice } from "../support/harness.ts";
import { REASON } from "../support/operator.ts";
import { as, billing, down, reading, spread, startBilling } from "../support/tenants.ts";

test("a search finds every tenant's arrivals in receipt order, a page at a time, or one tenant's", async () => {
  const sluice = await startBilling(spread(2, {}, billing));
  const ids = [];
  for (const [eventId, tenant] of [
    ["e1", "a"],
    ["e1", "b"],
    ["e1", "c"],
    ["e2", "b"],
    ["e2", "a"],
  ]) {
    sluice.advance(1000);
    ids.push((await sluice.ingest("invoices", { eventId, id: "i1" }, as(tenant))).requestId);
  }
  const trace = (query) => sluice.admin(`/v1/admin/trace?${query}`);

  const seen = [];
  for (let cursor = ""; cursor !== null; ) {
    const page = await trace(`q=i1&limit=2${cursor && `&cursor=${cursor}`}`);
    seen.push(...page.arrivals.map(({ requestId }) => requestId));
    cursor = page.nextCursor;
  }
  expect(seen).toEqual(ids);
  expect(await trace("q=e1&tenant=c")).toMatchObject({
    arrivals: [{ requestId: ids[2], tenant: "c" }],
    rows: [{ key: { org: "c", id: "i1" }, database: "DB" }],
  });
  expect((await trace(`q=${ids[1].slice(0, 8)}`)).request).toMatchObject({
    requestId: ids[1],
    tenant: "b",
  });
  expect((await trace(`q=${ids[2]}&tenant=a`)).request).toBeNull();
  sluice.intercept = down("DB");
  expect(await trace("q=e1")).toMatchObject({ arrivals: [{ tenant: "b" }], unreachable: ["DB"] });
  expect(await trace(`requestId=${ids[1]}`)).not.toHaveProperty("unreachable");
});

test("a row is found in its tenant's database, or in whichever has it", async () => {
  const sluice = await startSluice(spread(3, { sources: { readings: "DB_3" } }));
  await sluice.issueKey("a");
  await sluice.ingest("meters", [reading(1)], (await sluice.issueKey("b")).headers);
  await sluice.ingest("readings", [reading(2)]);
  const key = ["device_id=pump", "at=2026-03-01T10:00:00Z"];
  const row = (table, parts, more = "") =>
    sluice.adminFetch(
      `/v1/admin/trace/row?table=${table}&${parts.map((part) => `key=${part}`).join("&")}${more}`,
    );

  expect(await (await row("meter_readings", [...key, "tenant=b"])).json()).toMatchObject({
    database: "DB_2",
    row: { value: 1 },
  });
  expect(await (await row("readings", key)).json()).toMatchObject({
    database: "DB_3",
    row: { value: 2 },
  });
  await sluice.admin("/v1/admin/rows/reset-stamp", { ...REASON, table: "readings", key });
  const [stored] = await sluice.sqlIn("DB_3", "SELECT * FROM readings");
  expect(stored.stamp).toBeNull();

  await sluice.sql(
    "INSERT INTO readings (device_id, at, value) VALUES (?, ?, 3)",
    stored.device_id,
    stored.at,
  );
  expect((await (await row("readings", key)).json()).detail).toContain("DB, DB_3");
  expect((await (await row("readings", key, "&database=DB")).json()).row.value).toBe(3);
  sluice.intercept = down("DB_3");
  expect((await row("readings", ["device_id=other", key[1]])).status).toBe(503);
});
