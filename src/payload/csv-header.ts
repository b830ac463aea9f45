import type { Dialect } from "../formats/request.ts";
import { type Row, rowsOf } from "./csv-rows.ts";

/** The header must end within this much text, and this many rows that are not empty. */
export const HEAD_CHARS = 32_000;
const HEAD_ROWS = 50;

const DELIMITERS = [",", ";", "\t", "|"];

export interface Header {
  dialect: Dialect;
  row: Row;
  titles: Row[];
  /** How many of its cells are known names. */
  matches: number;
}

/** `Device ID`, `device_id` and `deviceId` are one name. */
export function looseName(name: string): string {
  return name
    .normalize()
    .toLowerCase()
    .replace(/[\s_-]/g, "");
}

/**
 * Finds the delimiter and the header together: the first row with two known names, or else with one,
 * or else the first that is about as full as the rows below. A better header further down does not
 * count, since the rows above it would be dropped. Undefined if there is no row.
 */
export function findHeader(text: string, knownNames: readonly string[]): Header | undefined {
  const names = new Set(knownNames.map(looseName));
  const head = text.slice(0, HEAD_CHARS);
  const newline = /^[^\r\n]*\r+[^\r\n]/.test(head) ? "\r" : "\n";
  const candidates = DELIMITERS.flatMap((delimiter) => {
    const dialect: Dialect = { delimiter, newline };
    const rows = [...rowsOf(head, dialect, text.length < HEAD_CHARS).take(HEAD_ROWS)];
    const widths = rows.map(({ cells }) => cells.length).sort((a, b) => a - b);
    const usualWidth = widths[Math.floor(widths.length / 2)] ?? 0;
    return rows.map((row, position) => ({
      dialect,
      row,
      titles: rows.slice(0, position),
      matches: row.cells.filter((cell) => names.has(looseName(cell))).length,
      isFull: usualWidth > 1 && row.cells.filter(Boolean).length >= Math.max(2, usualWidth / 2),
    }));
  });
  return candidates.sort(
    (a, b) =>
      Math.min(b.matches, 2) - Math.min(a.matches, 2) ||
      (a.matches < 2 && Number(b.isFull) - Number(a.isFull)) ||
      a.row.start - b.row.start ||
      b.matches - a.matches ||
      b.row.cells.length - a.row.cells.length,
  )[0];
}
