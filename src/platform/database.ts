import { type SQL, sql } from "drizzle-orm";
import { SQLiteAsyncDialect } from "drizzle-orm/sqlite-core";
import { isOverBytes, MAX_D1_VALUE_BYTES } from "../base/limits.ts";
import { reasonOf } from "./failures.ts";

/** SQL, typed by the rows that it returns. Write one with Drizzle's `sql` tag. */
export type Statement<Row = unknown> = SQL<Row> & {
  /** Turns a row as D1 gives it into a `Row`. */
  decode?(row: unknown): Row;
};

type RowsOf<Statements extends readonly Statement[]> = {
  -readonly [Position in keyof Statements]: Statements[Position]["_"]["type"][];
};

/** D1's own words for a value past its limit, which the local runtime does not enforce. */
const TOO_BIG = "string or blob too big: SQLITE_TOOBIG";

const dialect = new SQLiteAsyncDialect();

/** A `failIf` that goes ahead of each call's statements, and its reason. */
export interface Guard {
  statement: Statement;
  reason: string;
}

interface DatabaseOptions {
  number?: number;
  name?: string;
  guard?(db: Database): Guard;
}

/** The one way to D1. Drizzle's own `batch` cannot take SQL with parameters, so this binds it. */
export class Database {
  readonly #binding: D1Database;
  readonly #guard: DatabaseOptions["guard"];
  /** Its position in `databases.bindings`, and its name there. */
  readonly number: number;
  readonly name: string;
  /** The database's size after the latest call. */
  sizeBytes = 0;
  /** Calls made so far. D1 allows an invocation 1,000 in all, or 50 on the free plan. */
  calls = 0;
  /** Those of them that are under way. */
  openCalls = 0;
  /** Each is told when a call ends, and when one begins while none is under way. */
  readonly listeners = new Set<() => void>();
  /** It fell silent, and the invocation no longer waits for its work, which should wind up. */
  isAbandoned = false;
  /** Why its guard has refused a call, if it has. */
  refusal: string | undefined;

  constructor(binding: D1Database, { number = 0, name = "DB", guard }: DatabaseOptions = {}) {
    this.#binding = binding;
    this.#guard = guard;
    this.number = number;
    this.name = name;
  }

  /** One transaction. It may commit and still throw, so every caller must be safe to repeat. */
  async batch<const Statements extends readonly Statement[]>(
    statements: Statements,
    /** Gets the time that D1 reports for the work, which leaves out the network. */
    onDuration?: (ms: number) => void,
  ): Promise<RowsOf<Statements>> {
    const guard = statements.length > 0 && this.#guard?.(this);
    if (!guard) return this.batchUnguarded(statements, onDuration);
    try {
      const [, ...rows] = await this.batchUnguarded([guard.statement, ...statements], onDuration);
      return rows as RowsOf<Statements>;
    } catch (error) {
      if (reasonOf(error) !== guard.reason) throw error;
      this.refusal = guard.reason;
      // In D1's own words it would count as a constraint, and an item would be rejected for it.
      throw new Error(guard.reason);
    }
  }

  /** For a read that must work where Sluice's tables are missing. */
  async batchUnguarded<const Statements extends readonly Statement[]>(
    statements: Statements,
    onDuration?: (ms: number) => void,
  ): Promise<RowsOf<Statements>> {
    const prepared = statements.map((statement) => this.#prepare(statement));
    if (prepared.length === 0) return [] as RowsOf<Statements>;
    this.calls += 1;
    const results = await this.#send(prepared);
    onDuration?.(results.reduce((sum, { meta }) => sum + (meta.duration ?? 0), 0));
    this.sizeBytes = results.at(-1)?.meta.size_after ?? this.sizeBytes;
    return results.map(({ results: rows }, position) => {
      const decode = statements[position]?.decode;
      return decode ? rows.map(decode) : rows;
    }) as RowsOf<Statements>;
  }

  /** One transaction of both lists, for when only the statements at its end return rows. */
  async batchReturning<const Last extends readonly Statement[]>(
    first: readonly Statement[],
    last: Last,
  ): Promise<RowsOf<Last>> {
    return (await this.batch([...first, ...last])).slice(first.length) as RowsOf<Last>;
  }

  async all<Row>(statement: Statement<Row>): Promise<Row[]> {
    const [rows] = await this.batch([statement]);
    return rows;
  }

  async first<Row>(statement: Statement<Row>): Promise<Row | undefined> {
    return (await this.all(statement))[0];
  }

  async #send(prepared: D1PreparedStatement[]): Promise<D1Result[]> {
    this.openCalls += 1;
    if (this.openCalls === 1) for (const listener of this.listeners) listener();
    try {
      return await this.#binding.batch(prepared);
    } finally {
      this.openCalls -= 1;
      for (const listener of this.listeners) listener();
    }
  }

