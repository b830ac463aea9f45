import type { WriteAction } from "../define/actions.ts";
import type { Cell } from "../formats/row-id.ts";
import type { Statement } from "../platform/database.ts";
import { canEvaluate, type ForeignKey, isSameName, type TableRules } from "./rules/constraints.ts";
import type { Write } from "./rules/runs.ts";
import { selectBreakingCheck, selectOrphans, selectTaken } from "./sql/constraints.ts";

/** Writes of one kind that set the same columns of one target. */
export type WriteGroup = readonly [Write, ...Write[]];

/** A way to find, among some writes, those that break one constraint. */
export interface Search {
  writes: readonly Write[];
  /** Finds their positions. Without it, all of them break it. */
  select?: Statement<{ position: number }>;
  /** The answer rests on the stored row, so it holds only until another write changes that row. */
  readsOwnRow?: boolean;
  messageOf(write: WriteAction): string;
}

/** The searches of a group of writes for the constraint that D1's message names. `all` is the chunk's. */
export function searchesFor(
  message: string,
  group: WriteGroup,
  rules: TableRules,
  all: readonly WriteAction[],
): Search[] {
  if (message.startsWith("CHECK")) return checkSearches(message, group, rules);
  if (message.startsWith("FOREIGN KEY"))
    return rules.foreignKeys.flatMap((key) => orphanSearches(key, group, all));
  if (message.startsWith("UNIQUE")) return uniqueSearches(message, group, rules, all);
  return notNullSearches(message, group, rules);
}

function checkSearches(message: string, writes: WriteGroup, rules: TableRules): Search[] {
  const [{ action: first }, ...others] = writes;
  return rules.checks
    .filter(
      (check) =>
        message === `CHECK constraint failed: ${check.label}` &&
        canEvaluate(check, rules, first.table),
    )
    .map((check) => ({
      writes,
      select: selectBreakingCheck(check, rules, [first, ...others.map(({ action }) => action)]),
      readsOwnRow: first.kind === "add" || cellsOf(first, check.columns).includes(undefined),
      messageOf: () => `${message}, on ${qualified(rules.name, check.columns)}.`,
    }));
}

function orphanSearches(key: ForeignKey, group: WriteGroup, all: readonly WriteAction[]): Search[] {
  // The chunk itself may make the parent, even with a key that a default or a collation decides.
  const spelled = (cells: readonly unknown[]): string => String(cells).toLowerCase();
  const parents = all
    .filter(({ kind, table }) => kind !== "remove" && isSameName(table.name, key.parent))
    .map((action) => cellsOf(action, key.parentColumns));
  if (parents.some((cells) => cells.includes(undefined))) return [];
  const made = new Set(parents.map(spelled));
  const writes = setting(group, key.columns).filter(
    ({ action }) => !made.has(spelled(cellsOf(action, key.columns))),
  );
  const messageOf = (write: WriteAction): string => {
    const values = cellsOf(write, key.columns).map((cell) => JSON.stringify(cell).slice(0, 100));
    return `${qualified(write.table.name, key.columns)} is ${values.join(", ")}, and ${key.parent} has no such row.`;
  };
  return [{ writes, select: selectOrphans(key, valuesOf(writes, key.columns)), messageOf }];
}

function uniqueSearches(
  message: string,
  group: WriteGroup,
  rules: TableRules,
  all: readonly WriteAction[],
): Search[] {
  const { table } = group[0].action;
  // A row that the chunk writes may give up its value, so only the other rows count as holders.
  const keys = all.filter((action) => action.table.name === table.name).map(({ key }) => key);
  return rules.uniqueIndexes
    .filter(
      ({ columns, isPlain }) =>
        isPlain && message.endsWith(`failed: ${qualified(rules.name, columns)}`),
    )
    .map(({ columns }) => {
      const writes = setting(group, columns);
      return {
        writes,
        select: selectTaken(table, columns, valuesOf(writes, columns), keys),
        messageOf: () => message,
      };
    });
}

function notNullSearches(message: string, writes: WriteGroup, rules: TableRules): Search[] {
  const [{ kind, action }] = writes;
  const column = rules.columns.find(
    ({ name }) => message === `NOT NULL constraint failed: ${rules.name}.${name}`,
  );
  if (!column || column.hasDefault || (kind !== "insert" && kind !== "upsert")) return [];
  const isFilled = [...action.table.columns.values()].some(
    ({ name, definition }) => isSameName(name, column.name) && definition.hasDefault,
  );
  const lacks = ({ action }: Write): boolean =>
    (cellsOf(action, [column.name])[0] ?? null) === null;
  return isFilled ? [] : [{ writes: writes.filter(lacks), messageOf: () => message }];
}

/** Those that put a plain value, not null and no amount or blob, into each of these columns. */
function setting(group: WriteGroup, columns: readonly string[]): Write[] {
  const { table } = group[0].action;
  const own = [...table.key, ...table.columns.values()].filter(({ name }) =>
    columns.some((column) => isSameName(column, name)),
  );
  if (own.some(({ affinity, isKey }) => affinity === "blob" || (group[0].kind === "add" && !isKey)))
    return [];
  return group.filter(({ action }) =>
    cellsOf(action, columns).every((cell) => (cell ?? null) !== null),
  );
}

function valuesOf(writes: readonly Write[], columns: readonly string[]): Cell[][] {
  return writes.map(({ action }) => cellsOf(action, columns).map((cell) => cell ?? null));
}

/** What a write puts into these columns. Undefined where it puts nothing. */
function cellsOf(
  { table, key, values }: WriteAction,
  columns: readonly string[],
): (Cell | undefined)[] {
  const given = [
    ...table.key.map(({ name }, at) => [name, key[at]] as const),
    ...Object.entries(values),
  ];
  return columns.map((column) => given.find(([name]) => isSameName(name, column))?.[1]);
}

export function qualified(table: string, columns: readonly string[]): string {
  return columns.map((column) => `${table}.${column}`).join(", ") || table;
}
