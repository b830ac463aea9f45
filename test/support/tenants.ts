import {
  foreignKey,
  integer,
  primaryKey,
  sqliteTable,
  text,
  unique,
} from "drizzle-orm/sqlite-core";
import { z } from "zod";
import { options as exampleApp } from "../../src/app/options.ts";
import {
  bearer,
  destination,
  lookup,
  once,
  replySource,
  source,
  target,
} from "../../src/sluice.ts";
import { startSluice } from "./harness.ts";

export const BINDINGS = ["DB", "DB_2", "DB_3", "DB_4"];

/** The example app on its first few databases. */
export function spread(count: number, databases = {}, app = exampleApp) {
  return { ...app, databases: { bindings: BINDINGS.slice(0, count), ...databases } };
}

export const reading = (value: number, deviceId = "pump") => ({
  deviceId,
  at: "2026-03-01T10:00:00Z",
  value,
});

/** Takes the tenant from a header, which only a test may do. */
export const byHeader = {
  ...bearer("INGEST_TOKEN"),
  tenantOf: ({ headers }) => headers.get("x-tenant"),
};

export const as = (tenant: string) => ({ "x-tenant": tenant });

export const articles = sqliteTable(
  "articles",
  {
    id: integer("id").primaryKey(),
    org: text("org").notNull(),
    sku: text("sku").notNull(),
    stamp: text("stamp"),
  },
  (table) => [unique().on(table.org, table.sku)],
);

export const invoices = sqliteTable(
  "org_invoices",
  {
    org: text("org").notNull(),
    id: text("id").notNull(),
    customer: text("customer"),
    email: text("email"),
    remoteId: text("remote_id"),
    stamp: text("stamp"),
  },
  (table) => [primaryKey({ columns: [table.org, table.id] })],
);

export const invoiceLines = sqliteTable(
  "invoice_lines",
  {
    org: text("org").notNull(),
    invoiceId: text("invoice_id").notNull(),
    line: integer("line").notNull(),
    articleId: integer("article_id").references(() => articles.id),
    stamp: text("stamp"),
  },
  (table) => [
    primaryKey({ columns: [table.org, table.invoiceId, table.line] }),
    foreignKey({
      columns: [table.org, table.invoiceId],
      foreignColumns: [invoices.org, invoices.id],
    }),
  ],
);

const totals = sqliteTable("totals", { org: text("org").primaryKey(), paid: integer("paid") });

export const BILLING_TABLES = [
  "CREATE TABLE articles (id integer PRIMARY KEY, org text NOT NULL, sku text NOT NULL, stamp text, UNIQUE (org, sku))",
  "CREATE TABLE org_invoices (org text NOT NULL, id text NOT NULL, customer text, email text, remote_id text, stamp text, PRIMARY KEY (org, id))",
  `CREATE TABLE invoice_lines (
    org text NOT NULL, invoice_id text NOT NULL, line integer NOT NULL, article_id integer REFERENCES articles (id), stamp text,
    PRIMARY KEY (org, invoice_id, line), FOREIGN KEY (org, invoice_id) REFERENCES org_invoices (org, id))`,
  "CREATE TABLE totals (org text PRIMARY KEY, paid integer)",
];

export const articleRows = target(articles, { tenant: "org", key: ["sku"], scope: [] });
export const invoiceRows = target(invoices, {
  tenant: "org",
  key: ["id"],
  subject: "customer",
  erase: ["email"],
});
export const lineRows = target(invoiceLines, {
  tenant: "org",
  key: ["invoiceId", "line"],
  scope: ["invoiceId"],
});
const totalRows = target(totals, { tenant: "org", key: [] });

const replies = replySource({
  schema: z.any(),
  targets: [invoiceRows],
  handle: ({ call, body }) => [invoiceRows.update({ id: call.orderKey, remoteId: body.id })],
});
const books = destination({ url: "BOOKS_URL", unsigned: true, replies });

/** Uses everything that a tenant scopes. Each handler passes on whatever `org` the payload has. */
export const billing = {
  sources: {
    articles: source({
      auth: byHeader,
      schema: z.any(),
      snapshot: { of: articleRows, maxDeleteShare: 1 },
      targets: [articleRows],
      handle: (article) => [articleRows.upsert(article)],
    }),
    invoices: source({
      auth: byHeader,
      schema: z.any(),
      event: { id: "eventId", entity: "id" },
      subject: "customer",
      targets: [invoiceRows, lineRows, totalRows],
      handle: ({ eventId: _, skus = [], paid, ...invoice }, { tenant }) => [
        invoiceRows.upsert(invoice),
        lineRows.replace(
          { invoiceId: invoice.id },
          skus.map((sku, line) => ({
            line,
            org: invoice.org,
            articleId: lookup(articles, { sku, org: invoice.org }, "id"),
          })),
        ),
        paid &&
          once(
            ["paid", invoice.id],
            [totalRows.add({}, { paid }), books.send({ tenant, paid }, { orderKey: invoice.id })],
          ),
      ],
    }),
    replies,
  },
  destinations: { books },
};

export async function startBilling(app = billing, settings = {}) {
  const secrets = { BOOKS_URL: "https://books.test/" };
  const sluice = await startSluice(app, { tables: BILLING_TABLES, secrets, ...settings });
  sluice.outbound = async (request) => Response.json({ id: `of ${(await request.json()).tenant}` });
  return sluice;
}

/** Fails every call to one database. */
export const down = (binding: string) => (call, proceed) =>
  call.database === binding
    ? Promise.reject(new Error("D1_ERROR: Network connection lost."))
    : proceed();
