import { index, integer, primaryKey, real, sqliteTable, text } from "drizzle-orm/sqlite-core";

export const readings = sqliteTable(
  "readings",
  {
    deviceId: text("device_id").notNull(),
    at: text("at").notNull(),
    value: real("value").notNull(),
    label: text("label"),
    stamp: text("stamp"),
  },
  (table) => [primaryKey({ columns: [table.deviceId, table.at] })],
);

export const purchases = sqliteTable("purchases", {
  id: text("id").primaryKey(),
  customerId: text("customer_id").notNull(),
  status: text("status").notNull(),
  amountMinor: integer("amount_minor").notNull(),
  stamp: text("stamp"),
});

export const accountingEntries = sqliteTable("accounting_entries", {
  purchaseId: text("purchase_id").primaryKey(),
  amountMinor: integer("amount_minor").notNull(),
});

export const bonusBalances = sqliteTable("bonus_balances", {
  customerId: text("customer_id").primaryKey(),
  points: integer("points").notNull(),
});

export const githubIssues = sqliteTable("github_issues", {
  id: text("id").primaryKey(),
  repository: text("repository").notNull(),
  number: integer("number").notNull(),
  title: text("title").notNull(),
  state: text("state").notNull(),
  stamp: text("stamp"),
});

export const products = sqliteTable("products", {
  id: text("id").primaryKey(),
  sku: text("sku").notNull().unique(),
  name: text("name").notNull(),
  stamp: text("stamp"),
});

export const orders = sqliteTable("orders", {
  id: text("id").primaryKey(),
  customerId: text("customer_id").notNull(),
  email: text("email"),
  status: text("status").notNull(),
  note: text("note"),
  crmId: text("crm_id"),
  stamp: text("stamp"),
  crmStamp: text("crm_stamp"),
});

export const orderLines = sqliteTable(
  "order_lines",
  {
    orderId: text("order_id")
      .notNull()
      .references(() => orders.id, { onDelete: "cascade" }),
    lineId: text("line_id").notNull(),
    /** No foreign key: a line outlives its product's place in the catalogue. */
    productId: text("product_id").notNull(),
    quantity: integer("quantity").notNull(),
    stamp: text("stamp"),
  },
  (table) => [primaryKey({ columns: [table.orderId, table.lineId] })],
);

export const refunds = sqliteTable(
  "refunds",
  {
    id: text("id").primaryKey(),
    orderId: text("order_id")
      .notNull()
      .references(() => orders.id),
    amountMinor: integer("amount_minor").notNull(),
    stamp: text("stamp"),
  },
  (table) => [index("refunds_order_id").on(table.orderId)],
);

export const meterReadings = sqliteTable(
  "meter_readings",
  {
    tenant: text("tenant").notNull(),
    deviceId: text("device_id").notNull(),
    at: text("at").notNull(),
    value: real("value").notNull(),
    stamp: text("stamp"),
  },
  (table) => [primaryKey({ columns: [table.tenant, table.deviceId, table.at] })],
);
