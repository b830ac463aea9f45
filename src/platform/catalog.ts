import { sql } from "drizzle-orm";
import { getTableConfig, type SQLiteTable } from "drizzle-orm/sqlite-core";
import type { Database, Statement } from "./database.ts";
import * as control from "./schema/control.ts";
import * as deliveries from "./schema/deliveries.ts";
import * as erasure from "./schema/erasure.ts";
import * as ledger from "./schema/ledger.ts";
import * as monitoring from "./schema/monitoring.ts";
import * as operations from "./schema/operations.ts";
import * as requests from "./schema/requests.ts";
import * as tenants from "./schema/tenants.ts";

interface StoredColumn {
  name: string;
  type: string;
  notNull: 0 | 1;
  hasDefault: 0 | 1;
  /** Its place in the primary key, from 1, or 0. */
  keyPosition: number;
}

interface StoredIndex {
  name: string;
  isUnique: 0 | 1;
  isPartial: 0 | 1;
  /** JSON: its columns' names. */
  columns: string;
  /** JSON: those of them that it compares by another collation than BINARY. */
  collated: string;
}

/** A table as the database has it. One that does not exist has no columns. */
export interface StoredTable {
  columns: StoredColumn[];
  indexes: StoredIndex[];
}

/** Sluice's own tables, as this release needs them. */
export function ownTables(): { name: string; columns: string[]; indexes: string[] }[] {
  return [control, deliveries, erasure, ledger, monitoring, operations, requests, tenants]
    .flatMap((schema) => Object.values<SQLiteTable>(schema))
    .map((table) => getTableConfig(table))
    .map(({ name, columns, indexes }) => ({
      name,
      columns: columns.map((column) => column.name),
      indexes: indexes.map(({ config }) => config.name),
    }));
}

export async function readCatalog(db: Database, names: readonly string[]): Promise<StoredTable[]> {
  const [columns, indexes] = await Promise.all([
    db.batchUnguarded(names.map(selectColumns)),
    db.batchUnguarded(names.map(selectIndexes)),
  ]);
  return names.map((_, at) => ({ columns: columns[at] ?? [], indexes: indexes[at] ?? [] }));
}

function selectColumns(table: string): Statement<StoredColumn> {
  return sql`
    SELECT name, type, "notnull" AS "notNull", dflt_value IS NOT NULL AS hasDefault, pk AS keyPosition
    FROM pragma_table_info(${table})`;
}

function selectIndexes(table: string): Statement<StoredIndex> {
  return sql`
    SELECT
      list.name, list."unique" AS isUnique, list.partial AS isPartial,
      (SELECT json_group_array(info.name) FROM pragma_index_info(list.name) AS info) AS columns,
      (
        SELECT json_group_array(info.name) FROM pragma_index_xinfo(list.name) AS info
        WHERE info.key AND upper(info.coll) <> 'BINARY'
      ) AS collated
    FROM pragma_index_list(${table}) AS list`;
}
