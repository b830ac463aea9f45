import { getTableColumns, getTableName } from "drizzle-orm";
import { CasingCache } from "drizzle-orm/casing";
import { getTableConfig, type SQLiteColumn, type SQLiteTable } from "drizzle-orm/sqlite-core";
import { ConfigError } from "../base/errors.ts";
import { rowIdPrefix } from "../formats/row-id.ts";

export interface TargetColumn {
  /** Its name in the Drizzle table, and in SQL. */
  property: string;
  name: string;
  /** For messages: `table.column`. */
  label: string;
  isKey: boolean;
  affinity: "text" | "blob" | "number";
  /** SQLite holds its values in 64 bits, and makes a real of a larger one. */
  isInteger: boolean;
  isReal: boolean;
  /** An insert fails without it. */
  required: boolean;
  definition: SQLiteColumn;
}

/** Some columns of a table, whose values name a row or a group of rows. */
export interface KeyColumns {
  /** The table's. */
  name: string;
  /** Sorted by name, so that two targets with one key give a row one id. */
  key: readonly TargetColumn[];
  rowIdPrefix: string;
}

/** A foreign key. */
export interface Reference {
  /** The child's columns, in the order of the parent's. */
  columns: readonly TargetColumn[];
  parent: KeyColumns;
  onDelete: string | undefined;
}

/** What erasing a subject does to a table. It holds for every target on that table. */
export interface EraseRule {
  subject: TargetColumn;
  /** The columns to empty, or else the row is deleted. */
  columns: readonly TargetColumn[] | "row";
}

/** What Sluice knows of a target's table. */
export interface TargetTable extends KeyColumns {
  stamp: TargetColumn | undefined;
  /** The rest that can be written, by their names in SQL. */
  columns: ReadonlyMap<string, TargetColumn>;
  /** The kind of each part of its version. Empty if it has none. */
  versionKinds: readonly string[];
  mergesColumns: boolean;
  scope: KeyColumns | undefined;
  /** The key's columns in the order of its index. */
  keyOrder: readonly TargetColumn[];
  /** Its other unique keys, by which a foreign key or a lookup may name a row. */
  otherKeys: readonly KeyColumns[];
  readonly references: readonly Reference[];
  casing: Casing;
  erase?: EraseRule;
}

type Casing = "snake_case" | "camelCase" | undefined;

interface TableOptions {
  key: readonly string[];
  stamp?: string;
  version?: string | readonly string[];
  merge?: string;
  scope?: readonly string[];
  casing?: Casing;
}

export function describeTable(table: SQLiteTable, options: TableOptions): TargetTable {
  const { name } = getTableConfig(table);
  const { casing } = options;
  const all = describeColumns(table, casing, options.key);
  const find = (property: string): TargetColumn => findColumn(name, all, property);

  if (name.startsWith("sluice_")) {
    throw new ConfigError(`The prefix sluice_ is taken by Sluice's own tables. Rename ${name}.`);
  }
  const own = keyColumns(name, (options.key ?? []).map(find));
  const { key } = own;
  const keyOrder = findUniqueKey(table, all, key);
  const stamp = options.stamp ? find(options.stamp) : all.find((c) => c.property === "stamp");
  if (stamp && (stamp.affinity !== "text" || stamp.definition.notNull || key.includes(stamp))) {
    throw new ConfigError(
      `Make the stamp ${name}.${stamp.name} a nullable text column of its own.`,
    );
  }
  const rest = all.filter((column) => column !== stamp && !key.includes(column));
  let references: Reference[] | undefined;
  return {
    ...own,
    stamp,
    columns: new Map(rest.map((column) => [column.name, column])),
    versionKinds: [options.version ?? []].flat(),
    mergesColumns: options.merge === "columns",
    scope: options.scope && keyColumns(name, options.scope.map(find)),
    keyOrder,
    otherKeys: uniqueKeys(table, all)
      .map((columns) => keyColumns(name, columns))
      .filter(({ rowIdPrefix }) => rowIdPrefix !== own.rowIdPrefix),
    // Not read at once: the parent's table may be declared further down the module.
    get references() {
      references ??= referencesOf(table, all, casing);
      return references;
    },
    casing,
  };
}

