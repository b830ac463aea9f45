import type { SQLiteTable } from "drizzle-orm/sqlite-core";
import { ConfigError, demand } from "../base/errors.ts";
import { ItemError } from "../formats/outcomes.ts";
import {
  type EncodedVersion,
  encodeVersion,
  NO_VERSION,
  PART_KINDS,
  type VersionKind,
  type VersionValue,
} from "../formats/version.ts";
import type { Action, WriteAction } from "./actions.ts";
import { resolveErase } from "./erase-options.ts";
import type { Lookup } from "./lookup.ts";
import { replaceOf, writeOf } from "./make-writes.ts";
import { describeTable, type TargetTable } from "./target-table.ts";
import type { Fields } from "./to-cell.ts";

interface TargetOptions<Column, Key, Version, Stamp, Scope, Tenant> {
  /** The columns that identify a row. The table needs a unique index on exactly these. */
  key: readonly Key[];
  /** The column that Sluice fills with the item's tenant. It joins the key and the scope. */
  tenant?: Tenant;
  /** The kind of version that the sender gives. Without one, the latest received wins. */
  version?: Version;
  /** A nullable text column for Sluice's use. Default: `stamp`, if the table has it. */
  stamp?: Stamp;
  /** With `"columns"`, each column ends at the newest write that set it. Default `"rows"`. */
  merge?: "rows" | "columns";
  /** The columns that group rows for `replace` and for snapshots. `[]` is the whole table. */
  scope?: Scope;
  /** The column that says whose data a row is. It needs `erase`. */
  subject?: Column;
  /** What erasing that subject does: deletes the row, or empties these columns. */
  erase?: "row" | readonly Column[];
  /** As passed to `drizzle()`, for tables that leave column names to it. */
  casing?: "snake_case" | "camelCase";
}

/** Any value may come from another table. */
type Given<Row> = { [Column in keyof Row]: Row[Column] | Lookup<Row[Column]> };

type KeyOf<Row, Key extends keyof Row> = Given<{ [Column in Key]-?: NonNullable<Row[Column]> }>;

type Amounts<Row> = {
  [Column in keyof Row as NonNullable<Row[Column]> extends number ? Column : never]?: number;
};

type Versioned<Version> = Version extends VersionKind
  ? [options: { version: VersionValue<Version> }]
  : [];

/** The actions that any table allows. */
interface UnstampedTarget<Row, Key extends keyof Row> {
  /** Writes the row only if its key is absent. */
  insert(row: Given<Row> & KeyOf<Row, Key>): Action;
  /** Adds to numeric columns, from zero if need be. Only for an event, or inside `once`. */
  add(key: KeyOf<Row, Key>, amounts: Amounts<Omit<Row, Key>>): Action;
}

export interface Target<Row, Key extends keyof Row, Version> extends UnstampedTarget<Row, Key> {
  /** Writes the row unless a newer write has. `undefined` leaves a column; `null` clears it. */
  upsert(row: Given<Row> & KeyOf<Row, Key>, ...version: Versioned<Version>): Action;
  /** The same for a row that must exist. Until it does, the whole item waits. */
  update(row: Partial<Given<Row>> & KeyOf<Row, Key>, ...version: Versioned<Version>): Action;
  /** Deletes the row, and keeps older writes from bringing it back. */
  remove(key: KeyOf<Row, Key>, ...version: Versioned<Version>): Action;
}

interface ScopedTarget<Row, Key extends keyof Row, Version, Scope extends keyof Row>
  extends Target<Row, Key, Version> {
  /** Makes the rows of a scope exactly these, except where a newer write says otherwise. */
  replace(
    scope: KeyOf<Row, Scope>,
    rows: readonly (Given<Omit<Row, Scope>> & KeyOf<Row, Exclude<Key, Scope>>)[],
    ...version: Versioned<Version>
  ): Action;
}

type TargetOf<Row, Key, Version, Stamp, Scope> = [Stamp] extends [never]
  ? UnstampedTarget<Row, Key & keyof Row>
  : Scope extends readonly unknown[]
    ? ScopedTarget<Row, Key & keyof Row, Version, Scope[number] & keyof Row>
    : Target<Row, Key & keyof Row, Version>;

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
  const Scope extends readonly ColumnOf<Table>[] | undefined = undefined,
  const Tenant extends ColumnOf<Table> = never,
>(
  table: Table,
  options: TargetOptions<ColumnOf<Table>, Key, Version, Stamp, Scope, Tenant>,
): [Tenant] extends [never]
  ? TargetOf<Table["$inferInsert"], Key, Version, Stamp, Scope>
  : TargetOf<Omit<Table["$inferInsert"], Tenant>, Exclude<Key, Tenant>, Version, Stamp, Scope>;
export function target(
  drizzleTable: SQLiteTable,
  options: TargetOptions<string, string, VersionKind, string, readonly string[], string>,
): UntypedTarget {
  const table = describeTable(drizzleTable, options);
  checkOptions(table, options);
  table.erase = resolveErase(table, options);
  everyTarget.push(table);

  const versionFor = (kind: Action["kind"], more?: Fields): EncodedVersion => {
    if (!table.stamp) throw new ItemError("invalid_action", needsStamp(table, `${kind}()`));
    return versionOf(table, options.version, more?.version);
  };
  return {
    [TABLE]: table,
    upsert: (row, more) => writeOf("upsert", table, row, row, versionFor("upsert", more)),
    update: (row, more) => writeOf("update", table, row, row, versionFor("update", more)),
    remove: (key, more) => writeOf("remove", table, key, {}, versionFor("remove", more)),
    insert: (row) => writeOf("insert", table, row, row, NO_VERSION),
    add: (key, amounts = {}) => checkAmounts(writeOf("add", table, key, amounts, NO_VERSION)),
    replace: (scope, rows, more) => replaceOf(table, scope, rows, versionFor("replace", more)),
  };
}

type UntypedTarget = Record<WriteAction["kind"], (row: Fields, more?: Fields) => Action> & {
  [TABLE]: TargetTable;
  replace(scope: Fields, rows: readonly Fields[], more?: Fields): Action;
};

function versionOf(
  table: TargetTable,
  kind: VersionKind | undefined,
  value: unknown,
): EncodedVersion {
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

function checkOptions(
  table: TargetTable,
  { version, merge = "rows" }: { version?: VersionKind; merge?: string },
): void {
  demand(["rows", "columns"].includes(merge), '`merge` must be "rows" or "columns".');
  demand(table.stamp || !table.mergesColumns, needsStamp(table, "`merge`"));
  demand(table.stamp || !table.scope, needsStamp(table, "`scope`"));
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
