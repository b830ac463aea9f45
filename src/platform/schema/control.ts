import { sql } from "drizzle-orm";
import { check, integer, primaryKey, sqliteTable, text } from "drizzle-orm/sqlite-core";

/** Holds nothing. A statement inserts here to abort its batch; see `abortIf`. */
export const guard = sqliteTable("sluice_guard", { lost: integer("lost") }, () => [
  check("sluice_lost_race", sql`lost IS NULL`),
]);

/** The sources and destinations that an operator has paused. */
export const pauses = sqliteTable(
  "sluice_pauses",
  {
    kind: text("kind").notNull(),
    name: text("name").notNull(),
    pausedAt: integer("paused_at").notNull(),
  },
  (table) => [primaryKey({ columns: [table.kind, table.name] })],
);

/** Running totals per source and destination, raised in the transaction that they count. */
export const counters = sqliteTable(
  "sluice_counters",
  {
    kind: text("kind").notNull(),
    name: text("name").notNull(),
    counter: text("counter").notNull(),
    value: integer("value").notNull(),
  },
  (table) => [primaryKey({ columns: [table.kind, table.name, table.counter] })],
);
