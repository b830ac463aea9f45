import { ERASED_ITEM } from "../formats/erasure.ts";
import type { Column, CsvLayout } from "../formats/request.ts";
import { memberJson, separatorFault } from "./cells.ts";
import { lineFinder, type Row, rowsOf, rowText } from "./csv-rows.ts";
import type { Items, PayloadItem } from "./items.ts";
import { spliced } from "./scan.ts";

/** Each row is an item, whose text is JSON. Rows are located only as far as they are asked for. */
export function csvItems(
  text: string,
  layout: CsvLayout,
  linesLeftOut: number,
): Omit<Items, "count"> {
  const rows = rowsOf(text, layout).drop(layout.titleRows);
  const header = rows.next().value;
  if (!header) throw new Error("The stored payload does not match its layout.");
  const starts: number[] = [];
  const ends: number[] = [];
  const rowAt = (index: number): Row => {
    let row: Row | undefined;
    while (starts.length <= index) {
      row = rows.next().value;
      if (!row) throw new RangeError(`The payload has no item ${index}.`);
      starts.push(row.start);
      ends.push(row.end);
    }
    const [start = 0, end = 0] = [starts[index], ends[index]];
    row ??= rowsOf(text.slice(start, end), layout).find(Boolean);
    return { start, end, cells: row?.cells ?? [] };
  };
  const lineOf = lineFinder(text, layout.newline);
  const itemOf = itemMaker(layout);
  return {
    at(index) {
      const row = rowAt(index);
      if (row.cells.length === 1 && row.cells[0] === ERASED_ITEM)
        return { text: ERASED_ITEM, start: row.start };
      const fault = shapeFault(row, header);
      if (!fault) return itemOf(row);
      const message = `Line ${linesLeftOut + lineOf(row.start)} ${fault}`;
      return { text: rowText(text, row), start: row.start, fault: { message } };
    },
    bodyOf: (indexes) =>
      [header, ...indexes.map(rowAt)].map((row) => rowText(text, row) + layout.newline).join(""),
    blanked: (indexes) =>
      spliced(
        text,
        indexes.map(rowAt).map((row) => ({
          start: row.start,
          end: row.start + rowText(text, row).length,
          text: ERASED_ITEM,
        })),
      ),
  };
}

/** A row of another width has its cells under the wrong headers, even if the extra ones are empty. */
function shapeFault({ cells }: Row, { cells: headers }: Row): string | undefined {
  if (cells.length > 1 && cells.every((cell, at) => isSameHeader(cell, headers[at]))) {
    return "repeats the header.";
  }
  const named = headers.findLastIndex(Boolean) + 1;
  const isShifted = cells.findLastIndex(Boolean) >= named;
  if (cells.length === headers.length && !isShifted) return undefined;
  const width = isShifted ? named : headers.length;
  const counts = `has ${cells.length} cell${cells.length === 1 ? "" : "s"}, and the header has ${width}.`;
  if (cells.length <= width) return counts;
  const remedy = "Put a cell that holds the delimiter in quotes, with no space ahead of them";
  return `${counts} ${remedy}${cells.at(-1) ? "" : ", or end the row as the header ends"}.`;
}

function isSameHeader(cell: string, header = ""): boolean {
  return cell.length === header.length && cell.toLowerCase() === header.toLowerCase();
}

function itemMaker({ columns, decimalComma }: CsvLayout): (row: Row) => PayloadItem {
  const read = columns.flatMap((column, at): [Column, string, number][] =>
    column ? [[column, `${JSON.stringify(column.name)}:`, at]] : [],
  );
  return ({ cells, start }) => {
    const members: string[] = [];
    let fault: PayloadItem["fault"];
    for (const [column, label, at] of read) {
      const cell = cells[at];
      if (!cell) {
        if (column.emptyIsNull) members.push(`${label}null`);
        continue;
      }
      const message = separatorFault(column, cell, decimalComma);
      if (message) fault ??= { message, member: column.name };
      members.push(
        label + (message ? JSON.stringify(cell) : memberJson(column, [cell], decimalComma)),
      );
    }
    return { text: `{${members.join(",")}}`, start, fault };
  };
}
