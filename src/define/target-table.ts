import { bytesToHex } from "@noble/hashes/utils.js";
import { getTableColumns } from "drizzle-orm";
import { CasingCache } from "drizzle-orm/casing";
import { getTableConfig, type SQLiteColumn, type SQLiteTable } from "drizzle-orm/sqlite-core";
import { ConfigError } from "../base/errors.ts";
import { stringifyJson } from "../base/json.ts";
import { type Cell, rowIdPrefix } from "../formats/row-id.ts";
import { checkCell, wrongType } from "./check-cell.ts";

/** A decimal of this many digits comes back from a double unchanged. */
const EXACT_DIGITS = 15;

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

/** What Sluice knows of a target's table. */
export interface TargetTable {
  name: string;
  /** Sorted by name, so that two targets with one key give a row one id. */
  key: readonly TargetColumn[];
  stamp: TargetColumn | undefined;
  /** The rest that can be written, by their names in SQL. */
  columns: ReadonlyMap<string, TargetColumn>;
  rowIdPrefix: string;
  /** The kind of each part of its version. Empty if it has none. */
  versionKinds: readonly string[];
}

interface TableOptions {
  key: readonly string[];
  stamp?: string;
  version?: string | readonly string[];
  casing?: "snake_case" | "camelCase";
}

export function describeTable(table: SQLiteTable, options: TableOptions): TargetTable {
  const { name } = getTableConfig(table);
  const casing = new CasingCache(options.casing);
  const all = Object.entries(getTableColumns(table))
    .filter(([, definition]) => !definition.generated)
    .map(([property, definition]) => ({
      ...describeColumn(name, definition, casing),
      property,
      isKey: options.key?.includes(property) ?? false,
    }));
  const find = (property: string): TargetColumn => {
    const column = all.find((candidate) => candidate.property === property);
    if (column) return column;
    const known = all.map((candidate) => candidate.property).join(", ");
    throw new ConfigError(`The table ${name} has no column "${property}". It has: ${known}.`);
  };

  if (name.startsWith("sluice_")) {
    throw new ConfigError(`The prefix sluice_ is taken by Sluice's own tables. Rename ${name}.`);
  }
  const key = (options.key ?? []).map(find).sort((a, b) => (a.name < b.name ? -1 : 1));
  if (!isUnique(table, key)) {
    throw new ConfigError(
      `The key [${options.key?.join(", ") ?? ""}] is not unique in ${name}. Give the Drizzle ` +
        "table a primary key or a unique index on exactly these columns.",
    );
  }
  const stamp = options.stamp ? find(options.stamp) : all.find((c) => c.property === "stamp");
  if (stamp && (stamp.affinity !== "text" || stamp.definition.notNull || key.includes(stamp))) {
    throw new ConfigError(
      `Make the stamp ${name}.${stamp.name} a nullable text column of its own.`,
    );
  }
  const rest = all.filter((column) => column !== stamp && !key.includes(column));
  return {
    name,
    key,
    stamp,
    columns: new Map(rest.map((column) => [column.name, column])),
    versionKinds: [options.version ?? []].flat(),
    rowIdPrefix: rowIdPrefix(
      name,
      key.map((column) => column.name),
    ),
  };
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
function isUnique(table: SQLiteTable, key: readonly TargetColumn[]): boolean {
  const { columns, primaryKeys, uniqueConstraints, indexes } = getTableConfig(table);
  const uniqueSets: readonly object[][] = [
    ...columns.filter((column) => column.primary || column.isUnique).map((column) => [column]),
    ...[...primaryKeys, ...uniqueConstraints].map((constraint) => constraint.columns),
    ...indexes.flatMap(({ config }) => (config.unique && !config.where ? [config.columns] : [])),
  ];
  return uniqueSets.some(
    (set) => set.length === key.length && key.every(({ definition }) => set.includes(definition)),
  );
}

/** Applies the column's Drizzle mode (timestamp, boolean, json, custom), as an insert would. */
export function toCell(column: TargetColumn, value: unknown): Cell {
  if (value === null) return null;
  const cell = convert(column, value);
  checkCell(column, cell);
  return cell;
}

function convert(column: TargetColumn, value: unknown): Cell {
  const { definition, affinity } = column;
  const stored = driverValue(column, value);
  if (affinity === "blob") {
    if (stored instanceof Uint8Array) return bytesToHex(stored);
  } else if (stored === null) {
    return null;
  } else if (typeof stored === "string") {
    const isNumeric = affinity === "number" && definition.columnType !== "SQLiteCustomColumn";
    return isNumeric ? asNumber(stored, value) : stored;
  } else if (typeof stored === "bigint") {
    return Number.isSafeInteger(Number(stored)) && affinity === "number"
      ? Number(stored)
      : String(stored);
  } else if (typeof stored === "boolean" || Number.isFinite(stored)) {
    return affinity === "text" ? String(Number(stored)) : Number(stored);
  }
  throw wrongType(column, value);
}

function driverValue(column: TargetColumn, value: unknown): unknown {
  const { definition } = column;
  try {
    const isJsonText = definition.columnType === "SQLiteTextJson";
    return isJsonText ? stringifyJson(value) : definition.mapToDriverValue(value);
  } catch (error) {
    // A custom type's error is the user's own. Drizzle's is "value.getTime is not a function".
    throw definition.columnType === "SQLiteCustomColumn" ? error : wrongType(column, value);
  }
}

/**
 * Drizzle's `numeric` gives text, of which SQLite makes a number. Doing so first, where it is exact,
 * gives `7` and `7.0` one row id, and lets `add` see an amount.
 */
function asNumber(text: string, value: unknown): Cell {
  const isShortDecimal = /^-?\d+(\.\d+)?$/.test(text) && text.length <= EXACT_DIGITS;
  const isExact =
    isShortDecimal ||
    Number.isFinite(value) ||
    (/^-?\d+$/.test(text) && Number.isSafeInteger(Number(text)));
  return isExact ? Number(text) : text;
}
