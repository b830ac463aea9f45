import { integer, primaryKey, sqliteTable, text } from "drizzle-orm/sqlite-core";

/** What one cron tick leaves for the next. A single row, so that a tick is billed for one. */
export const monitor = sqliteTable("sluice_monitor", {
  id: integer("id").primaryKey(),
  /** When every duty of the sweep last succeeded. */
  sweptAt: integer("swept_at"),
  /** Rises with each change to `marks` and `alerts`, so that overlapping ticks alert once. */
  revision: integer("revision").notNull().default(0),
  /** JSON: a `Mark` for each source and destination. */
  marks: text("marks").notNull().default("[]"),
  /** JSON: the alerts that are firing. */
  alerts: text("alerts").notNull().default("[]"),
});

/**
 * A source's or destination's counters and lag at the start of a minute. A minute in which nothing
 * changed and nothing was owed has no row: the one before it still holds.
 */
export const samples = sqliteTable(
  "sluice_samples",
  {
    kind: text("kind").notNull(),
    name: text("name").notNull(),
    at: integer("at").notNull(),
    /** JSON: running totals by counter, so that any period is the difference of two rows. */
    totals: text("totals").notNull(),
    lagMs: integer("lag_ms").notNull(),
  },
  (table) => [primaryKey({ columns: [table.kind, table.name, table.at] })],
);

/** For each queue, the newest of the doctor's test messages that a consumer has been handed. */
export const probes = sqliteTable("sluice_probes", {
  queue: text("queue").primaryKey(),
  sentAt: integer("sent_at").notNull(),
  arrivedAt: integer("arrived_at").notNull(),
});
