import { ok, type Refusal, type Result, refuse, shorten } from "../base/errors.ts";
import { MAX_FIELDS, MAX_ITEMS } from "../base/limits.ts";
import type { Source } from "../define/source.ts";
import type { CsvLayout } from "../formats/request.ts";
import { findHeader, HEAD_CHARS, type Header, looseName } from "./csv-header.ts";
import { describeRowFault, lineFinder, type Row, rowsOf, rowText } from "./csv-rows.ts";
import { type Field, fieldsOf } from "./fields.ts";
import type { Payload } from "./items.ts";
import { TOO_MANY_ITEMS } from "./lay-out.ts";

const ONE_LINE = "The CSV has no line end. With curl, use --data-binary, because -d drops them.";

/** How long the header may be in a body that has as many rows as it may. */
const HEADER_CHARS_AT_LIMIT = 2000;

/** The names that a source knows columns by. */
export function headersOf(source: Source): string[] {
  return fieldsOf(source).flatMap(({ headers }) => headers);
}

/** Settles how each column is read, and counts the rows. A refusal quotes nothing of the body. */
export function layOutCsv(text: string, source: Source): Result<Payload> {
  const head = readCsvHead(text, source);
  if (!head.ok) return head;
  const { layout, header } = head.value;
  const lineOf = lineFinder(text, layout.newline);
  let itemCount = -1 - layout.titleRows;
  for (const row of rowsOf(text, layout)) {
    if (row.fault) return refuseRow(row, lineOf(row.start));
    if (++itemCount > MAX_ITEMS) return TOO_MANY_ITEMS;
  }
  return refuseLongHeader(header, itemCount, MAX_ITEMS) ?? ok({ text, layout, itemCount });
}

export function refuseRow(row: Row, line: number): Refusal {
  return invalid(`Line ${line} ${describeRowFault(row)}`);
}

/** Each item repeats the header as the names of its members. `maxItems` is the body's limit. */
export function refuseLongHeader(header: Row, rows: number, maxItems: number): Refusal | undefined {
  if (rows * (header.end - header.start) <= maxItems * HEADER_CHARS_AT_LIMIT) return undefined;
  return refuse("too_large", "The header is too long for so many rows. Send fewer at a time.");
}

/** Finds the header and settles the layout. The start of a file is enough. */
export function readCsvHead(
  text: string,
  source: Source,
): Result<{ layout: CsvLayout; header: Row }> {
  if (!/\S/.test(text)) return invalid("The body is empty. CSV needs a header.");
  const header = findHeader(text, headersOf(source));
  if (!header) return invalid(`The CSV has no header in its first ${HEAD_CHARS} characters.`);
  if (!/[\r\n]/.test(text)) return invalid(ONE_LINE);
  const { dialect, titles } = header;
  const lineOf = lineFinder(text, dialect.newline);
  // The rows on the other side of such a line end would pass for part of a title or the header.
  const mixed = [...titles, header.row].find((row) =>
    /[\r\n]/.test(
      rowText(text, row)
        .replace(/"[^"]*"/g, "")
        .trim(),
    ),
  );
  if (mixed) return invalid(`Line ${lineOf(mixed.start)} mixes CR and LF line ends. Use one kind.`);
  const columns = columnsUnder(header, fieldsOf(source), lineOf);
  if (!columns.ok) return columns;
  const layout: CsvLayout = {
    kind: "csv",
    ...dialect,
    titleRows: titles.length,
    columns: columns.value,
  };
  if (source.csv?.decimalComma) layout.decimalComma = true;
  return ok({ layout, header: header.row });
}

function columnsUnder(
  { row, titles, matches }: Header,
  fields: readonly Field[],
  lineOf: (at: number) => number,
): Result<CsvLayout["columns"]> {
  const line = lineOf(row.start);
  if (row.fault) return refuseRow(row, line);
  if (row.cells.length > MAX_FIELDS) {
    return invalid(`The CSV is over the limit of ${MAX_FIELDS} columns.`);
  }
  const found = matchFields(row.cells, fields);
  const missing = fields.filter((field) => field.isRequired && !found.includes(field));
  if (missing.length > 0 || (matches === 0 && fields.length > 0)) {
    const names = shorten(
      (missing.length > 0 ? missing : fields).map((it) => it.headers[0]).join(", "),
    );
    const fault =
      matches === 0
        ? `The CSV has no header with any of the columns ${names}.`
        : `The header, on line ${line}, has no column for ${names}.`;
    return invalid(`${fault} Name the columns in the file, or map them with \`csv.columns\`.`);
  }

  // A column with a field's name is not read if `csv.columns` has given that field another.
  const isFree = (name: string): boolean =>
    name !== "" && !found.some((it) => it?.column.name === name);
  const columns = row.cells.map(
    (name, at) => found[at]?.column ?? (isFree(name) ? { name } : null),
  );
  const names = columns.map((column) => column?.name);
  // A repeated column that the schema does not read does no harm.
  const isRead = (at: number): boolean => (fields.length > 0 ? found[at] : names[at]) !== undefined;
  const second = names.findIndex((name, at) => isRead(at) && names.indexOf(name) < at);
  if (second !== -1) {
    const both = `${names.indexOf(names[second]) + 1} and ${second + 1}`;
    return invalid(`Columns ${both} of the header, on line ${line}, name one field. Rename one.`);
  }

  // Sorting a sheet can move its header down, and the rows above it must not be dropped as a title.
  const least = Math.max(fields.filter(({ isRequired }) => isRequired).length, names.length / 2);
  const data = titles.find(({ cells }) => {
    const filled = cells.filter(Boolean).length;
    return filled >= least && (cells.length === names.length || filled > 2);
  });
  if (!data || fields.length === 0) return ok(columns);
  return invalid(
    `Line ${lineOf(data.start)} may be data, but the header is below it, on line ${line}. ` +
      "Move the header up, or remove that line.",
  );
}

/** The field of each header. One that `csv.columns` gives comes first, and then an exact name. */
function matchFields(headers: readonly string[], fields: readonly Field[]): (Field | undefined)[] {
  const loose = headers.map(looseName);
  const byName = new Map<string, Field>();
  const mappedLast = fields.toSorted((a, b) => a.headers.length - b.headers.length);
  for (const field of mappedLast) {
    const name = field.headers.map(looseName).find((name) => loose.includes(name));
    if (name) byName.set(name, field);
  }
  return headers.map((header, at) => {
    const field = byName.get(loose[at] ?? "");
    if (!field || field.headers.length > 1) return field;
    return fields.find(({ headers }) => headers[0] === header) ?? field;
  });
}

function invalid(detail: string): Refusal {
  return refuse("invalid_body", detail);
}
