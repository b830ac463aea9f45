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
    /** When it last rose. 0 if that is not known. */
    raisedAt: integer("raised_at").notNull().default(0),
    /** Its value at the start of that minute, which the cron samples at whatever second it ticks. */
    minuteStartValue: integer("minute_start_value").notNull().default(0),
  },
  (table) => [primaryKey({ columns: [table.kind, table.name, table.counter] })],
);

/** The sources whose open requests are being sent to the queue again, a page at a time. */
export const backlogs = sqliteTable("sluice_backlogs", {
  source: text("source").primaryKey(),
  /** Rises with each page, so that a repeated message sends none twice. */
  generation: integer("generation").notNull(),
  /** With `seq`, the first place that the next page may hold. */
  receivedAt: integer("received_at").notNull(),
  seq: integer("seq").notNull(),
  /** A request that came later has a message of its own. */
  startedAt: integer("started_at").notNull(),
  /** When the sweep assumes that the message for the next page is lost. */
  dueAt: integer("due_at").notNull(),
});

/** Where each scan of retention goes on. With no row, it starts at the oldest. One row is the drain's lease. */
export const cursors = sqliteTable("sluice_cursors", {
  scan: text("scan").primaryKey(),
  at: integer("at").notNull(),
  seq: integer("seq").notNull(),
});
