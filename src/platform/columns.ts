import { getTableColumns, getTableName, type SQL, sql } from "drizzle-orm";
import type { SQLiteColumn, SQLiteTable } from "drizzle-orm/sqlite-core";
import { each, type Statement } from "./database.ts";

/** The type of the rows that a `Columns` reads and writes. */
export type RowOf<Some> = Some extends Columns<infer Row> ? Row : never;

/**
 * Some columns of one of Sluice's tables, by their names in the Drizzle schema. It makes the column
 * lists of a statement and the type of its rows. The rest of the statement is plain SQL.
 *
 * @example
 * const PAUSE = columnsOf(pauses, ["name", "pausedAt"]);
 * PAUSE.select(sql`FROM sluice_pauses WHERE kind = ${kind}`);
 */
export function columnsOf<
  Table extends SQLiteTable,
  const Key extends keyof Table["$inferSelect"] & string,
>(table: Table, keys: readonly Key[]): Columns<Pick<Table["$inferSelect"], Key>> {
  const all: Record<string, SQLiteColumn> = getTableColumns(table);
  return new Columns(
    getTableName(table),
    keys.map((key) => [key, all[key] as SQLiteColumn]),
  );
}

/** The same, with every column but these. */
export function columnsExcept<
  Table extends SQLiteTable,
  const Key extends keyof Table["$inferSelect"] & string = never,
>(table: Table, keys: readonly Key[] = []): Columns<Omit<Table["$inferSelect"], Key>> {
  const kept = Object.entries<SQLiteColumn>(getTableColumns(table)).filter(
    ([key]) => !keys.includes(key as Key),
  );
  return new Columns(getTableName(table), kept);
}

/** A row to write. It may have other members, and may leave out those that can be null. */
type Given<Row> = { [Key in keyof Row as null extends Row[Key] ? never : Key]: Row[Key] } & {
  [Key in keyof Row]?: Row[Key];
};

export class Columns<Row> {
  readonly #table: string;
  readonly #columns: readonly (readonly [key: string, column: SQLiteColumn])[];

  constructor(table: string, columns: readonly (readonly [string, SQLiteColumn])[]) {
    this.#table = table;
    this.#columns = columns;
  }

  /** `clauses` start at FROM, and name the table without an alias. */
  select(clauses: SQL): Statement<Row> {
    return this.#decoded(sql`SELECT ${this.#asJson()} ${clauses}`);
  }

  returning(statement: SQL): Statement<Row> {
    return this.#decoded(sql`${statement} RETURNING ${this.#asJson()}`);
  }

  /**
   * One statement for any number of rows. `onConflict` is what follows ON CONFLICT. `derived` has
   * the values of further columns, by their names in SQL.
   */
  insert(rows: readonly Given<Row>[], onConflict?: SQL, derived: Record<string, SQL> = {}): SQL {
    const names = [this.#list(({ name }) => name), ...Object.keys(derived).map(sql.raw)];
    const cells = this.#list((_, position) => `given.value ->> ${position}`);
    return sql`
      INSERT INTO ${sql.raw(this.#table)} (${sql.join(names, sql`, `)})
      SELECT ${sql.join([cells, ...Object.values(derived)], sql`, `)}
      FROM ${this.given(rows)}
      ${onConflict ? sql`WHERE true ON CONFLICT ${onConflict}` : sql``}`;
  }

  /** Inserts the rows, or overwrites these columns. `also` are further assignments for the latter. */
  upsert(rows: readonly Given<Row>[], also?: SQL): SQL {
    const changes = this.#list(({ name }) => `${name} = excluded.${name}`);
    return this.insert(rows, sql`DO UPDATE SET ${changes} ${also ? sql`, ${also}` : sql``}`);
  }

  /** Sets the other columns of the rows that match in `by`. `also` are further assignments. */
  update(rows: readonly Given<Row>[], by: readonly (keyof Row)[], also?: SQL): SQL {
    const others = this.#columns
      .map(([key]) => key as keyof Row)
      .filter((key) => !by.includes(key));
    const changes = others.map((key) => sql`${sql.raw(this.#nameOf(key))} = ${this.cell(key)}`);
    return sql`
      UPDATE ${sql.raw(this.#table)}
      SET ${sql.join(also ? [...changes, also] : changes, sql`, `)}
      FROM ${this.given(rows)}
      WHERE ${this.matches(by)}`;
  }

  /** The rows as a table called `given`, for FROM. `cell` and `matches` read it. */
  given(rows: readonly Given<Row>[]): SQL {
    const cells = rows.map((row) =>
      this.#columns.map(([key, column]) => {
        const value = (row as Record<string, unknown>)[key] ?? null;
        return value === null ? null : column.mapToDriverValue(value);
      }),
    );
    return sql`${each(cells)} AS given`;
  }

  cell(key: keyof Row): SQL {
    return sql.raw(`(given.value ->> ${this.#columns.findIndex(([own]) => own === key)})`);
  }

  /** The condition that a stored row and a given one agree in these columns. */
  matches(keys: readonly (keyof Row)[]): SQL {
    const tests = keys.map(
      (key) => sql`${sql.raw(`${this.#table}.${this.#nameOf(key)}`)} = ${this.cell(key)}`,
    );
    return sql.join(tests, sql` AND `);
  }

  #nameOf(key: keyof Row): string {
    return this.#columns.find(([own]) => own === key)?.[1].name ?? "";
  }

  #list(spell: (column: SQLiteColumn, position: number) => string): SQL {
    return sql.raw(this.#columns.map(([, column], position) => spell(column, position)).join(", "));
  }

  /** D1 hands over one JSON text several times faster than a row of columns. */
  #asJson(): SQL {
    return sql`json_array(${this.#list(({ name }) => `${this.#table}.${name}`)}) AS cells`;
  }

  #decoded(statement: SQL): Statement<Row> {
    const decode = (found: unknown): Row => {
      const cells: unknown[] = JSON.parse((found as { cells: string }).cells);
      const members = this.#columns.map(([key, column], position) => {
        const cell = cells[position];
        return [key, cell === null ? null : column.mapFromDriverValue(cell)];
      });
      return Object.fromEntries(members);
    };
    return Object.assign(statement as SQL<Row>, { decode });
  }
}
