import { sql } from "drizzle-orm";
import {
  check,
  index,
  integer,
  primaryKey,
  sqliteTable,
  text,
  uniqueIndex,
} from "drizzle-orm/sqlite-core";
import type { PayloadObject } from "../../formats/objects.ts";
import { type Counts, OUTCOMES, REJECTION_CODES } from "../../formats/outcomes.ts";
import { type Attempt, type Layout, REQUEST_STATUSES } from "../../formats/request.ts";
import type { SnapshotState } from "../../formats/snapshot.ts";
import { oneOf } from "./checks.ts";

// Times are epoch milliseconds. Every index entry is a billed row, so most indexes are partial.

/** One POST, or one reply of a destination. `RequestState` explains the columns that change. */
export const requests = sqliteTable(
  "sluice_requests",
  {
    /** Receipt order; see `insertNewRequests`. AUTOINCREMENT keeps it rising after a pruning. */
    seq: integer("seq").primaryKey({ autoIncrement: true }),
    id: text("id").notNull(),
    source: text("source").notNull(),
    receivedAt: integer("received_at").notNull(),
    itemCount: integer("item_count").notNull(),
    sizeBytes: integer("size_bytes").notNull(),
    layout: text("layout", { mode: "json" }).$type<Layout>().notNull(),
    /** The headers that the source keeps. One that the request lacked is null. */
    headers: text("headers", { mode: "json" }).$type<Record<string, string | null>>().notNull(),
    idempotencyKey: text("idempotency_key"),
    bodyHash: text("body_hash"),
    status: text("status", { enum: REQUEST_STATUSES }).notNull().default("queued"),
    generation: integer("generation").notNull().default(0),
    revision: integer("revision").notNull().default(0),
    cursor: integer("cursor").notNull().default(0),
    counts: text("counts", { mode: "json" }).$type<Counts>().notNull().default({}),
    attempts: text("attempts", { mode: "json" }).$type<Attempt[]>().notNull().default([]),
    failures: integer("failures").notNull().default(0),
    notBefore: integer("not_before"),
    dueAt: integer("due_at"),
    /** Messages that the sweep has sent since a consumer last touched the request. */
    resends: integer("resends").notNull().default(0),
    finishedAt: integer("finished_at"),
    /** Set once it is final and holds no dead letter. Retention counts from here. */
    settledAt: integer("settled_at"),
    payloadPruned: integer("payload_pruned").notNull().default(0),
    snapshot: text("snapshot", { mode: "json" }).$type<SnapshotState>(),
    /** Set if it reached D1 after newer requests: the `seq` that it would have had at their end. */
    lateSeq: integer("late_seq"),
    /** Null if its source has none. The stored `idempotencyKey` then starts with it. */
    tenant: text("tenant"),
  },
  (table) => [
    uniqueIndex("sluice_requests_id").on(table.id),
    uniqueIndex("sluice_requests_idempotency")
      .on(table.source, table.idempotencyKey)
      .where(sql`idempotency_key IS NOT NULL`),
    index("sluice_requests_status").on(table.source, table.status, table.receivedAt),
    index("sluice_requests_tenant")
      .on(table.tenant, table.source, table.receivedAt)
      .where(sql`tenant IS NOT NULL`),
    index("sluice_requests_due").on(table.source, table.dueAt).where(sql`due_at IS NOT NULL`),
    index("sluice_requests_settled")
      .on(table.payloadPruned, table.settledAt)
      .where(sql`settled_at IS NOT NULL`),
    index("sluice_requests_held").on(table.source).where(sql`snapshot ->> 'hold' IS NOT NULL`),
    index("sluice_requests_late").on(table.lateSeq).where(sql`late_seq IS NOT NULL`),
    check("sluice_requests_known_status", oneOf("status", REQUEST_STATUSES)),
  ],
);

