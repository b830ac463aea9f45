import { ok, type Refusal, type Result, refuse } from "../base/errors.ts";
import { MAX_DEPTH, MAX_ITEMS, MAX_REPEATED_CHARS } from "../base/limits.ts";
import { stepsTo } from "../define/selector.ts";
import type { Payload } from "./items.ts";
import { nestedItems, TooManyItems } from "./json-items.ts";
import type { Syntax } from "./media-type.ts";
import { SEND_LESS } from "./read.ts";
import { type Fault, itemText, type List, scanJson, scanLines, scanSequence } from "./scan.ts";

export const ACCEPTED =
  "Send a JSON object or array as application/json, NDJSON as application/x-ndjson, CSV as " +
  "text/csv, or a form.";

export const TOO_MANY_ITEMS = tooManyItems(MAX_ITEMS);

export function tooManyItems(limit: number): Refusal {
  return refuse(
    "too_many_items",
    `The body is over the limit of ${limit.toLocaleString("en-US")} items. ${SEND_LESS}`,
  );
}

const TOO_MUCH_AROUND = refuse(
  "too_many_items",
  "The body has too many items for the text around its nested lists: one times the other is over " +
    `the limit of ${MAX_REPEATED_CHARS.toLocaleString("en-US")} characters. Send smaller requests.`,
);

/** Common mistakes, by the text at the place of the fault. */
const COMMON_MISTAKES: readonly [RegExp, string][] = [
  [/^-?(?:nan|inf)/i, "NaN and Infinity are not JSON numbers"],
  [/^(?:\/[/*]|#)/, "JSON has no comments"],
  [/^[\]}]/, "a trailing comma, a missing value or the wrong bracket"],
  [/^['“”]/, "JSON strings take straight double quotes"],
  [/^[\t\r\n\\]/, "a tab, line break or backslash in a string must be escaped"],
];

/** Checks a text's syntax and limits, and settles how it splits into items. */
export function layOut(text: string, syntax: Syntax, listPath?: string): Result<Payload> {
  const opener = /\S/.exec(text)?.[0];
  if (!opener) {
    if (syntax === "ndjson") return ok({ text, layout: { kind: "lines" }, itemCount: 0 });
    return refuse("invalid_json", `The body is empty. ${ACCEPTED}`);
  }
  const paths = pathsOf(listPath, opener);
  const [path] = paths;
  const scan = scanJson(text, path);
  if (!scan.ok) return layOutLines(text, syntax, scan);
  if (scan.found === "other") {
    return refuse("invalid_body", `\`${path?.join(".")}\` must be an array of items.`);
  }
  if (scan.found && paths.length > 1) return layOutNested(text, paths);
  if (scan.found && path) {
    return ok({ text, layout: { kind: "list", path }, itemCount: scan.found.starts.length });
  }
  if (opener === "{") return ok({ text, layout: { kind: "one" }, itemCount: 1 });
  return refuse("invalid_body", `The body is a bare JSON value. ${ACCEPTED}`);
}

/** `entry.*.changes.*` is two paths. A bare array holds the items, unless the first path is empty. */
function pathsOf(listPath: string | undefined, opener: string): string[][] {
  if (listPath === undefined) return opener === "[" ? [[]] : [];
  const paths: string[][] = [[]];
  for (const step of stepsTo(listPath)) {
    if (step === "*") paths.push([]);
    else paths.at(-1)?.push(step);
  }
  if (opener !== "[") return paths.filter((path, position) => position > 0 || path.length > 0);
  return paths[0]?.length === 0 ? paths : [[]];
}

function layOutNested(text: string, paths: string[][]): Result<Payload> {
  try {
    const { count = 0, repeatedChars = 0 } = nestedItems(text, paths) ?? {};
    if (count > MAX_ITEMS) return TOO_MANY_ITEMS;
    if (repeatedChars > MAX_REPEATED_CHARS) return TOO_MUCH_AROUND;
    return ok({ text, layout: { kind: "nested", paths }, itemCount: count });
  } catch (error) {
    if (error instanceof TooManyItems) return TOO_MANY_ITEMS;
    throw error;
  }
}

/** A text that is not one JSON value is NDJSON, a sequence of objects, or broken JSON. */
function layOutLines(text: string, syntax: Syntax, fault: Fault): Result<Payload> {
  if (fault.reason === "too_deep" || fault.reason === "too_many_items") {
    return refuseFault(text, fault);
  }
  const lines = scanLines(text);
  const itemCount = lines.starts.length;
  const checked = findObjects(text, lines);
  if (!checked.ok) return checked;
  const isObject = checked.value;
  const mayBeSequence = fault.reason === "trailing_text" && isObject.includes(false);
  const sequence = mayBeSequence ? scanSequence(text) : undefined;
  if (sequence?.ok) {
    return ok({ text, layout: { kind: "sequence" }, itemCount: sequence.found.starts.length });
  }
  if (!readsAsLines(isObject, syntax)) {
    return refuseFault(text, sequence && sequence.at > fault.at ? sequence : fault);
  }
  if (itemCount > MAX_ITEMS) return TOO_MANY_ITEMS;
  return ok({ text, layout: { kind: "lines" }, itemCount });
}

/** For each line, whether it is a JSON object. */
export function findObjects(text: string, lines: List): Result<boolean[]> {
  const isObject: boolean[] = [];
  for (let index = 0; index < lines.starts.length; index++) {
    const line = itemText(text, lines, index);
    const scan = scanJson(line);
    if (!scan.ok && scan.reason === "too_deep") return refuseFault(line, scan);
    isObject.push(scan.ok && line.startsWith("{"));
  }
  return ok(isObject);
}

/**
 * Without an NDJSON content type, more of the lines must be objects. Otherwise a cut-off array with
 * an item on each line would be accepted in part.
 */
export function readsAsLines(isObject: readonly boolean[], syntax: Syntax): boolean {
  const objects = isObject.filter(Boolean).length;
  if (syntax === "ndjson") return objects > 0;
  if (syntax === "json") return objects === isObject.length;
  return isObject[0] === true || objects > isObject.length / 2;
}

/** Says where the fault is, never what is there: a refusal may reach a log. */
export function refuseFault(text: string, { reason, at }: Fault): Refusal {
  if (reason === "too_deep") {
    return refuse("too_deep", `The body is nested deeper than the limit of ${MAX_DEPTH} levels.`);
  }
  if (reason === "too_many_items") return TOO_MANY_ITEMS;
  const cause = causeOf(text, reason, at);
  return refuse("invalid_json", `The body is not valid JSON at ${placeOf(text, at)}: ${cause}`);
}

function causeOf(text: string, reason: Fault["reason"], at: number): string {
  if (at >= text.length) return "it ends too soon. Was it cut off?";
  if (text[at] === "\0") return "a NUL byte. If it is UTF-16, send charset=utf-16le or UTF-8.";
  if (reason === "trailing_text") {
    return "text follows a whole value. Send NDJSON as application/x-ndjson, one item a line.";
  }
  return `${mistakeAt(text, at)}. ${ACCEPTED}`;
}

export function mistakeAt(text: string, at: number): string {
  const rest = text.slice(at);
  return COMMON_MISTAKES.find(([pattern]) => pattern.test(rest))?.[1] ?? "an unexpected character";
}

export function placeOf(text: string, at: number): string {
  let line = 1;
  let lineStart = 0;
  for (let end = text.indexOf("\n"); end !== -1 && end < at; end = text.indexOf("\n", lineStart)) {
    line++;
    lineStart = end + 1;
  }
  return `line ${line}, column ${at - lineStart + 1}`;
}
