import { bytesToHex } from "@noble/hashes/utils.js";
import { stringifyJson } from "../base/json.ts";
import { ItemError } from "../formats/outcomes.ts";
import { asCell, type Cell, type StoredCell } from "../formats/row-id.ts";
import { checkCell, wrongType } from "./check-cell.ts";
import type { TargetColumn } from "./target-table.ts";

/** A decimal of this many digits comes back from a double unchanged. */
const EXACT_DIGITS = 15;

/** A row or a key as a handler gives it, by the properties of the Drizzle table. */
export type Fields = Readonly<Record<string, unknown>>;

export function keyCell(table: string, column: TargetColumn, value: unknown): Cell {
  const cell = toCell(column, value ?? null);
  if (cell !== null) return cell;
  // SQL takes two nulls for different, so every redelivery would make one more row.
  const message = `The key column ${column.property} of ${table} is null or missing.`;
  throw new ItemError("invalid_action", message);
}

/** One column's cell as another stores it, which may keep a time in another unit. */
export function copyCell(from: TargetColumn, to: TargetColumn, cell: StoredCell): Cell {
  if (cell === null || from.affinity === "blob") return asCell(cell);
  return toCell(to, from.definition.mapFromDriverValue(cell));
}

/** A child's cell as its parent's column spells it. SQLite compares the two in that form. */
export function asParentCell({ affinity }: TargetColumn, cell: Cell): Cell {
  if (affinity === "number") return typeof cell === "string" ? asNumber(cell, cell) : cell;
  return String(cell);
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
