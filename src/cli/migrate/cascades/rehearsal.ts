import type { DatabaseSync } from "node:sqlite";
import {
  type ForeignKey,
  quoted,
  readTables,
  type TableShape,
  tablesUsedBy,
} from "./schema-copy.ts";

/** A table, and what is known of its rows. If unknown, assume rows with every column set. */
export interface Table extends TableShape {
  hasRows: boolean;
  /** Columns that are NULL in every row, so that a foreign key on them refers to nothing. */
  nullColumns: string[];
}

interface Damage {
  table: Table;
  /** The table's name at the time of the drop. */
  name: string;
  key: ForeignKey;
  /** A later statement read the damaged rows, so the damage outlasts a drop of this table. */
  wasRead: boolean;
}

/** A `DROP TABLE` that changes the rows of other tables. */
export interface Cascade {
  migration: string;
  dropped: string;
  statement: string;
  damage: Damage[];
  /** Every table whose rows depend on the dropped one, by any chain of foreign keys. */
  dependents: { table: Table; name: string; columns: string[] }[];
  /** Set if the migration brings the table back: by which statement, and the dependents' names then. */
  rebuilt?: { statement: string; names: string[] };
}

/**
 * Runs migrations on an empty copy of the schema, so that SQLite itself says what each statement
 * creates, renames, drops, reads and writes. The real rows stay in D1, and only their presence is
 * followed from table to table.
 */
export class Rehearsal {
  readonly #db: DatabaseSync;
  #tables: Table[];
  #cascades: Cascade[] = [];

  constructor(db: DatabaseSync, tables: Table[]) {
    this.#db = db;
    this.#tables = tables;
  }

  get cascades(): Cascade[] {
    return this.#cascades.filter(({ damage }) => damage.length > 0);
  }

  run(migration: string, statement: string): void {
    // Foreign keys affect how ALTER rewrites references. Other statements would break them here,
    // where the parent rows are missing.
    this.#db.exec(`PRAGMA foreign_keys = ${/^ALTER\b/i.test(statement)}`);
    if (/^(CREATE|ALTER|DROP)\b/i.test(statement)) this.#changeSchema(migration, statement);
    else if (/^(INSERT|REPLACE|UPDATE|DELETE|WITH)\b/i.test(statement)) this.#changeRows(statement);
    else if (/^PRAGMA\s+legacy_alter_table\b/i.test(statement)) this.#db.exec(statement);
  }

  #changeRows(statement: string): void {
    const pages = tablesUsedBy(this.#db, statement);
    const written = this.#tablesAt(pages.written);
    const read = this.#read(pages.read);
    let mayAddRows = [...read, ...written].some(({ hasRows }) => hasRows);
    try {
      this.#db.exec(statement);
    } catch {
      // It compiled, so it failed only because this copy has no rows. It may succeed on D1.
      mayAddRows = true;
    }
    for (const table of written) {
      table.hasRows = mayAddRows || this.#holdsRows(table);
      table.nullColumns = [];
    }
    const deletedFrom = /^DELETE\s+FROM\s+["`[]?(.+?)["`\]]?$/i.exec(statement)?.[1];
    const emptied = this.#tables.find(({ name }) => isSameName(name, deletedFrom));
    if (emptied) emptied.hasRows = false;
  }

  #changeSchema(migration: string, statement: string): void {
    const isCreate = /^CREATE\s+TABLE\b/i.test(statement);
    const read = isCreate ? this.#read(tablesUsedBy(this.#db, statement).read) : [];
    this.#db.exec(statement);
    const shapes = readTables(this.#db);

    const dropped = this.#tables.find(({ page }) => !shapes.some((shape) => shape.page === page));
    if (dropped) this.#drop(migration, statement, dropped);

    this.#tables = shapes.map((shape) => {
      const [table] = this.#tablesAt([shape.page]);
      if (table) return Object.assign(table, shape, { nullColumns: nullColumnsOf(table, shape) });
      const hasRows = read.some((source) => source.hasRows) || this.#holdsRows(shape);
      return { ...shape, hasRows, nullColumns: [] };
    });

    for (const cascade of this.#cascades) {
      const isBack = shapes.some(({ name }) => isSameName(name, cascade.dropped));
      if (!isBack || cascade.migration !== migration) continue;
      cascade.rebuilt ??= { statement, names: cascade.dependents.map(({ table }) => table.name) };
    }
  }

  #drop(migration: string, statement: string, dropped: Table): void {
    // No data is lost by accident if the migration also drops that table without reading it.
    for (const cascade of this.#cascades) {
      cascade.damage = cascade.damage.filter(({ table, wasRead }) => wasRead || table !== dropped);
    }
    if (!dropped.hasRows) return;

    // A Set's loop also visits what is added during it, and each table once.
    const damage: Damage[] = [];
    const deleted = new Set([dropped]);
    for (const parent of deleted) {
      for (const { table, key } of this.#referencesTo(parent)) {
        if (table === dropped || ["RESTRICT", "NO ACTION"].includes(key.onDelete)) continue;
        damage.push({ table, name: table.name, key, wasRead: false });
        if (key.onDelete === "CASCADE") deleted.add(table);
      }
    }
    const reached = new Set([dropped]);
    for (const parent of reached) {
      for (const { table } of this.#referencesTo(parent)) reached.add(table);
    }
    reached.delete(dropped);
    const dependents = [...reached].map((table) => {
      return { table, name: table.name, columns: table.columns.map(({ name }) => name) };
    });
    this.#cascades.push({ migration, dropped: dropped.name, statement, damage, dependents });
  }

  /** The foreign keys by which some row may refer to `parent`. */
  #referencesTo(parent: Table): { table: Table; key: ForeignKey }[] {
    return this.#tables
      .filter(({ hasRows }) => hasRows)
      .flatMap((table) => table.foreignKeys.map((key) => ({ table, key })))
      .filter(({ key }) => isSameName(key.parent, parent.name))
      .filter(({ table, key }) => !key.columns.some((name) => table.nullColumns.includes(name)));
  }

  #read(pages: readonly number[]): Table[] {
    const tables = this.#tablesAt(pages);
    for (const damage of this.#cascades.flatMap((cascade) => cascade.damage)) {
      damage.wasRead ||= tables.includes(damage.table);
    }
    return tables;
  }

  #tablesAt(pages: readonly number[]): Table[] {
    return this.#tables.filter(({ page }) => pages.includes(page));
  }

  #holdsRows({ name }: TableShape): boolean {
    return this.#db.prepare(`SELECT 1 FROM ${quoted(name)}`).get() !== undefined;
  }
}

/** A column that was just added is NULL throughout, unless it has a default. */
function nullColumnsOf(before: Table, after: TableShape): string[] {
  return after.columns
    .filter(({ name, hasDefault }, index) =>
      index < before.columns.length ? before.nullColumns.includes(name) : !hasDefault,
    )
    .map(({ name }) => name);
}

function isSameName(a: string, b: string | undefined): boolean {
  return a.toLowerCase() === b?.toLowerCase();
}