/** The id of a spooled request that turned out to repeat another. It leads to that one's receipt. */
export const aliases = sqliteTable(
  "sluice_aliases",
  { id: text("id").primaryKey(), requestId: text("request_id").notNull() },
  (table) => [index("sluice_aliases_request").on(table.requestId)],
);

/** A request's body as text, in parts that each fit a row. */
export const payloads = sqliteTable(
  "sluice_payloads",
  {
    requestSeq: integer("request_seq").notNull(),
    part: integer("part").notNull(),
    text: text("text").notNull(),
    /** Set if the body is in the bucket. It then has one part, with no text. */
    objects: text("objects", { mode: "json" }).$type<PayloadObject[]>(),
  },
  (table) => [uniqueIndex("sluice_payloads_part").on(table.requestSeq, table.part)],
);

/**
 * The items worth remembering: events, and whatever was rejected, ignored, parked, tied or ran
 * `once`. A plain record that was written has no row here: its row's stamp names its request.
 */
export const items = sqliteTable(
  "sluice_items",
  {
    requestSeq: integer("request_seq").notNull(),
    itemIndex: integer("item_index").notNull(),
    source: text("source").notNull(),
    outcome: text("outcome", { enum: OUTCOMES }).notNull(),
    processedAt: integer("processed_at").notNull(),
    attempt: integer("attempt").notNull(),
    /** JSON: the earlier outcomes of an item that ran more than once. */
    history: text("history").notNull().default("[]"),
    /** One of those was not `waiting`, so its source's totals already count it. */
    endedBefore: integer("ended_before").notNull().default(0),
    /** The id as the sender gave it, and the ledger key made from it. */
    eventId: text("event_id"),
    eventKey: text("event_key"),
    eventType: text("event_type"),
    entity: text("entity"),
    code: text("code", { enum: REJECTION_CODES }),
    pointer: text("pointer"),
    message: text("message"),
    cause: text("cause"),
    /** Its row had other content at an equal version. */
    tie: integer("tie").notNull().default(0),
    /** The business key under which it would have done something else than was done. */
    flagged: text("flagged"),
    /** The row that it waits for, as `rowId` spells it. */
    waitsFor: text("waits_for"),
    deadlineAt: integer("deadline_at"),
    /** When that row was last looked for. Null unless the item is parked and not yet woken. */
    checkedAt: integer("checked_at"),
    /** It runs again in the request's next turn, and keeps its outcome until then. */
    due: integer("due").notNull().default(0),
    /** JSON that an operator put in the place of the item. The payload is never changed. */
    edit: text("edit"),
    discardedAt: integer("discarded_at"),
    /** The sweep has ended its wait: it runs once more, and is rejected if its row is missing. */
    expired: integer("expired").notNull().default(0),
    /** The hash of its subject, by which an erasure finds it once its payload is pruned. */
    subject: text("subject"),
    /** 1 once all that it said has been erased, here and in the payload. */
    blanked: integer("blanked").notNull().default(0),
  },
  (table) => [
    primaryKey({ columns: [table.requestSeq, table.itemIndex] }),
    index("sluice_items_event").on(table.source, table.eventId).where(sql`event_id IS NOT NULL`),
    index("sluice_items_entity").on(table.source, table.entity).where(sql`entity IS NOT NULL`),
    index("sluice_items_dead")
      .on(table.source, table.cause)
      .where(sql`outcome = 'rejected' AND discarded_at IS NULL`),
    index("sluice_items_due").on(table.requestSeq).where(sql`due = 1`),
    index("sluice_items_waiting").on(table.waitsFor).where(sql`checked_at IS NOT NULL`),
    index("sluice_items_checked").on(table.checkedAt).where(sql`checked_at IS NOT NULL`),
    index("sluice_items_deadline").on(table.deadlineAt).where(sql`checked_at IS NOT NULL`),
    check("sluice_items_known_outcome", oneOf("outcome", OUTCOMES)),
  ],
);
