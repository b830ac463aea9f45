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
  /** The parent's rows are tenants', and it does not tie a child to a parent of its own tenant. */
  crossesTenants: boolean;
}

/** What erasing a subject does to a table. It holds for every target on that table. */
export interface EraseRule {
  subject: TargetColumn;
  /** A subject is one tenant's, and another's with the same name is another subject. */
  tenant: TargetColumn | undefined;
  /** The columns to empty, or else the row is deleted. */
  columns: readonly TargetColumn[] | "row";
}

/** What Sluice knows of a target's table. */
export interface TargetTable extends KeyColumns {
  stamp: TargetColumn | undefined;
  /** It is part of the key and of the scope. Its cell is null in an action until Sluice fills it. */
  tenant: TargetColumn | undefined;
  /** This target or another says that the table's rows are tenants'. */
  readonly holdsTenants: boolean;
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
  tenant?: string;
  version?: string | readonly string[];
  merge?: string;
  scope?: readonly string[];
  casing?: Casing;
}

/** The tenant column of each table for which a target names one. A lookup knows only the table. */
const tenantProperties = new WeakMap<SQLiteTable, string>();

/**
 * The tenant column of a table that `reader` looks up or refers to. A table that no target names one
 * for, as when Sluice never writes it, has one if a column is called as the reader's is.
 */
export function tenantColumnIn(
  table: SQLiteTable,
  all: readonly TargetColumn[],
  reader: TargetColumn | undefined,
): TargetColumn | undefined {
  const wanted = tenantProperties.get(table) ?? reader?.property;
  return all.find(({ property }) => property === wanted);
}

export function describeTable(table: SQLiteTable, options: TableOptions): TargetTable {
  const { name } = getTableConfig(table);
  const { casing } = options;
  const andTenant = (properties: readonly string[] = []): string[] => [
    ...new Set(options.tenant === undefined ? properties : [options.tenant, ...properties]),
  ];
  const all = describeColumns(table, casing, andTenant(options.key));
  const find = (property: string): TargetColumn => findColumn(name, all, property);

  if (name.startsWith("sluice_")) {
    throw new ConfigError(`The prefix sluice_ is taken by Sluice's own tables. Rename ${name}.`);
  }
  const own = keyColumns(name, andTenant(options.key).map(find));
  const { key } = own;
  const keyOrder = findUniqueKey(table, all, key);
  const stamp = options.stamp ? find(options.stamp) : all.find((c) => c.property === "stamp");
  if (stamp && (stamp.affinity !== "text" || stamp.definition.notNull || key.includes(stamp))) {
    throw new ConfigError(
      `Make the stamp ${name}.${stamp.name} a nullable text column of its own.`,
    );
  }
  const tenant = options.tenant === undefined ? undefined : find(options.tenant);
  if (tenant && tenant.affinity !== "text" && !tenant.isInteger) {
    throw new ConfigError(`The tenant ${tenant.label} must be a text or integer column.`);
  }
  if (tenant) tenantProperties.set(table, tenant.property);
  const rest = all.filter((column) => column !== stamp && !key.includes(column));
  let references: Reference[] | undefined;
  return {
    ...own,
    stamp,
    tenant,
    get holdsTenants() {
      return tenantProperties.has(table);
    },
    columns: new Map(rest.map((column) => [column.name, column])),
    versionKinds: [options.version ?? []].flat(),
    mergesColumns: options.merge === "columns",
    scope: options.scope && keyColumns(name, andTenant(options.scope).map(find)),
    keyOrder,
    otherKeys: uniqueKeys(table, all)
      .map((columns) => keyColumns(name, columns))
      .filter(({ rowIdPrefix }) => rowIdPrefix !== own.rowIdPrefix),
    // Not read at once: the parent's table may be declared further down the module.
    get references() {
      references ??= referencesOf(table, all, casing, tenant);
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

function referencesOf(
  table: SQLiteTable,
  own: TargetColumn[],
  casing: Casing,
  tenant: TargetColumn | undefined,
): Reference[] {
  return getTableConfig(table).foreignKeys.flatMap(({ reference, onDelete }) => {
    const { columns, foreignTable, foreignColumns } = reference();
    const ofParent = describeColumns(foreignTable, casing);
    const theirs = described(foreignColumns, ofParent);
    const ours = described(columns, own);
    if (!theirs || !ours) return [];
    const parent = keyColumns(getTableName(foreignTable), theirs);
    const inOrder = parent.key.flatMap((column) => ours[theirs.indexOf(column)] ?? []);
    const theirTenant = tenantColumnIn(foreignTable, ofParent, tenant);
    const isTied = tenant && theirTenant && ours[theirs.indexOf(theirTenant)] === tenant;
    return { columns: inOrder, parent, onDelete, crossesTenants: Boolean(theirTenant && !isTied) };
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

/** The properties of a target's scope that a handler or a request gives. */
export function scopeProperties({ scope, tenant }: TargetTable): string[] {
  return (scope?.key ?? []).filter((column) => column !== tenant).map(({ property }) => property);
}
