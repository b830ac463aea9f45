import { plainDecimal } from "../base/decimal-text.ts";
import type { Column } from "../formats/request.ts";
import { scanJson } from "./scan.ts";

// These rules turn stored payloads into items, so what a cell becomes must never change.

const JSON_NUMBER = /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:e[+-]?\d+)?$/i;

/** With a decimal comma, points or spaces may group the digits ahead of it. */
const COMMA_NUMBER = /^[+-]?(?:\d*|\d{1,3}(?:[.\s]\d{3})+),\d+(?:e[+-]?\d+)?$/i;

/** Digits among points, commas and spaces: a number in some country. */
const LOCAL_NUMBER = /^[+-]?[.,]?\d[\d.,\s]*(?:e[+-]?\d+)?$/i;

const BOOLEANS: readonly [RegExp, string][] = [
  [/^(?:true|yes|on|1)$/i, "true"],
  [/^(?:false|no|off|0)$/i, "false"],
];

/**
 * The JSON for the cells of one member. Only a form can have several. Text that is not of the
 * column's type stays text, for the schema to reject.
 */
export function memberJson(column: Column, cells: readonly string[], decimalComma = false): string {
  const [first = ""] = cells;
  const isLone = cells.length === 1;
  if (isLone && !column.isList) return cellJson(column, first, decimalComma);
  if (isLone && first.startsWith("[") && scanJson(first).ok) return first;
  return `[${cells.map((cell) => cellJson(column, cell, decimalComma)).join(",")}]`;
}

function cellJson({ type }: Column, cell: string, decimalComma: boolean): string {
  if (!type) return JSON.stringify(cell);
  const text = cell.trim();
  if (type === "json") return scanJson(text).ok ? text : JSON.stringify(cell);
  if (type === "boolean") {
    return BOOLEANS.find(([pattern]) => pattern.test(text))?.[1] ?? JSON.stringify(cell);
  }
  const isLocal = decimalComma && COMMA_NUMBER.test(text);
  const digits = isLocal ? text.replace(/[.\s]/g, "").replace(",", ".") : text;
  if (type === "decimal") return JSON.stringify(digits);
  // The sender's digits are kept, so that the rules for long numbers are those of JSON.
  return JSON_NUMBER.test(digits) ? digits : (plainDecimal(digits) ?? JSON.stringify(cell));
}

/** Why a cell of CSV could be either of two numbers, if it could. */
export function separatorFault(
  { type }: Column,
  cell: string,
  decimalComma = false,
): string | undefined {
  if (type !== "number" && type !== "decimal") return undefined;
  if (!cell.includes(decimalComma ? "." : ",") || !LOCAL_NUMBER.test(cell)) return undefined;
  if (decimalComma && COMMA_NUMBER.test(cell)) return undefined;
  const number = `The number "${cell.slice(0, 40)}"`;
  return decimalComma
    ? `${number} has a point, and \`csv.decimalComma\` is set. Write it with a decimal comma, ` +
        "or with no separator."
    : `${number} has a comma. If that is a decimal comma, set \`csv: { decimalComma: true }\` on ` +
        "the source and send the file again. If it separates thousands, leave it out.";
}
