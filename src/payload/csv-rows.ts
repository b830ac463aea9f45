import Papa from "papaparse";
import type { Dialect } from "../formats/request.ts";
import type { Span } from "./scan.ts";

/** The parser gets this much text at a time, which bounds its memory whatever the text is. */
export const MAX_ROW_CHARS = 500_000;

/** Rows that are parsed in one go, and so held at once. */
const ROWS_PER_PARSE = 500;

/**
 * What is skipped ahead of every row. Exports that were joined have a byte order mark each, which
 * the parser would drop without counting it at the start of its text, and keep anywhere else.
 */
const BETWEEN_ROWS = /[\r\n\uFEFF]*/y;

/** Its span takes in its line end. */
export interface Row extends Span {
  cells: string[];
  /** Where the row ends is unknown, and so is everything after it. */
  fault?: "quotes" | "too_long";
}

/**
 * The rows that are not empty. If the text is only the start of a file, pass false for `isWhole`:
 * a last row that may be cut off is then left out. Returns where it stopped.
 */
export function* rowsOf(text: string, dialect: Dialect, isWhole = true): Generator<Row, number> {
  for (let at = 0; ; ) {
    at = rowStart(text, at);
    if (at >= text.length) return at;
    const isRest = text.length - at <= MAX_ROW_CHARS;
    const rows = parse(text, at, dialect, isWhole && isRest);
    for (const row of rows) if (row.fault || row.cells.some(Boolean)) yield row;
    const last = rows.at(-1);
    if (!last && !isRest) yield { start: at, end: text.length, cells: [], fault: "too_long" };
    if (!last) return at;
    at = last.end;
  }
}

function rowStart(text: string, from: number): number {
  BETWEEN_ROWS.lastIndex = from;
  BETWEEN_ROWS.test(text);
  return BETWEEN_ROWS.lastIndex;
}

function parse(
  text: string,
  from: number,
  { delimiter, newline }: Dialect,
  isLast: boolean,
): Row[] {
  const slice = text.slice(from, from + MAX_ROW_CHARS);
  const rows: Row[] = [];
  let start = 0;
  Papa.parse<string[]>(slice, {
    delimiter,
    newline,
    // That mode splits the whole slice ahead of the first row.
    fastMode: false,
    step({ data, errors, meta: { cursor: end } }, parser) {
      if (end === slice.length && !isLast) return;
      const written = slice.slice(start, end);
      const skipped = rowStart(written, 0);
      // The parser has taken this quote for text, so the next parse must begin at it.
      if (skipped > 0 && written[skipped] === '"') return parser.abort();
      const cells = unpadded(data, written, delimiter);
      const fault = errors.length > 0 ? "quotes" : undefined;
      rows.push({ start: from + start + skipped, end: from + end, cells, fault });
      if (rows.length === ROWS_PER_PARSE) parser.abort();
      start = end;
    },
  });
  return rows;
}

/**
 * Space around a cell is padding, as in `a, "b"` or before a line end, unless it is in quotes. The
 * parser does not say which cells were quoted, so this follows them through the row's text.
 */
function unpadded(cells: readonly string[], row: string, delimiter: string): string[] {
  let at = 0;
  return cells.map((cell) => {
    const isQuoted = row[at] === '"';
    const written = isQuoted ? `"${cell.replaceAll('"', '""')}"` : cell;
    at = row.indexOf(delimiter, at + written.length) + 1;
    if (isQuoted) return cell;
    const trimmed = cell.trim();
    const isInQuotes = trimmed.length > 1 && trimmed.startsWith('"') && trimmed.endsWith('"');
    return isInQuotes ? trimmed.slice(1, -1).replaceAll('""', '"') : trimmed;
  });
}

/** A row as it was written, without its line end. */
export function rowText(text: string, { start, end }: Span): string {
  return text.slice(start, end).replace(/\r?\n?$/, "");
}

export function describeRowFault({ fault }: Row): string {
  const limit = `${MAX_ROW_CHARS.toLocaleString("en-US")} characters`;
  return fault === "quotes"
    ? 'has a quoted cell that does not end at its closing quote. Within quotes, write " as "".'
    : `starts a row of over ${limit}, which is the limit. Is a closing quote missing?`;
}

/** Gives the line of a place, from 1. It counts on from the last place, if that was no later. */
export function lineFinder(text: string, newline: string): (at: number) => number {
  let line = 1;
  let lineStart = 0;
  return (at) => {
    if (at < lineStart) [line, lineStart] = [1, 0];
    for (let end = text.indexOf(newline, lineStart); end !== -1 && end < at; line++) {
      lineStart = end + 1;
      end = text.indexOf(newline, lineStart);
    }
    return line;
  };
}
