import { stringifyJson } from "../base/json.ts";
import { isOverBytes } from "../base/limits.ts";
import { type CallContent, METHODS, type Method } from "../formats/delivery.ts";
import { ItemError } from "../formats/outcomes.ts";

/** A body shares one bound value of D1 with the others of its transaction. */
const MAX_SEND_BYTES = 256 * 1024;

/** A path and query, once escaped. Many servers refuse a longer request line. */
const MAX_PATH_BYTES = 8000;

/** Room for ids and a cursor. */
const MAX_MEMO_BYTES = 4096;

/** A URL resolves these however they are escaped, and many servers skip an empty segment. */
const UNSAFE_SEGMENTS = ["", ".", ".."];

export type Scalar = string | number | bigint;

type FieldValue = Scalar | boolean | null | undefined;

export interface CallOptions {
  /** Default `POST`. */
  method?: Method;
  /** The segments below the destination's URL. Each is escaped, so data stays in its segment. */
  path?: readonly Scalar[];
  /** A list repeats its name. Null and undefined are left out. */
  query?: Readonly<Record<string, FieldValue | readonly FieldValue[]>>;
  /** `form` sends the body's fields as `query` spells them. Default `json`. */
  format?: "json" | "form";
}

/** Checks a call, and spells it as every attempt will send it. */
export function callContent(body: unknown, options: CallOptions): CallContent {
  const { method = "POST", format = "json" } = options;
  if (!METHODS.includes(method)) throw invalid("method", `one of ${METHODS.join(", ")}`);
  if (format !== "json" && format !== "form") throw invalid("format", "json or form");
  const path = pathOf(options);
  // Without a method, an undefined body is more likely a slip than an empty POST.
  if (body === undefined && options.method) return { method, path, format: "none", body: "" };
  if (method === "GET") throw invalid("body", "undefined for a GET. Use query for its fields");
  const text = format === "form" ? encodeFields("form body", body) : encodeJson("body", body);
  return { method, path, format, body: within(MAX_SEND_BYTES, "body", text) };
}

export function encodeMemo(memo: unknown): string {
  return within(MAX_MEMO_BYTES, "memo", encodeJson("memo", memo));
}

/** So that `7` and `"7"` are one id. Half of a surrogate pair becomes U+FFFD, as in a table. */
export function textOf(value: unknown): string | null {
  const isScalar = typeof value === "string" || typeof value === "bigint" || Number.isFinite(value);
  return isScalar ? String(value).toWellFormed() : null;
}

function pathOf({ path = [], query = {} }: CallOptions): string | null {
  if (!Array.isArray(path)) throw invalid("path", 'a list of segments, such as ["orders", id]');
  const segments = Array.from(path, (segment, position) => {
    const text = textOf(segment);
    if (text !== null && !UNSAFE_SEGMENTS.includes(text)) return `/${encodeURIComponent(text)}`;
    throw invalid(`path[${position}]`, 'a number, or text other than "", "." and ".."');
  });
  const search = encodeFields("query", query);
  const text = segments.join("") + (search && `?${search}`);
  return within(MAX_PATH_BYTES, "path and query", text) || null;
}

function encodeFields(part: string, fields: unknown): string {
  const prototype = typeof fields === "object" && fields && Object.getPrototypeOf(fields);
  // A Map or URLSearchParams has no fields of its own, and would be sent empty.
  if (prototype !== Object.prototype && (prototype !== null || fields === null)) {
    throw invalid(part, "a plain object");
  }
  const encoded = new URLSearchParams();
  for (const [name, values] of Object.entries(fields as object)) {
    for (const value of [values].flat()) {
      if (value === null || value === undefined) continue;
      const text = typeof value === "boolean" ? String(value) : textOf(value);
      if (text === null) throw invalid(part, "flat: text, numbers, booleans and lists of those");
      encoded.append(name.toWellFormed(), text);
    }
  }
  return encoded.toString();
}

function encodeJson(part: string, value: unknown): string {
  let text: string | undefined;
  try {
    text = stringifyJson(value);
  } catch {
    // It holds a cycle, and is rejected below like anything else that JSON cannot express.
  }
  if (text === undefined || value instanceof Promise) throw invalid(part, "a JSON value");
  return text;
}

function within(maxBytes: number, part: string, text: string): string {
  if (!isOverBytes(text, maxBytes)) return text;
  throw new ItemError("too_large", `The ${part} of a send may be ${maxBytes} bytes at most.`);
}

function invalid(part: string, rule: string): ItemError {
  return new ItemError("invalid_action", `The ${part} of a send must be ${rule}.`);
}
