import { sql } from "drizzle-orm";
import { check, index, integer, sqliteTable, text, uniqueIndex } from "drizzle-orm/sqlite-core";
import {
  type CircuitBreaker,
  DELIVERY_STATUSES,
  type DeliveryAttempt,
} from "../../formats/delivery.ts";
import { oneOf } from "./checks.ts";

/** The outbox: one call owed. src/outbox/rules/state.ts says how a row may change. */
export const deliveries = sqliteTable(
  "sluice_deliveries",
  {
    seq: integer("seq").primaryKey(),
    /** The `Idempotency-Key` of every call. Neither it nor the body ever changes. */
    key: text("key").notNull(),
    destination: text("destination").notNull(),
    name: text("name"),
    /** The item that asked for it. Null for an alert. */
    source: text("source"),
    requestId: text("request_id"),
    requestSeq: integer("request_seq"),
    itemIndex: integer("item_index"),
    createdAt: integer("created_at").notNull(),
    status: text("status", { enum: DELIVERY_STATUSES }).notNull().default("queued"),
    /** An optimistic lock: it rises with every change. Queue messages carry it as `generation`. */
    revision: integer("generation").notNull().default(0),
    /** Names the round that is calling, which can then tell whether its own claim committed. */
    claim: text("claim"),
    attempts: text("attempts", { mode: "json" }).$type<DeliveryAttempt[]>().notNull().default([]),
    failures: integer("failures").notNull().default(0),
    notBefore: integer("not_before"),
    finishedAt: integer("finished_at"),
    /** Last, so that SQLite can read the other columns without stepping over it. */
    body: text("body").notNull(),
  },
  (table) => [
    uniqueIndex("sluice_deliveries_key").on(table.key),
    index("sluice_deliveries_origin")
      .on(table.requestSeq, table.itemIndex)
      .where(sql`request_seq IS NOT NULL`),
    // One index serves first attempts, lists, gauges and pruning, as each entry is a billed row.
    index("sluice_deliveries_status").on(table.destination, table.status, table.createdAt),
    index("sluice_deliveries_retry")
      .on(table.destination, table.notBefore)
      .where(sql`status = 'retrying'`),
    check("sluice_deliveries_known_status", oneOf("status", DELIVERY_STATUSES)),
  ],
);

/** The destinations that have been called. */
export const destinations = sqliteTable("sluice_destinations", {
  name: text("name").primaryKey(),
  breaker: text("health", { mode: "json" }).$type<CircuitBreaker>().notNull(),
  lastAttemptAt: integer("last_attempt_at").notNull(),
  lastDeliveredAt: integer("last_delivered_at"),
});
