import { sql } from "drizzle-orm";
import { index, integer, sqliteTable, text, uniqueIndex } from "drizzle-orm/sqlite-core";

/** The API keys of the tenants that live in this database. A key itself is never stored. */
export const keys = sqliteTable(
  "sluice_keys",
  {
    seq: integer("seq").primaryKey(),
    id: text("id").notNull(),
    source: text("source").notNull(),
    tenant: text("tenant").notNull(),
    /** Of the secret that signed it. It works only while that one is set. */
    secretId: text("secret_id").notNull(),
    createdAt: integer("created_at").notNull(),
    revokedAt: integer("revoked_at"),
    /** 1 once the bucket knows of its revocation. */
    inBucket: integer("in_bucket").notNull().default(0),
  },
  (table) => [
    uniqueIndex("sluice_keys_id").on(table.id),
    index("sluice_keys_tenant").on(table.tenant),
    index("sluice_keys_revoked").on(table.inBucket, table.id).where(sql`revoked_at IS NOT NULL`),
  ],
);

/**
 * The directory: where each tenant, and each source without tenants, lives. The first database has
 * it, and the second a copy. A row never changes. A second row for one name shows that it was split.
 */
export const placements = sqliteTable(
  "sluice_placements",
  {
    seq: integer("seq").primaryKey(),
    kind: text("kind", { enum: ["source", "tenant"] }).notNull(),
    name: text("name").notNull(),
    /** A position in `databases.bindings`. */
    database: integer("database").notNull(),
  },
  (table) => [
    uniqueIndex("sluice_placements_name").on(table.kind, table.name, table.database),
    index("sluice_placements_database").on(table.database),
  ],
);

/** This database's position in `databases.bindings`. The first has no row. */
export const identity = sqliteTable("sluice_identity", { number: integer("number").primaryKey() });
