import type { DatabaseSync } from "node:sqlite";
import { messageOf } from "../../../base/errors.ts";
import { CommandError } from "../../exit.ts";
import { explainCascade } from "./explain.ts";
import { Rehearsal, type Table } from "./rehearsal.ts";
import { copySchema, quoted, readTables, type SchemaEntry } from "./schema-copy.ts";

/** D1 returns at most 100 columns. */
const MAX_PROBES_PER_QUERY = 100;

const QUOTED_OR_COMMENT = /('[^']*'|"[^"]*"|`[^`]*`|\[[^\]]*\])|--[^\n]*|\/\*.*?(?:\*\/|$)/gs;

/** Tables come first and triggers last, so that each entry finds what it is attached to. */
const SELECT_SCHEMA = `SELECT name, type, sql
  FROM sqlite_master
  WHERE sql IS NOT NULL AND tbl_name NOT GLOB 'sqlite_*' AND tbl_name NOT GLOB '_cf_*'
  ORDER BY type != 'table', type = 'trigger', rowid`;

export interface Migration {
  /** The table that records it once it is applied. */
  history: string;
  name: string;
  sql: string;
}

/** Runs one SELECT on the real database. */
export type Query = <Row>(sql: string) => Promise<Row[]>;

/**
 * Throws if a pending migration drops a table, and so deletes or overwrites rows of another. SQLite
 * deletes a table's rows before it drops it, which fires `ON DELETE` actions. Drizzle guards its
 * rebuilds with `PRAGMA foreign_keys=OFF`, but D1 ignores that.
 */
export async function refuseCascades(all: readonly Migration[], query: Query): Promise<void> {
  // Return early if possible: each query starts wrangler, which is slow.
  if (!all.some(mayDrop)) return;
  const schema = await query<SchemaEntry>(SELECT_SCHEMA);
  const pending = await pendingOf(all, schema, query);
  const rehearsed = pending.slice(0, pending.findLastIndex(mayDrop) + 1);
  if (rehearsed.length === 0) return;

  const { unstable_splitSqlQuery: split } = await import("wrangler");
  const db = await copySchema(schema);
  try {
    const rehearsal = new Rehearsal(db, await probeTables(db, query));
    for (const { name, sql } of rehearsed) {
      try {
        for (const statement of split(withoutComments(sql)))
          rehearsal.run(name, statement.trim().replace(/\s*;$/, ""));
      } catch (error) {
        throw new CommandError(
          `No migration was applied. ${name} fails on a copy of the schema, so it cannot be ` +
            `checked for lost rows. Correct it: ${messageOf(error)}`,
        );
      }
    }
    if (rehearsal.cascades.length === 0) return;
    const reason =
      "No migration was applied, because rows would be lost. D1 ignores PRAGMA foreign_keys=OFF.";
    throw new CommandError([reason, ...rehearsal.cascades.map(explainCascade)].join("\n\n"));
  } finally {
    db.close();
  }
}

function mayDrop({ sql }: Migration): boolean {
  return /\bDROP\s+TABLE\b/i.test(withoutComments(sql));
}

function withoutComments(sql: string): string {
  return sql.replace(QUOTED_OR_COMMENT, (_, quotedText) => quotedText ?? " ");
}

async function pendingOf(
  all: readonly Migration[],
  schema: readonly SchemaEntry[],
  query: Query,
): Promise<Migration[]> {
  const histories = [...new Set(all.map(({ history }) => history))].filter((history) =>
    schema.some(({ name }) => name.toLowerCase() === history.toLowerCase()),
  );
  if (histories.length === 0) return [...all];
  const selects = histories.map(
    (history, index) => `SELECT ${index} AS history, name FROM ${quoted(history)}`,
  );
  const applied = await query<{ history: number; name: string }>(selects.join(" UNION ALL "));
  return all.filter(
    ({ history, name }) =>
      !applied.some((row) => histories[row.history] === history && row.name === name),
  );
}

/** Asks the real database which tables have rows, and which foreign keys have values. */
async function probeTables(db: DatabaseSync, query: Query): Promise<Table[]> {
  const anyRow = (table: string): string => `SELECT 1 FROM ${quoted(table)}`;
  const anyValue = (table: string, column: string): string =>
    `${anyRow(table)} WHERE ${quoted(column)} IS NOT NULL`;
  const shapes = readTables(db).map((shape) => {
    return { ...shape, keyColumns: shape.foreignKeys.flatMap(({ columns }) => columns) };
  });
  const probes = shapes.flatMap(({ name, keyColumns }) => [
    anyRow(name),
    ...keyColumns.map((column) => anyValue(name, column)),
  ]);

  const unmatched = new Set<string>();
  for (let start = 0; start < probes.length; start += MAX_PROBES_PER_QUERY) {
    const some = probes.slice(start, start + MAX_PROBES_PER_QUERY);
    const columns = some.map((probe, index) => `EXISTS (${probe}) AS p${index}`);
    const [row] = await query<Record<string, number>>(`SELECT ${columns.join(", ")}`);
    for (const [index, probe] of some.entries()) {
      if (row?.[`p${index}`] === 0) unmatched.add(probe);
    }
  }
  return shapes.map(({ keyColumns, ...shape }) => ({
    ...shape,
    hasRows: !unmatched.has(anyRow(shape.name)),
    nullColumns: keyColumns.filter((column) => unmatched.has(anyValue(shape.name, column))),
  }));
}
