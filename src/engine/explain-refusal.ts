import { messageOf } from "../base/errors.ts";
import { MAX_D1_VALUE_BYTES } from "../base/limits.ts";
import { everyAction, isWrite, type WriteAction } from "../define/actions.ts";
import { type Rejection, rejection } from "../formats/outcomes.ts";
import type { Cell } from "../formats/row-id.ts";
import { classify, type Database } from "../platform/database.ts";
import { type ForeignKey, isSameName, type TableRules } from "./rules/constraints.ts";
import type { Entry } from "./rules/plan.ts";
import { readTableRules, selectOrphans } from "./sql/constraints.ts";

/** Why D1 refused one item's writes. Its own words often name neither table nor column. */
export async function explainRefusal(
  db: Database,
  entry: Entry,
  error: unknown,
): Promise<Rejection> {
  const writes = everyAction(entry.evaluation.actions).filter(isWrite);
  const tables = [...new Set(writes.map(({ table }) => table.name))];
  if (classify(error) === "too_large") {
    const limit = MAX_D1_VALUE_BYTES.toLocaleString("en-US");
    const what = tables.length > 0 ? `write to ${tables.join(" or ")}` : "calls";
    return rejection(
      "too_large",
      `This item's ${what} would pass D1's limit of ${limit} bytes a row. Store less of it.`,
    );
  }
  const message = messageOf(error).replace(/^D1_ERROR: |: SQLITE_\w+.*$/gs, "");
  if (tables.some((name) => message.includes(`${name}.`)) && !message.startsWith("CHECK")) {
    return rejection("constraint", message);
  }
  const rules = await readTableRules(db, tables);
  const explained = message.startsWith("FOREIGN KEY")
    ? ((await missingParent(db, writes, rules)) ?? remainingChildren(writes, rules))
    : brokenCheck(message, tables, rules);
  return rejection("constraint", explained ?? `${message}, in a write to ${tables.join(" or ")}.`);
}

function brokenCheck(
  message: string,
  tables: readonly string[],
  rules: readonly TableRules[],
): string | undefined {
  const written = rules.filter(({ name }) => tables.some((table) => isSameName(table, name)));
  const places = written.flatMap(({ name, checks }) =>
    checks
      .filter(({ label }) => message === `CHECK constraint failed: ${label}`)
      .map(({ columns }) => qualified(name, columns)),
  );
  return places.length > 0 ? `${message}, on ${places.join(" or ")}.` : undefined;
}

async function missingParent(
  db: Database,
  writes: readonly WriteAction[],
  rules: readonly TableRules[],
): Promise<string | undefined> {
  const references = writes.flatMap((write, position) => {
    const { foreignKeys = [] } = rules.find(({ name }) => isSameName(name, write.table.name)) ?? {};
    return foreignKeys.flatMap((key) => {
      const cells = cellsOf(write, key.columns);
      const isOwn = writes.slice(0, position + 1).some((earlier) => makes(earlier, key, cells));
      if (write.kind === "remove" || cells.includes(null) || isOwn) return [];
      return { table: write.table.name, key, cells };
    });
  });
  const orphans = await db.batch(references.map(({ key, cells }) => selectOrphans(key, [cells])));
  const found = references.find((_, position) => orphans[position]?.length);
  if (!found) return undefined;
  const { table, key, cells } = found;
  const values = cells.map((cell) => JSON.stringify(cell).slice(0, 100)).join(", ");
  return `${qualified(table, key.columns)} is ${values}, and ${key.parent} has no such row.`;
}

/** Whether a write makes the row to which these cells refer. */
function makes(write: WriteAction, key: ForeignKey, cells: readonly Cell[]): boolean {
  if (write.kind === "remove" || !isSameName(write.table.name, key.parent)) return false;
  return String(cellsOf(write, key.parentColumns)) === String(cells);
}

function remainingChildren(
  writes: readonly WriteAction[],
  rules: readonly TableRules[],
): string | undefined {
  const removed = writes.filter(({ kind }) => kind === "remove").map(({ table }) => table.name);
  const children = rules.flatMap(({ name, foreignKeys }) =>
    foreignKeys
      .filter(({ parent }) => removed.some((table) => isSameName(table, parent)))
      .map(({ columns }) => qualified(name, columns)),
  );
  if (children.length === 0) return undefined;
  const parents = [...new Set(removed)].join(" or ");
  return `The row of ${parents} cannot be removed while ${children.join(" or ")} refers to it.`;
}

/** What a write puts into these columns. Null where it puts nothing. */
function cellsOf({ table, key, values }: WriteAction, columns: readonly string[]): Cell[] {
  const given = [
    ...table.key.map(({ name }, at) => [name, key[at] ?? null] as const),
    ...Object.entries(values),
  ];
  return columns.map((column) => given.find(([name]) => isSameName(name, column))?.[1] ?? null);
}

function qualified(table: string, columns: readonly string[]): string {
  return columns.map((column) => `${table}.${column}`).join(", ") || table;
}
