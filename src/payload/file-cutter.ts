import { ok, type Result } from "../base/errors.ts";
import { MAX_FILE_ITEMS } from "../base/limits.ts";
import type { Source } from "../define/source.ts";
import type { CsvLayout } from "../formats/request.ts";
import { type Block, type Cutter, lineEndsIn } from "./blocks.ts";
import { headersOf, readCsvHead, refuseLongHeader, refuseRow } from "./csv.ts";
import { findHeader } from "./csv-header.ts";
import { lineFinder, type Row, rowsOf } from "./csv-rows.ts";
import { lineCutter, NOT_A_FILE } from "./line-cutter.ts";
import { isCsv, type MediaType, syntaxOf } from "./media-type.ts";
import { startsAsJson } from "./scan.ts";

/** Chooses by the type and the start of a file, as for a body in memory. */
export function cutterFor(start: string, type: MediaType, source: Source): Result<Cutter> {
  const syntax = syntaxOf(type);
  const looksLikeCsv =
    syntax === "unlabelled" &&
    !startsAsJson(start) &&
    findHeader(start, headersOf(source))?.matches;
  if (!isCsv(type) && !looksLikeCsv) return syntax ? ok(lineCutter(syntax, source)) : NOT_A_FILE;
  const head = readCsvHead(start, source);
  return head.ok ? ok(csvCutter(head.value.layout, head.value.header)) : head;
}

function csvCutter(layout: CsvLayout, header: Row): Cutter {
  let headChars = header.end;
  let linesBefore = 0;
  let rowsBefore = 0;
  return {
    layout,
    cut(pending, isLast) {
      const rows = pending.slice(headChars);
      const blocks: Block[] =
        headChars > 0 ? [{ text: pending.slice(0, headChars), items: 0 }] : [];
      const found = rowsOf(rows, layout, isLast);
      let items = 0;
      let next = found.next();
      for (; !next.done && !next.value.fault; next = found.next()) items += 1;
      if (!next.done) {
        const line = lineFinder(pending, layout.newline)(headChars + next.value.start);
        return refuseRow(next.value, linesBefore + line);
      }
      blocks.push({ text: rows.slice(0, next.value), items });
      for (const { text } of blocks) linesBefore += lineEndsIn(text, layout);
      headChars = 0;
      rowsBefore += items;
      return (
        refuseLongHeader(header, rowsBefore, MAX_FILE_ITEMS) ??
        ok(blocks.filter(({ text }) => text))
      );
    },
  };
}
