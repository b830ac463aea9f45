import { integer, primaryKey, sqliteTable, text } from "drizzle-orm/sqlite-core";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { groupsOf } from "../../src/inbox/consume/groups.ts";
import { bearer, lookup, source, target } from "../../src/sluice.ts";
import {
  articles,
  as,
  BILLING_TABLES,
  byHeader,
  invoiceRows,
  invoices,
  lineRows,
  startBilling,
} from "../support/tenants.ts";
import { things } from "../support/things.ts";

const paid = { eventId: "e1", id: "7", paid: 5 };

function appOf(targets, handle, auth = byHeader) {
  return { sources: { any: source({ auth, schema: z.any(), targets, handle }) } };
}

describe("two tenants that use the same ids", () => {
  test("each have their own Idempotency-Keys, events, business keys, calls and replies", async () => {
    const sluice = await startBilling();
    const key = { "idempotency-key": "k" };
    const acme = await sluice.send("invoices", paid, { ...key, ...as("acme") });
    const bolt = await sluice.send("invoices", { ...paid, paid: 9 }, { ...key, ...as("bolt") });
    expect(await sluice.send("invoices", paid, { ...key, ...as("acme") })).toBe(acme);
    await sluice.send("invoices", [paid, { ...paid, eventId: "e2" }], as("acme"));
    await sluice.drain();

    expect(await sluice.sql("SELECT org, paid FROM totals")).toEqual([
      { org: "acme", paid: 5 },
      { org: "bolt", paid: 9 },
    ]);
    expect(await sluice.sql("SELECT org, remote_id FROM org_invoices ORDER BY org")).toEqual([
      { org: "acme", remote_id: "of acme" },
      { org: "bolt", remote_id: "of bolt" },
    ]);
    const receipts = [await sluice.receipt(acme), await sluice.receipt(bolt)];
    expect(receipts).toMatchObject([
      { tenant: "acme", deliveries: [{ tenant: "acme", orderKey: "7", status: "delivered" }] },
      { tenant: "bolt", deliveries: [{ tenant: "bolt", orderKey: "7", status: "delivered" }] },
    ]);
    expect(receipts[0].deliveries[0].key).not.toBe(receipts[1].deliveries[0].key);
  });

  test("do not wait on each other's order keys", async () => {
    const sluice = await startBilling();
    sluice.outbound = async (request) =>
      Response.json({ id: "1" }, { status: (await request.json()).tenant === "acme" ? 422 : 200 });
    await sluice.ingest("invoices", paid, as("acme"));

    const { deliveries } = await sluice.ingest("invoices", paid, as("bolt"));

    expect(deliveries).toMatchObject([{ status: "delivered", blockedBy: null }]);
  });

  test("cannot read each other's receipts, also while those are in the bucket", async () => {
    const sluice = await startBilling(undefined, { hasBucket: true });
    const stored = await sluice.send("invoices", paid, as("acme"));
    sluice.intercept = (call, proceed) =>
      call.database ? Promise.reject(new Error("D1_ERROR: Network connection lost.")) : proceed();
    const spooled = await sluice.send("invoices", paid, as("acme"));
    sluice.intercept = (_, proceed) => proceed();
    const statusFor = async (id, tenant) => {
      const headers = { authorization: "Bearer ingest-token-for-tests", ...tenant };
      return (await sluice.fetch(`/v1/requests/${id}`, { headers })).status;
    };

    for (const id of [stored, spooled]) {
      expect(await statusFor(id, as("acme"))).toBe(200);
      expect(await statusFor(id, as("bolt"))).toBe(404);
      expect(await statusFor(id, {})).toBe(401);
    }
  });

  test("delete only their own rows with a snapshot", async () => {
    const sluice = await startBilling();
    await sluice.send("articles", [{ sku: "a" }, { sku: "b" }], as("acme"));
    await sluice.ingest("articles", [{ sku: "a" }, { sku: "b" }], as("bolt"));

    const receipt = await sluice.ingest("articles", [{ sku: "b", org: "bolt" }], as("acme"));

    expect(receipt.snapshot).toMatchObject({ status: "done", deleted: 1 });
    expect(await sluice.sql("SELECT org, sku FROM articles ORDER BY org, sku")).toEqual([
      { org: "acme", sku: "b" },
      { org: "bolt", sku: "a" },
      { org: "bolt", sku: "b" },
    ]);
  });

  test("write, replace and look up only their own rows, whatever the payload says", async () => {
    const sluice = await startBilling();
    await sluice.ingest("articles", [{ sku: "a" }], as("bolt"));
    const invoice = { eventId: "e1", id: "7", org: "bolt", skus: ["a"] };
    await sluice.ingest("invoices", { ...invoice, email: "b@bolt.test" }, as("bolt"));

    const waiting = await sluice.ingest(
      "invoices",
      { ...invoice, email: "a@acme.test" },
      as("acme"),
    );
    expect(waiting.status).toBe("waiting");
    await sluice.ingest("articles", [{ sku: "a" }], as("acme"));

    expect(
      await sluice.sql(
        "SELECT org, email, article_id FROM org_invoices JOIN invoice_lines USING (org) ORDER BY org",
      ),
    ).toEqual([
      { org: "acme", email: "a@acme.test", article_id: 2 },
      { org: "bolt", email: "b@bolt.test", article_id: 1 },
    ]);
  });
});

