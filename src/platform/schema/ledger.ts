import { integer, primaryKey, sqliteTable, text } from "drizzle-orm/sqlite-core";
import { OUTCOMES } from "../../formats/outcomes.ts";

/** Events that took effect. The primary key is what stops the loser of a race. */
export const events = sqliteTable(
  "sluice_events",
  {
    source: text("source").notNull(),
    eventKey: text("event_key").notNull(),
    eventType: text("event_type"),
    entity: text("entity"),
    fingerprint: text("fingerprint").notNull(),
    outcome: text("outcome", { enum: OUTCOMES }).notNull(),
    processedAt: integer("processed_at").notNull(),
    attempt: integer("attempt").notNull(),
    requestId: text("request_id").notNull(),
    itemIndex: integer("item_index").notNull(),
    /** It guarded an `add` or a `send`, which a repeat would double, so it is never pruned. */
    permanent: integer("permanent").notNull(),
    /** JSON: its `ContextReads`. Null if the handler read no header or envelope field. */
    reads: text("reads"),
  },
  (table) => [primaryKey({ columns: [table.source, table.eventKey] })],
);

/** The keys of `once`, shared by all sources and never pruned. */
export const businessKeys = sqliteTable("sluice_business_keys", {
  key: text("key").primaryKey(),
  fingerprint: text("fingerprint").notNull(),
  processedAt: integer("processed_at").notNull(),
  requestId: text("request_id").notNull(),
  itemIndex: integer("item_index").notNull(),
});

/** The stamp of a row's newest delete. Never pruned: an older write may come at any time. */
export const tombstones = sqliteTable(
  "sluice_tombstones",
  {
    rowId: text("row_id").notNull(),
    stampColumn: text("stamp_column").notNull(),
    stamp: text("stamp").notNull(),
  },
  (table) => [primaryKey({ columns: [table.rowId, table.stampColumn] })],
);

/** The last request to change a row in a way that leaves no stamp: `add`, or a bare `insert`. */
export const writers = sqliteTable("sluice_writers", {
  rowId: text("row_id").primaryKey(),
  requestId: text("request_id").notNull(),
  itemIndex: integer("item_index").notNull(),
});
