import { styleText } from "node:util";
import Table from "cli-table3";
import prettyMs from "pretty-ms";
import { exactly } from "../../base/json.ts";

/** What moves a cursor, starts an escape sequence or reorders the text around it. */
const UNPRINTABLE = /[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu;

/** A narrower column of prose is harder to read than a line that runs over. */
const MIN_WRAPPED_COLUMNS = 24;

const GAP = 2;

const NO_BORDERS = Object.fromEntries(
  ["top", "bottom", "mid", "left", "right"]
    .flatMap((side) => [side, `${side}-mid`, `${side}-left`, `${side}-right`])
    .concat("middle")
    .map((name) => [name, ""]),
);

export type Cell = string | number | bigint | null | undefined;

/** Text that cannot drive a terminal. Everything that this file prints passes through it. */
export function plain(text: string): string {
  return text.replace(UNPRINTABLE, (character) => {
    return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  });
}

/** Prints lines of the answer. */
export function print(...lines: string[]): void {
  console.log(lines.map(plain).join("\n"));
}

/** Prints a remark for a person on stderr, where it stays out of a pipe. */
export function note(line: string): void {
  // A progress bar may be on this line.
  if (process.stderr.isTTY) process.stderr.write("\r\x1b[K");
  console.error(plain(line));
}

export function printHeading(title: string): void {
  console.log(`\n${styleText("bold", plain(title))}`);
}

/** `indent` 0 gives one line. The escapes of `plain` are JSON's own, so no value changes. */
export function printJson(value: unknown, indent = 2): void {
  const text = JSON.stringify(value, (_key, member) => exactly(member), indent);
  console.log(text.split("\n").map(plain).join("\n"));
}

/** Prints an answer as JSON if `--json` was given, and otherwise as `show` does. */
export function report<Answer>(
  options: { json?: boolean },
  answer: Answer,
  show: (answer: Answer) => void,
): void {
  if (options.json) printJson(answer);
  else show(answer);
}

/**
 * Prints rows under their keys as headings, and nothing if there are none. Numbers align right.
 * In a terminal the last column wraps, so prose belongs there.
 */
export function printTable(rows: readonly Record<string, Cell>[]): void {
  const head = Object.keys(rows[0] ?? {});
  if (head.length === 0) return;
  const table = new Table({
    head: head.map((title) => styleText("dim", plain(title).toUpperCase())),
    chars: NO_BORDERS,
    style: { head: [], border: [], "padding-left": 0, "padding-right": GAP },
    colAligns: head.map((key) => (rows.some((row) => isNumber(row[key])) ? "right" : "left")),
  });
  const cells = rows.map((row) => head.map((key) => textOf(row[key])));
  table.push(...wrapLastColumn(head, cells));
  console.log(table.toString().replace(/ +$/gm, ""));
}

/** A table beneath something else, after a blank line. */
export function printSection(rows: readonly Record<string, Cell>[]): void {
  if (rows.length > 0) print("");
  printTable(rows);
}

/** Prints a label and a value on each line, leaving out those with no value. */
export function printFields(fields: Record<string, Cell>): void {
  const given = Object.entries(fields).filter(([, value]) => value !== null && value !== undefined);
  const width = Math.max(...given.map(([label]) => label.length)) + GAP;
  for (const [label, value] of given) {
    console.log(styleText("dim", plain(label).padEnd(width)) + textOf(value));
  }
}

function wrapLastColumn(head: readonly string[], rows: string[][]): string[][] {
  if (!process.stdout.isTTY) return rows;
  const usedColumns = head.slice(0, -1).reduce((sum, title, column) => {
    const widest = rows.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0);
    return sum + Math.max(widest, title.length) + GAP;
  }, 0);
  const room = process.stdout.columns - usedColumns;
  if (room < MIN_WRAPPED_COLUMNS) return rows;
  // A long word stays whole, since it may be an id to copy.
  const line = new RegExp(`(.{1,${room}}|\\S+)(?: +|$)`, "gu");
  return rows.map((row) => row.with(-1, (row.at(-1) ?? "").replace(line, "$1\n").trimEnd()));
}

function isNumber(cell: Cell): cell is number | bigint {
  return typeof cell === "number" || typeof cell === "bigint";
}

function textOf(cell: Cell): string {
  return isNumber(cell) ? cell.toLocaleString("en-US") : plain(cell ?? "-");
}

/** "1 item", "2,000 items". */
export function counted(count: number, singular: string, plural = `${singular}s`): string {
  return `${count.toLocaleString("en-US")} ${count === 1 ? singular : plural}`;
}

export function duration(ms: number): string {
  return prettyMs(ms, { unitCount: 2, secondsDecimalDigits: 0 });
}

/** A time from the API, to the second, in a form that `--from` and `--to` take. */
export function moment(isoTime: string | null): string | null {
  return isoTime?.replace(/\.\d+Z$/, "Z") ?? null;
}