describe("an action is rejected", () => {
  const errorOf = async (app, headers = as("acme"), tables = []) => {
    const sluice = await startBilling(app, { tables: [...BILLING_TABLES, ...tables] });
    return (await sluice.ingest("any", {}, headers)).errors[0]?.message;
  };

  test("if its foreign key could name another tenant's row", async () => {
    const app = appOf([lineRows], () => [
      lineRows.upsert({ invoiceId: "7", line: 1, articleId: 1 }),
    ]);
    expect(await errorOf(app)).toMatch(
      /article_id could refer to another tenant's row of articles/,
    );
  });

  test("if it sets a primary key that all tenants share", async () => {
    const rows = target(articles, { tenant: "org", key: ["sku"] });
    const app = appOf([rows], () => [rows.upsert({ sku: "a", id: 5 })]);
    expect(await errorOf(app)).toMatch(/articles.id is a primary key that all tenants share/);
  });

  test("if it goes to tenants' rows through a target without `tenant`", async () => {
    const unconfined = target(invoices, { key: ["org", "id"] });
    const app = appOf([unconfined], () => [unconfined.upsert({ org: "bolt", id: "7" })]);
    expect(await errorOf(app)).toMatch(/Give this target `tenant` too/);
  });

  test("if it needs a tenant, and its source has none", async () => {
    const shared = target(things, { key: ["k"] });
    const auth = bearer("INGEST_TOKEN");
    const writes = appOf([invoiceRows], () => [invoiceRows.upsert({ id: "7", org: "bolt" })], auth);
    const looksUp = appOf(
      [shared],
      () => [shared.upsert({ k: "k", a: lookup(articles, { sku: "a" }, "id") })],
      auth,
    );
    expect(await errorOf(writes)).toMatch(/invoices.org needs a tenant/);
    expect(await errorOf(looksUp)).toMatch(/articles.org needs a tenant/);
  });

  test("if its tenant is no integer in its plain spelling, and the column holds integers", async () => {
    const seats = sqliteTable("seats", { org: integer("org").primaryKey() });
    const seatRows = target(seats, { tenant: "org", key: [] });
    const app = appOf([seatRows], () => [seatRows.insert({})]);
    const tables = ["CREATE TABLE seats (org integer PRIMARY KEY)"];
    expect(await errorOf(app, as("42"), tables)).toBeUndefined();
    expect(await errorOf(app, as("042"), tables)).toMatch(/seats.org holds integers/);
  });
});

test("a lookup stays with its tenant in a table that Sluice never writes", async () => {
  const users = sqliteTable(
    "users",
    { org: text("org").notNull(), name: text("name").notNull(), email: text("email") },
    (table) => [primaryKey({ columns: [table.org, table.name] })],
  );
  const app = appOf([invoiceRows], ({ org }) => [
    invoiceRows.upsert({ id: "7", email: lookup(users, { org, name: "boss" }, "email") }),
  ]);
  const table = "CREATE TABLE users (org text, name text, email text, PRIMARY KEY (org, name))";
  const sluice = await startBilling(app, { tables: [...BILLING_TABLES, table] });
  await sluice.sql("INSERT INTO users VALUES ('acme', 'boss', 'own'), ('bolt', 'boss', 'other')");

  await sluice.ingest("any", { org: "bolt" }, as("acme"));

  expect(await sluice.sql("SELECT org, email FROM org_invoices")).toEqual([
    { org: "acme", email: "own" },
  ]);
});

test("a snapshot of tenants needs a target with their column", () => {
  const shared = target(things, { key: ["k"], scope: [] });
  const options = { auth: byHeader, schema: z.any(), snapshot: { of: shared }, handle: () => [] };
  expect(() => source(options)).toThrow(/would delete other tenants' rows/);
});

test("a request for which the scheme names no usable tenant is refused", async () => {
  const sluice = await startBilling();
  for (const headers of [{}, as("x".repeat(101))]) {
    expect((await sluice.post("invoices", paid, headers)).status).toBe(401);
  }
});

test("a small tenant's request shares the first turn, however much another sent before it", () => {
  const request = (seq, tenant, itemCount) => ({
    seq,
    tenant,
    itemCount,
    source: "meters",
    sizeBytes: 1,
    failures: 0,
    attempts: [],
  });
  const flood = Array.from({ length: 12 }, (_, seq) => request(seq, "acme", 2000));

  const turns = groupsOf([...flood, request(12, "bolt", 10)]).map((turn) =>
    turn.map(({ seq }) => seq),
  );

  expect(turns.slice(0, 2)).toEqual([
    [0, 1, 12],
    [2, 3],
  ]);
});
