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
import {
  ERASURE_STATUSES,
  type ErasureCounts,
  type ErasureProgress,
} from "../../formats/erasure.ts";
import { oneOf } from "./checks.ts";

// A subject is only ever stored as its hash.

/** The subjects whose data must not come back, until an operator lifts that. */
export const erasedSubjects = sqliteTable("sluice_erased_subjects", {
  hash: text("hash").primaryKey(),
});

/** One pass over the tables and payloads, for some subjects. */
export const erasures = sqliteTable(
  "sluice_erasures",
  {
    seq: integer("seq").primaryKey(),
    id: text("id").notNull(),
    subjects: text("subjects", { mode: "json" }).$type<string[]>().notNull(),
    status: text("status", { enum: ERASURE_STATUSES }).notNull().default("running"),
    /** An optimistic lock: it rises with each step. Queue messages carry it as `generation`. */
    revision: integer("revision").notNull().default(0),
    progress: text("progress", { mode: "json" }).$type<ErasureProgress>().notNull(),
    counts: text("counts", { mode: "json" }).$type<ErasureCounts>().notNull().default({}),
    waitsFor: text("waits_for"),
    /** Why its latest step failed. */
    error: text("error"),
    actor: text("actor").notNull(),
    reason: text("reason").notNull(),
    createdAt: integer("created_at").notNull(),
    /** When the sweep assumes that its message or consumer is lost. Null once it has ended. */
    dueAt: integer("due_at"),
    finishedAt: integer("finished_at"),
    /** Whose subjects they are. Their hashes already say so, and this only narrows the search. */
    tenant: text("tenant"),
    /** The numbers of the databases that have a part of it, if it is in several. */
    databases: text("databases", { mode: "json" }).$type<number[]>(),
  },
  (table) => [
    uniqueIndex("sluice_erasures_id").on(table.id),
    index("sluice_erasures_due").on(table.dueAt).where(sql`due_at IS NOT NULL`),
    check("sluice_erasures_known_status", oneOf("status", ERASURE_STATUSES)),
  ],
);

/** The items of erased subjects of which a copy is still stored. */
export const toBlank = sqliteTable(
  "sluice_to_blank",
  {
    requestSeq: integer("request_seq").notNull(),
    itemIndex: integer("item_index").notNull(),
    subject: text("subject").notNull(),
    /** The erasure that waits for it. Null for an item that came after its subject's erasure. */
    erasureSeq: integer("erasure_seq"),
    createdAt: integer("created_at").notNull(),
    /** When it is looked at next. */
    dueAt: integer("due_at").notNull(),
  },
  (table) => [
    primaryKey({ columns: [table.requestSeq, table.itemIndex] }),
    index("sluice_to_blank_due").on(table.dueAt),
  ],
);
