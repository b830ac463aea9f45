import { integer, primaryKey, sqliteTable, text } from "drizzle-orm/sqlite-core";
import { type Alert, type Checkpoint, SUBJECT_KINDS } from "../../formats/monitor.ts";
import type { Totals } from "../../formats/totals.ts";

/** What one cron tick leaves for the next. A single row, so that a tick is billed for one. */
export const monitor = sqliteTable("sluice_monitor", {
  id: integer("id").primaryKey(),
  /** When every duty of the sweep last succeeded. */
  sweptAt: integer("swept_at"),
  /** Rises with each change to `checkpoints` and `alerts`, so that overlapping ticks alert once. */
  revision: integer("revision").notNull().default(0),
  checkpoints: text("marks", { mode: "json" }).$type<Checkpoint[]>().notNull().default([]),
  alerts: text("alerts", { mode: "json" }).$type<Alert[]>().notNull().default([]),
});

/**
 * A source's or destination's counters and lag at the start of a minute. A minute in which nothing
 * changed and nothing was owed has no row: the one before it still holds.
 */
export const samples = sqliteTable(
  "sluice_samples",
  {
    kind: text("kind", { enum: SUBJECT_KINDS }).notNull(),
    name: text("name").notNull(),
    at: integer("at").notNull(),
    /** Running totals by counter, so that any period is the difference of two rows. */
    totals: text("totals", { mode: "json" }).$type<Totals>().notNull(),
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
