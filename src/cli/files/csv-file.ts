import type { Dialect } from "../../formats/request.ts";
import type { Header } from "../../payload/csv-header.ts";
import { describeRowFault, lineFinder, rowsOf, rowText } from "../../payload/csv-rows.ts";
import { CommandError } from "../exit.ts";
import type { Contents } from "./item-file.ts";
import { type NumberedLine, readChunks, type TextFile } from "./text-file.ts";

/** The rows below the header. Each request repeats `top`, which is the file up to its first row. */
export function csvContents(file: TextFile, { dialect, titles }: Header, top: string): Contents {
  return {
    async *items() {
      let rowsToSkip = titles.length + 1;
      for await (const row of readRows(file, dialect)) if (rowsToSkip-- <= 0) yield row;
    },
    frame: top,
    rows: { top, newline: dialect.newline, contentType: "text/csv" },
    bodyOf: (rows) => ({
      body: top + rows.map(({ text }) => text + dialect.newline).join(""),
      contentType: "text/csv",
    }),
  };
}

async function* readRows(file: TextFile, dialect: Dialect): AsyncGenerator<NumberedLine> {
  let rest = "";
  let linesBefore = 0;
  function* take(text: string, isWhole: boolean): Generator<NumberedLine> {
    const lineOf = lineFinder(text, dialect.newline);
    const rows = rowsOf(text, dialect, isWhole);
    let next = rows.next();
    for (; !next.done; next = rows.next()) {
      const row = next.value;
      const line = linesBefore + lineOf(row.start);
      if (row.fault) throw new CommandError(`${file.name}: line ${line} ${describeRowFault(row)}`);
      yield { line, text: rowText(text, row) };
    }
    linesBefore += lineOf(next.value) - 1;
    rest = text.slice(next.value);
  }
  for await (const chunk of readChunks(file)) yield* take(rest + chunk, false);
  yield* take(rest, true);
}

/** A rejection of a row names its line in the request. This puts its line in the file there. */
export function atFileLine<Error extends { message: string }>(error: Error, line?: number): Error {
  return line ? { ...error, message: error.message.replace(/^Line \d+ /, `Line ${line} `) } : error;
}
