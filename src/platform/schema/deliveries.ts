import { sql } from "drizzle-orm";
import { check, index, integer, sqliteTable, text, uniqueIndex } from "drizzle-orm/sqlite-core";
import {
  BODY_FORMATS,
  type CircuitBreaker,
  DELIVERY_STATUSES,
  type DeliveryAttempt,
  METHODS,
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
    /** Names the step that leased it, which can then tell whether its own claim committed. */
    claim: text("claim"),
    attempts: text("attempts", { mode: "json" }).$type<DeliveryAttempt[]>().notNull().default([]),
    failures: integer("failures").notNull().default(0),
    notBefore: integer("not_before"),
    finishedAt: integer("finished_at"),
    /** With the next three, a `CallContent`. */
    body: text("body").notNull(),
    method: text("method", { enum: METHODS }).notNull().default("POST"),
    path: text("path"),
    format: text("format", { enum: BODY_FORMATS }).notNull().default("json"),
    /** Deliveries of one destination and order key go one at a time, in the order of `seq`. */
    orderKey: text("order_key"),
    /** 1 while an earlier delivery of its order key is owed. */
    blocked: integer("blocked").notNull().default(0),
    /** Only for `ifStale: "drop"`: a hash of the call's address and rows, and their columns. */
    topic: text("topic"),
    topicColumns: text("topic_columns", { mode: "json" }).$type<string[]>(),
    /** The key of the newer delivery for which this one was dropped. Its status is `discarded`. */
    replacedBy: text("replaced_by"),
    /** Its first attempt since it was created or resent. `maxAgeHours` counts from here. */
    firstTriedAt: integer("first_tried_at"),
    /** The request as which its reply is stored. */
    replyRequestId: text("reply_request_id"),
    /** JSON for the handler of its reply. It is never sent. */
    memo: text("memo"),
    /** The hash of its item's subject, which its reply takes on. */
    subject: text("subject"),
    /** When its content was erased. It is finished by then, and can never be sent again. */
    erasedAt: integer("erased_at"),
    /** That of its item. The stored `orderKey` and `topic` then start with it. */
    tenant: text("tenant"),
  },
  (table) => [
    uniqueIndex("sluice_deliveries_key").on(table.key),
    index("sluice_deliveries_origin")
      .on(table.requestSeq, table.itemIndex)
      .where(sql`request_seq IS NOT NULL`),
    // One index serves first attempts, lists, gauges and pruning, as each entry is a billed row.
    index("sluice_deliveries_status").on(
      table.destination,
      table.status,
      table.blocked,
      table.createdAt,
    ),
    index("sluice_deliveries_order")
      .on(table.destination, table.orderKey, table.status)
      .where(sql`order_key IS NOT NULL`),
    index("sluice_deliveries_topic")
      .on(table.topic)
      .where(sql`topic IS NOT NULL AND status != 'delivered' AND status != 'discarded'`),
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
  /** Under a limit on calls a second, the first moment that no call has booked. */
  nextCallAt: integer("next_call_at"),
});
