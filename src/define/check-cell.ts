import { ItemError } from "../formats/outcomes.ts";
import type { Cell } from "../formats/row-id.ts";
import type { TargetColumn } from "./target-table.ts";

const INTEGER_LIMIT = 2 ** 63;

/** Text of which SQLite makes a number, in a column that is not for text. */
const NUMERIC_TEXT = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i;

/** By Drizzle's `dataType`. */
const EXPECTED: Readonly<Record<string, string>> = {
  string: "text",
  number: "a finite number",
  bigint: "a bigint",
  boolean: "true or false",
  date: "a valid Date",
  json: "a JSON value",
  buffer: "bytes",
};

/** Rejects a cell that SQLite would accept and then store as something else. */
export function checkCell(column: TargetColumn, cell: Cell): void {
  if (column.isKey && typeof cell === "string" && !cell.isWellFormed()) {
    // Replacing the half, as in any other column, would give two keys one row.
    throw cannotHold(column, "text with half of a surrogate pair", "a key of whole characters");
  }
  if (cell === null || column.affinity !== "number") return;
  if (Math.abs(Number(cell)) < INTEGER_LIMIT) return;
  const text = String(cell).trim();
  if (!NUMERIC_TEXT.test(text)) return;
  const given = text.length > 40 ? `a number of ${text.length} characters` : text;
  if ((column.isInteger || column.definition.dataType === "bigint") && !fits64Bits(text)) {
    throw cannotHold(column, given, "an integer of at most 64 bits. Use a text column for more");
  }
  if (!Number.isFinite(Number(text))) throw cannotHold(column, given, "a number up to 1.79e308");
}

/** A double cannot tell the largest integers that fit from the smallest that do not. */
function fits64Bits(text: string): boolean {
  return /^[+-]?0*\d{19}$/.test(text) && BigInt.asIntN(64, BigInt(text)) === BigInt(text);
}

export function wrongType(column: TargetColumn, value: unknown): ItemError {
  const { dataType } = column.definition;
  const stored = column.affinity === "blob" ? "bytes" : "text or a finite number";
  const expected = EXPECTED[dataType] ?? `a value that its custom type turns into ${stored}`;
  return cannotHold(column, kindOf(value), expected);
}

function cannotHold({ label }: TargetColumn, given: string, expected: string): ItemError {
  const message = `The column ${label} cannot hold ${given}. It takes ${expected}.`;
  return new ItemError("invalid_action", message);
}

function kindOf(value: unknown): string {
  if (value instanceof Date) return Number.isNaN(value.getTime()) ? "an invalid Date" : "a Date";
  if (value instanceof Uint8Array) return "bytes";
  if (Array.isArray(value)) return "a list";
  if (typeof value === "string") return "text";
  if (typeof value === "object") return "an object";
  if (typeof value === "number") return `the number ${value}`;
  return value === undefined ? "undefined" : `a ${typeof value}`;
}
