import { ok, type Refusal, type Result, refuse } from "../base/errors.ts";
import { isOverBytes, MAX_BODY_BYTES, MAX_ITEMS, MAX_REPEATED_CHARS } from "../base/limits.ts";
import type { Source } from "../define/source.ts";
import { BLOCK_CHARS, type Block, type Cutter } from "./blocks.ts";
import { lineFinder } from "./csv-rows.ts";
import { findObjects, layOut, readsAsLines } from "./lay-out.ts";
import type { Syntax } from "./media-type.ts";
import { itemText, type List, scanJson, scanLines, scanSequence } from "./scan.ts";

const SIZE_LIMIT = `${MAX_BODY_BYTES / 2 ** 20} MiB`;

export const NOT_A_FILE = refuse(
  "too_large",
  `The body is over ${SIZE_LIMIT} or ${MAX_ITEMS.toLocaleString("en-US")} items, ` +
    "which only NDJSON and CSV may be. Send one object on each line as application/x-ndjson, " +
    "CSV as text/csv, or smaller requests.",
);

const TOO_LONG = `is over ${SIZE_LIMIT}, which is the limit for one line. Send one item on each.`;
const TOO_MANY = "is a JSON document with too many items. Send one item on each line.";
const NOT_ONE =
  "has several objects, or a part of one. So large a body must have one whole object on each line.";

/** A shorter line is within all of a document's limits. */
const LONG_LINE_CHARS = Math.sqrt(MAX_REPEATED_CHARS);

/** Cuts NDJSON. It refuses what would be read in another way, or refused, if it fitted in memory. */
export function lineCutter(syntax: Syntax, source: Source): Cutter {
  let itemsBefore = 0;
  let linesBefore = 0;
  /** Until a line is plainly broken, the text may be objects that do not keep to their lines. */
  let mayBeSequence = true;

  const lineAt = (text: string, at: number): number => linesBefore + lineFinder(text, "\n")(at);
  const refuseLine = (text: string, at: number, fault: string): Refusal =>
    refuse("too_large", `Line ${lineAt(text, at)} ${fault}`);
  const refuseTooLong = (text: string, at: number): Refusal =>
    syntax !== "ndjson" && lineAt(text, at) === 1 ? NOT_A_FILE : refuseLine(text, at, TOO_LONG);

  const refuseLongLine = (text: string, lines: List): Refusal | undefined => {
    for (const [index, start] of lines.starts.entries()) {
      if ((lines.ends[index] ?? 0) - start < LONG_LINE_CHARS) continue;
      const line = itemText(text, lines, index);
      if (isOverBytes(line, MAX_BODY_BYTES)) return refuseTooLong(text, start);
      if (!hasTooManyItems(line, source)) continue;
      return itemsBefore + index === 0 ? NOT_A_FILE : refuseLine(text, start, TOO_MANY);
    }
    return undefined;
  };

  const cut = (pending: string, isLast: boolean): Result<Block[]> => {
    const end = Math.max(pending.lastIndexOf("\n"), pending.lastIndexOf("\r")) + 1;
    if (pending.length - end > MAX_BODY_BYTES) return refuseTooLong(pending, end);
    const text = isLast ? pending : pending.slice(0, end);
    const lines = scanLines(text);
    const found = refuseLongLine(text, lines) ?? findObjects(text, lines);
    if (!found.ok) return found;
    const isObject = found.value;

    const odd = isObject.indexOf(false);
    const oddAt = mayBeSequence ? lines.starts[odd] : undefined;
    if (oddAt !== undefined && readsAsSequence(text.slice(oddAt), isLast)) {
      // A line that was cut short looks the same, until enough has followed it.
      if (!isLast && text.length - oddAt < BLOCK_CHARS) return cut(text.slice(0, oddAt), false);
      const isDocument = itemsBefore + odd === 0 && !hasSeveralValues(text);
      return isDocument ? NOT_A_FILE : refuseLine(text, oddAt, NOT_ONE);
    }
    mayBeSequence &&= odd < 0;

    // No label is trusted for the first lines. They could be those of a document that is too large.
    const rule = syntax === "json" ? syntax : itemsBefore === 0 && "unlabelled";
    if (isObject.length > 0 && rule && !readsAsLines(isObject, rule)) return NOT_A_FILE;
    itemsBefore += isObject.length;
    linesBefore = lineAt(text, text.length) - 1;
    // One line alone is a document, whatever white space has made it so large.
    if (isLast && itemsBefore < 2) return NOT_A_FILE;
    return ok(text ? [{ text, items: isObject.length }] : []);
  };
  return { layout: { kind: "lines" }, cut };
}

function hasTooManyItems(line: string, { items }: Source): boolean {
  const document = items === undefined ? undefined : layOut(line, "json", items);
  return document?.ok === false && document.code === "too_many_items";
}

/** Whether a text is objects and nothing else, as far as it goes. */
function readsAsSequence(text: string, isWhole: boolean): boolean {
  const scan = scanSequence(text);
  return scan.ok || scan.reason === "too_many_items" || (!isWhole && scan.at >= text.length);
}

function hasSeveralValues(text: string): boolean {
  const scan = scanJson(text);
  return !scan.ok && scan.reason === "trailing_text";
}
