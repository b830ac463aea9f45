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
import { type Extent, type Progress, REPLAY_STATUSES, type Scope } from "../../formats/replay.ts";
import { oneOf } from "./checks.ts";

/** Every change by an operator, written in the transaction that makes it. Never pruned. */
export const audit = sqliteTable(
  "sluice_audit",
  {
    seq: integer("seq").primaryKey(),
    at: integer("at").notNull(),
    actor: text("actor").notNull(),
    action: text("action").notNull(),
    subject: text("subject").notNull(),
    reason: text("reason").notNull(),
    /** It never holds a payload, which would then outlive its retention. */
    details: text("details", { mode: "json" }).$type<Record<string, unknown>>().notNull(),
  },
  // A delivery's own row does not say that an operator, and not a call, made it `delivered`.
  (table) => [index("sluice_audit_marked").on(table.subject).where(sql`action = 'mark_delivered'`)],
);

/** `ReplayState` explains the columns. */
export const replays = sqliteTable(
  "sluice_replays",
  {
    seq: integer("seq").primaryKey(),
    id: text("id").notNull(),
    scope: text("scope", { mode: "json" }).$type<Scope>().notNull(),
    total: text("total", { mode: "json" }).$type<Extent>().notNull(),
    progress: text("progress", { mode: "json" }).$type<Progress>().notNull(),
    status: text("status", { enum: REPLAY_STATUSES }).notNull().default("running"),
    generation: integer("generation").notNull().default(0),
    failures: integer("failures").notNull().default(0),
    error: text("error"),
    actor: text("actor").notNull(),
    reason: text("reason").notNull(),
    createdAt: integer("created_at").notNull(),
    /** When the sweep assumes that its message or consumer is lost. Null once it has ended. */
    dueAt: integer("due_at"),
    finishedAt: integer("finished_at"),
  },
  (table) => [
    uniqueIndex("sluice_replays_id").on(table.id),
    index("sluice_replays_due").on(table.dueAt).where(sql`due_at IS NOT NULL`),
    check("sluice_replays_known_status", oneOf("status", REPLAY_STATUSES)),
  ],
);

/** Items that a running rebuild met ahead of their row, and comes back to at its end. */
export const postponed = sqliteTable(
  "sluice_postponed",
  {
    replaySeq: integer("replay_seq").notNull(),
    requestSeq: integer("request_seq").notNull(),
    itemIndex: integer("item_index").notNull(),
  },
  (table) => [primaryKey({ columns: [table.replaySeq, table.requestSeq, table.itemIndex] })],
);
