import { type SQL, sql } from "drizzle-orm";
import { SQLiteAsyncDialect } from "drizzle-orm/sqlite-core";
import { messageOf } from "../base/errors.ts";
import { isOverBytes, MAX_D1_VALUE_BYTES } from "../base/limits.ts";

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

/** The one way to D1. Drizzle's own `batch` cannot take SQL with parameters, so this binds it. */
export class Database {
  readonly #binding: D1Database;
  /** Its position in `databases.bindings`, and its name there. */
  readonly number: number;
  readonly name: string;
  /** The database's size after the latest call. */
  sizeBytes = 0;
  /** Calls made so far. D1 allows an invocation 1,000 in all, or 50 on the free plan. */
  calls = 0;
  /** Those of them that have been answered, or have failed. */
  endedCalls = 0;
  /** It fell silent, and the invocation no longer waits for its work, which should wind up. */
  isAbandoned = false;

  constructor(binding: D1Database, { number = 0, name = "DB" } = {}) {
    this.#binding = binding;
    this.number = number;
    this.name = name;
  }

  /** One transaction. It may commit and still throw, so every caller must be safe to repeat. */
  async batch<const Statements extends readonly Statement[]>(
    statements: Statements,
    /** Gets the time that D1 reports for the work, which leaves out the network. */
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
    try {
      return await this.#binding.batch(prepared);
    } finally {
      this.endedCalls += 1;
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

/** What SQLite or `failIf` said of a failed call, without D1's wrapping. */
export function reasonOf(error: unknown): string {
  const message = messageOf(error, Number.POSITIVE_INFINITY);
  const [, given] = /sluice_reason=(.*?);/.exec(message) ?? [];
  return given ? decodeURIComponent(given) : message.replace(/^D1_ERROR: |: SQLITE_\w+.*$/gs, "");
}

type Failure = "lost_race" | "constraint" | "too_large" | "too_much_work" | "transient";

/** Sluice's own refusal of a call that would hold D1's one thread for too long. */
export const TOO_MANY_STATEMENTS = "The transaction has too many statements.";

/** The same for a read. */
export const TOO_MANY_ROWS =
  "The scopes that these items replace have too many rows to read at once.";

/** What is said of a call that does too much at once. The remedy is a smaller call. */
const TOO_MUCH_WORK = [
  new RegExp(TOO_MANY_STATEMENTS),
  new RegExp(TOO_MANY_ROWS),
  /exceeded its (?:CPU time|memory) limit/,
  /storage operation exceeded timeout/,
  /limited to 32MiB/,
  // An answer that is too large to serialise.
  /Invalid (?:string|array(?: buffer)?) length/,
];

/** What a failed call means. Only the listed errors are permanent; any other may pass. */
export function classify(error: unknown): Failure {
  const message = messageOf(error);
  if (/sluice_lost_race|constraint failed: sluice_(events|business_keys)/.test(message))
    return "lost_race";
  if (/SQLITE_CONSTRAINT|SQLITE_MISMATCH|constraint failed|sluice_reason=/.test(message))
    return "constraint";
  // Sluice's own JSON is sound, so this is a user's index or generated column refusing a value.
  if (/malformed JSON/.test(message)) return "constraint";
  // A delete that cascades through a longer chain of rows than D1 allows.
  if (/too many levels of trigger recursion/.test(message)) return "constraint";
  if (/SQLITE_TOOBIG/.test(message)) return "too_large";
  return TOO_MUCH_WORK.some((pattern) => pattern.test(message)) ? "too_much_work" : "transient";
}

/** What D1 says when it is busy, restarting or out of reach, whatever the call was. */
const OUTAGE =
  /overloaded|Network connection lost|\breset\b|internal error|transient issue|disconnected/i;

/** Whether a failure says nothing about the statements that met it. */
export function isOutage(error: unknown): boolean {
  return classify(error) === "transient" && OUTAGE.test(messageOf(error));
}

/** Whether D1 turned the call away without running it. */
export function isOverloaded(error: unknown): boolean {
  return /overloaded/i.test(messageOf(error));
}
