import { integer, primaryKey, real, sqliteTable, text } from "drizzle-orm/sqlite-core";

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
