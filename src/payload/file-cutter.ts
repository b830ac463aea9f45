import { ok, type Result, refuse } from "../base/errors.ts";
import { MAX_BODY_BYTES, MAX_FILE_ITEMS, MAX_ITEMS } from "../base/limits.ts";
import type { Source } from "../define/source.ts";
import type { CsvLayout, Layout } from "../formats/request.ts";
import { type Block, lineEndsIn } from "./blocks.ts";
import { headersOf, readCsvHead, refuseLongHeader, refuseRow } from "./csv.ts";
import { findHeader } from "./csv-header.ts";
import { lineFinder, type Row, rowsOf } from "./csv-rows.ts";
import { findObjects, readsAsLines } from "./lay-out.ts";
import { isCsv, type MediaType, type Syntax, syntaxOf } from "./media-type.ts";
import { scanLines, startsAsJson } from "./scan.ts";

export const NOT_A_FILE = refuse(
  "too_large",
  `The body is over ${MAX_BODY_BYTES / 2 ** 20} MiB or ${MAX_ITEMS.toLocaleString("en-US")} items, ` +
    "which only NDJSON and CSV may be. Send one object on each line as application/x-ndjson, " +
    "CSV as text/csv, or smaller requests.",
);

/** Checks a file that streams by, and cuts it into blocks. */
export interface Cutter {
  layout: Layout;
  /** The blocks at the start of a text. What they leave must begin the next text. */
  cut(text: string, isLast: boolean): Result<Block[]>;
}

/** Chooses by the type and the start of a file, as for a body in memory. */
export function cutterFor(start: string, type: MediaType, source: Source): Result<Cutter> {
  const syntax = syntaxOf(type);
  const looksLikeCsv =
    syntax === "unlabelled" &&
    !startsAsJson(start) &&
    findHeader(start, headersOf(source))?.matches;
  if (!isCsv(type) && !looksLikeCsv) return syntax ? ok(lineCutter(syntax)) : NOT_A_FILE;
  const head = readCsvHead(start, source);
  return head.ok ? ok(csvCutter(head.value.layout, head.value.header)) : head;
}

/** No label is trusted for the first lines. They could be those of a JSON document that is too large. */
function lineCutter(syntax: Syntax): Cutter {
  let isKnown = false;
  return {
    layout: { kind: "lines" },
    cut(pending, isLast) {
      const end = Math.max(pending.lastIndexOf("\n"), pending.lastIndexOf("\r")) + 1;
      const text = isLast ? pending : pending.slice(0, end);
      const found = findObjects(text, scanLines(text));
      if (!found.ok) return found;
      const isObject = found.value;
      const rule = syntax === "json" ? syntax : !isKnown && "unlabelled";
      if (isObject.length > 0 && rule && !readsAsLines(isObject, rule)) return NOT_A_FILE;
      isKnown ||= isObject.length > 0;
      return ok(text ? [{ text, items: isObject.length }] : []);
    },
  };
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