export function describeColumns(
  table: SQLiteTable,
  casing: Casing,
  key: readonly string[] = [],
): TargetColumn[] {
  const names = new CasingCache(casing);
  return Object.entries(getTableColumns(table))
    .filter(([, definition]) => !definition.generated)
    .map(([property, definition]) => ({
      ...describeColumn(getTableName(table), definition, names),
      property,
      isKey: key.includes(property),
    }));
}

export function findColumn(
  table: string,
  all: readonly TargetColumn[],
  property: string,
): TargetColumn {
  const column = all.find((candidate) => candidate.property === property);
  if (column) return column;
  const known = all.map((candidate) => candidate.property).join(", ");
  throw new ConfigError(`The table ${table} has no column "${property}". It has: ${known}.`);
}

export function keyColumns(name: string, columns: readonly TargetColumn[]): KeyColumns {
  const key = columns.toSorted((a, b) => (a.name < b.name ? -1 : 1));
  const names = key.map((column) => column.name);
  return { name, key, rowIdPrefix: rowIdPrefix(name, names) };
}

function referencesOf(table: SQLiteTable, own: TargetColumn[], casing: Casing): Reference[] {
  return getTableConfig(table).foreignKeys.flatMap(({ reference, onDelete }) => {
    const { columns, foreignTable, foreignColumns } = reference();
    const theirs = described(foreignColumns, describeColumns(foreignTable, casing));
    const ours = described(columns, own);
    if (!theirs || !ours) return [];
    const parent = keyColumns(getTableName(foreignTable), theirs);
    const inOrder = parent.key.flatMap((column) => ours[theirs.indexOf(column)] ?? []);
    return { columns: inOrder, parent, onDelete };
  });
}

/** Undefined if one of them is an expression or a generated column, which no action can set. */
function described(
  definitions: readonly object[],
  all: readonly TargetColumn[],
): TargetColumn[] | undefined {
  const columns = definitions.flatMap((one) => all.filter(({ definition }) => definition === one));
  return columns.length === definitions.length ? columns : undefined;
}

function describeColumn(
  tableName: string,
  definition: SQLiteColumn,
  casing: CasingCache,
): Omit<TargetColumn, "property" | "isKey"> {
  const name = casing.getColumnCasing(definition);
  const type = definition.getSQLType().toLowerCase();
  return {
    name,
    label: `${tableName}.${name}`,
    affinity: /char|clob|text/.test(type) ? "text" : type === "blob" ? "blob" : "number",
    isInteger: type.includes("int"),
    isReal: /real|floa|doub/.test(type),
    required: definition.notNull && !definition.hasDefault,
    definition,
  };
}

/** A partial index does not count: ON CONFLICT would not find it. */
function uniqueKeys(table: SQLiteTable, all: readonly TargetColumn[]): TargetColumn[][] {
  const { columns, primaryKeys, uniqueConstraints, indexes } = getTableConfig(table);
  const uniqueSets: readonly object[][] = [
    ...columns.filter((column) => column.primary || column.isUnique).map((column) => [column]),
    ...[...primaryKeys, ...uniqueConstraints].map((constraint) => constraint.columns),
    ...indexes.flatMap(({ config }) => (config.unique && !config.where ? [config.columns] : [])),
  ];
  return uniqueSets.map((set) => described(set, all)).filter((key) => key !== undefined);
}

/** The same columns in the order of their unique index. Throws if they have none. */
export function findUniqueKey(
  table: SQLiteTable,
  all: readonly TargetColumn[],
  key: readonly TargetColumn[],
): TargetColumn[] {
  const found = uniqueKeys(table, all).find(
    (set) => set.length === key.length && key.every((column) => set.includes(column)),
  );
  if (found) return found;
  throw new ConfigError(
    `The key [${key.map(({ property }) => property).join(", ")}] is not unique in ` +
      `${getTableName(table)}. Give the Drizzle table a primary key or a unique index on exactly ` +
      "these columns.",
  );
}
