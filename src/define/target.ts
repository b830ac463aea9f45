import type { SQLiteTable } from "drizzle-orm/sqlite-core";
import { ConfigError } from "../base/errors.ts";
import { ItemError } from "../formats/outcomes.ts";
import type { Cell } from "../formats/row-id.ts";
import {
  encodeVersion,
  NO_VERSION,
  PART_KINDS,
  type VersionKind,
  type VersionValue,
} from "../formats/version.ts";
import { type Action, checkKeySize, type WriteAction } from "./actions.ts";
import { describeTable, type TargetTable, toCell } from "./target-table.ts";

interface TargetOptions<Key, Version, Stamp> {
  /** The columns that identify a row. The table needs a unique index on exactly these. */
  key: readonly Key[];
  /** The kind of version that the sender gives. Without one, the latest received wins. */
  version?: Version;
  /** A nullable text column for Sluice's use. Default: `stamp`, if the table has it. */
  stamp?: Stamp;
  /** As passed to `drizzle()`, for tables that leave column names to it. */
  casing?: "snake_case" | "camelCase";
}

type KeyOf<Row, Key extends keyof Row> = { [Column in Key]-?: NonNullable<Row[Column]> };

type Amounts<Row> = {
  [Column in keyof Row as NonNullable<Row[Column]> extends number ? Column : never]?: number;
};

type Versioned<Version> = Version extends VersionKind
  ? [options: { version: VersionValue<Version> }]
  : [];

/** The actions that any table allows. */
interface UnstampedTarget<Row, Key extends keyof Row> {
  /** Writes the row only if its key is absent. */
  insert(row: Row & KeyOf<Row, Key>): Action;
  /** Adds to numeric columns, from zero if need be. Only for an event, or inside `once`. */
  add(key: KeyOf<Row, Key>, amounts: Amounts<Omit<Row, Key>>): Action;
}

export interface Target<Row, Key extends keyof Row, Version> extends UnstampedTarget<Row, Key> {
  /** Writes the row unless a newer write has. `undefined` leaves a column; `null` clears it. */
  upsert(row: Row & KeyOf<Row, Key>, ...version: Versioned<Version>): Action;
  /** The same for a row that must exist. Until it does, the whole item waits. */
  update(row: Partial<Row> & KeyOf<Row, Key>, ...version: Versioned<Version>): Action;
  /** Deletes the row, and keeps older writes from bringing it back. */
  remove(key: KeyOf<Row, Key>, ...version: Versioned<Version>): Action;
}

type ColumnOf<Table extends SQLiteTable> = keyof Table["$inferInsert"] & string;

/** The member of a target that leads to its table. A symbol keeps it out of the public API. */
export const TABLE = Symbol("table");

/**
 * Every target made in this isolate. It stands in for the `targets` of a source that lists none,
 * since nothing leads from a handler to the targets that it uses. Only `resolveConfig` reads it.
 */
export const everyTarget: TargetTable[] = [];

/**
 * Makes a Drizzle table writable by handlers. Call it at the top level of a module.
 *
 * @example
 * const purchaseRows = target(purchases, { key: ["id"], version: "integer" });
 * purchaseRows.update({ id: "7", status: "paid" }, { version: 4 });
 */
export function target<
  Table extends SQLiteTable,
  const Key extends ColumnOf<Table>,
  const Version extends VersionKind | undefined = undefined,
  const Stamp extends ColumnOf<Table> = ColumnOf<Table> & "stamp",
>(
  table: Table,
  options: TargetOptions<Key, Version, Stamp>,
): [Stamp] extends [never]
  ? UnstampedTarget<Table["$inferInsert"], Key>
  : Target<Table["$inferInsert"], Key, Version>;
export function target(
  drizzleTable: SQLiteTable,
  options: TargetOptions<string, VersionKind, string>,
): Record<WriteAction["kind"], (row: Fields, more?: Fields) => Action> & { [TABLE]: TargetTable } {
  const table = describeTable(drizzleTable, options);
  checkVersion(table, options.version);
  everyTarget.push(table);

  const stamped = (kind: WriteAction["kind"], row: Fields, more?: Fields): Action => {
    if (!table.stamp) throw new ItemError("invalid_action", needsStamp(table, `${kind}()`));
    const values = kind === "remove" ? {} : valuesOf(table, row);
    const { version, versionTimeMs } = versionOf(table, options.version, more?.version);
    return { kind, table, key: keyOf(table, row), values, version, versionTimeMs };
  };
  const unstamped = (kind: WriteAction["kind"], key: Fields, row: Fields): WriteAction => {
    return { kind, table, key: keyOf(table, key), values: valuesOf(table, row), ...NO_VERSION };
  };
  return {
    [TABLE]: table,
    upsert: (row, more) => stamped("upsert", row, more),
    update: (row, more) => stamped("update", row, more),
    remove: (key, more) => stamped("remove", key, more),
    insert: (row) => unstamped("insert", row, row),
    add: (key, amounts = {}) => checkAmounts(unstamped("add", key, amounts)),
  };
}

type Fields = Readonly<Record<string, unknown>>;

export function keyOf(table: TargetTable, row: Fields): Cell[] {
  const key = table.key.map((column) => {
    const cell = toCell(column, row[column.property] ?? null);
    if (cell !== null) return cell;
    // SQL takes two nulls for different, so every redelivery would make one more row.
    const message = `The key column ${column.property} of ${table.name} is null or missing.`;
    throw new ItemError("invalid_action", message);
  });
  checkKeySize(key, table.name);
  return key;
}

function valuesOf(table: TargetTable, row: Fields): Record<string, Cell> {
  const values: Record<string, Cell> = {};
  for (const column of table.columns.values()) {
    const value = row[column.property];
    if (value === undefined) continue;
    if (value === null && column.definition.notNull) {
      throw new ItemError("constraint", `NOT NULL constraint failed: ${table.name}.${column.name}`);
    }
    values[column.name] = toCell(column, value);
  }
  return values;
}

function versionOf(
  table: TargetTable,
  kind: VersionKind | undefined,
  value: unknown,
): typeof NO_VERSION {
  if (kind !== undefined) return encodeVersion(kind, value);
  if (value === undefined) return NO_VERSION;
  const message = `A write to ${table.name} has a version. Declare its kind in target().`;
  throw new ItemError("invalid_action", message);
}

function checkAmounts(action: WriteAction): WriteAction {
  const amounts = Object.values(action.values);
  if (amounts.length > 0 && amounts.every((amount) => typeof amount === "number")) return action;
  const message =
    `add() needs a number for one or more numeric columns of ${action.table.name}. ` +
    "A bigint may not be past 2^53.";
  throw new ItemError("invalid_action", message);
}

function checkVersion(table: TargetTable, version: VersionKind | undefined): void {
  if (version === undefined) return;
  if (!table.stamp) throw new ConfigError(needsStamp(table, "A version"));
  const kinds = [version].flat();
  if (kinds.length > 0 && kinds.every((kind) => PART_KINDS.includes(kind))) return;
  throw new ConfigError(
    `The version of ${table.name} must be one of ${PART_KINDS.join(", ")}, or a list of them.`,
  );
}

function needsStamp(table: TargetTable, subject: string): string {
  return `${subject} needs a stamp column. Add \`stamp: text("stamp")\` to the table ${table.name}.`;
}