  #prepare(statement: Statement): D1PreparedStatement {
    const query = dialect.sqlToQuery(statement);
    if (query.params.some(isTooBig)) throw new Error(TOO_BIG);
    return this.#binding.prepare(query.sql).bind(...query.params);
  }
}

function isTooBig(value: unknown): boolean {
  return typeof value === "string" && isOverBytes(value, MAX_D1_VALUE_BYTES);
}

/** The bound values that one list may take. A call to D1 holds about 32 MiB. */
const MAX_LIST_PARTS = 8;

/**
 * A list as a table of `key` (position) and `value`. It takes one of D1's 100 parameters, or a few
 * if it is too large for one value.
 */
export function each(list: readonly unknown[]): SQL {
  const parts = partsOf(list, 0);
  if (parts.length === 1) return sql`json_each(${parts[0]?.json})`;
  if (parts.length > MAX_LIST_PARTS) throw new Error(TOO_BIG);
  const rows = parts.map(({ json, start }) => sql`(${sql.raw(String(start))}, ${json})`);
  return sql`(
    SELECT part.column1 + member.key AS key, member.value
    FROM (VALUES ${sql.join(rows, sql`, `)}) AS part
    CROSS JOIN json_each(part.column2) AS member
  )`;
}

function partsOf(list: readonly unknown[], start: number): { json: string; start: number }[] {
  const json = wellFormedJson(list);
  if (list.length <= 1 || !isTooBig(json)) return [{ json, start }];
  if (json.length > MAX_LIST_PARTS * MAX_D1_VALUE_BYTES) throw new Error(TOO_BIG);
  const half = Math.ceil(list.length / 2);
  return [...partsOf(list.slice(0, half), start), ...partsOf(list.slice(half), start + half)];
}

/** SQLite would turn the escape for half of a surrogate pair into bytes that are not UTF-8. */
function wellFormedJson(list: readonly unknown[]): string {
  const text = JSON.stringify(list);
  if (!text.includes("\\ud")) return text;
  return JSON.stringify(list, (_key, value) =>
    typeof value === "string" ? value.toWellFormed() : value,
  );
}

/** The statement for some rows, or none if there are no rows: each statement takes time. */
export function unlessEmpty<Given, Row>(
  rows: readonly Given[],
  statement: (rows: readonly Given[]) => Statement<Row>,
): Statement<Row>[] {
  return rows.length === 0 ? [] : [statement(rows)];
}

/** Rolls back its whole batch if `condition` holds. A WHERE that matches nothing would not. */
export function abortIf(condition: SQL): Statement {
  return sql`INSERT INTO sluice_guard (lost) SELECT 1 WHERE ${condition}`;
}

/** An expression that rolls back its batch like `abortIf`, if SQLite evaluates it for `row`. */
export function abortAt(row: SQL): SQL {
  // `row` keeps SQLite from evaluating it in advance, as a constant.
  return raise(sql`'sluice_lost_race ' || typeof(${row})`);
}

/** Rolls back its batch with an error of this text, if `condition` holds. `reasonOf` reads it. */
export function failIf(condition: SQL, reason: string): Statement {
  const encoded = encodeURIComponent(reason).replaceAll("'", "%27");
  return sql`SELECT ${raise(sql`reason`)} FROM (SELECT ${`sluice_reason=${encoded};`} AS reason WHERE ${condition} LIMIT 1)`;
}

/** SQLite has RAISE only in triggers. But a JSON path that is not one is an error which quotes it. */
function raise(text: SQL): SQL {
  return sql`json_extract('{}', ${text})`;
}
