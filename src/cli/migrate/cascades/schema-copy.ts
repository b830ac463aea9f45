import type { DatabaseSync } from "node:sqlite";

/** A row of `sqlite_master`. */
export interface SchemaEntry {
  name: string;
  type: string;
  sql: string;
}

export interface ForeignKey {
  parent: string;
  columns: string[];
  onDelete: "CASCADE" | "SET NULL" | "SET DEFAULT" | "RESTRICT" | "NO ACTION";
}

export interface TableShape {
  /** Its root page, which stays the same when it is renamed. */
  page: number;
  name: string;
  /** Without generated columns, which cannot be written. */
  columns: { name: string; hasDefault: boolean }[];
  foreignKeys: ForeignKey[];
}

export function quoted(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

/** An empty database in memory, with the schema of the real one. */
export async function copySchema(schema: readonly SchemaEntry[]): Promise<DatabaseSync> {
  // Node 22 warns when this loads, which only a command that needs it should show.
  const { DatabaseSync } = await import("node:sqlite");
  const db = new DatabaseSync(":memory:", { enableDoubleQuotedStringLiterals: true });
  const existing = db.prepare("SELECT 1 FROM sqlite_master WHERE name = ? AND type = ?");
  for (const { name, type, sql } of schema) {
    // A virtual table creates the tables that hold its data, and those are listed too.
    if (!existing.get(name, type)) db.exec(sql);
  }
  return db;
}

export function readTables(db: DatabaseSync): TableShape[] {
  const tables = db.prepare(`
    SELECT rootpage, name
    FROM sqlite_master
    WHERE type = 'table' AND rootpage > 0 AND name NOT GLOB 'sqlite_*'`);
  const columns = db.prepare("SELECT name, dflt_value FROM pragma_table_info(?)");
  const foreignKeys = db.prepare(`
    SELECT "table", on_delete, json_group_array("from") AS columns
    FROM pragma_foreign_key_list(?)
    GROUP BY id`);
  return tables.all().map(({ rootpage, name }) => ({
    page: Number(rootpage),
    name: String(name),
    columns: columns.all(String(name)).map((column) => ({
      name: String(column.name),
      hasDefault: column.dflt_value !== null,
    })),
    foreignKeys: foreignKeys.all(String(name)).map((key) => ({
      parent: String(key.table),
      columns: JSON.parse(String(key.columns)),
      onDelete: key.on_delete as ForeignKey["onDelete"],
    })),
  }));
}

/** The root pages of the tables that a statement reads and writes, through views and triggers too. */
export function tablesUsedBy(
  db: DatabaseSync,
  statement: string,
): { read: number[]; written: number[] } {
  const owner = db.prepare(`
    SELECT owner.rootpage
    FROM sqlite_master AS entry
    JOIN sqlite_master AS owner ON owner.name = entry.tbl_name AND owner.type = 'table'
    WHERE entry.rootpage = ?`);
  const program = db.prepare(`EXPLAIN ${statement}`).all();
  const openedBy = (...opcodes: string[]): number[] =>
    program
      .filter(({ opcode }) => opcodes.includes(String(opcode)))
      .flatMap(({ p2 }) => owner.all(Number(p2)))
      .map(({ rootpage }) => Number(rootpage));
  return { read: openedBy("OpenRead", "ReopenIdx"), written: openedBy("OpenWrite") };
}
