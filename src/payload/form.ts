import { ok, type Result, refuse } from "../base/errors.ts";
import { MAX_FIELDS } from "../base/limits.ts";
import type { Column } from "../formats/request.ts";
import { memberJson } from "./cells.ts";
import { startsAsJson } from "./scan.ts";

export interface FormField {
  name: string;
  value: string;
  /** Set for a file. It is empty if the sender named no type. */
  fileType?: string;
}

const TOO_MANY_FIELDS = refuse("too_large", `The form is over the limit of ${MAX_FIELDS} fields.`);

/** Clients label any text as a form by default. A real one is a line that starts with a field. */
export function isUrlEncoded(text: string): boolean {
  if (text.startsWith("payload=")) return true;
  return /^[^\s=<[{",;][^\r\n=<",;]*=/.test(text) && !/[\r\n]/.test(text.trimEnd());
}

/** The fields of a multipart form, or with no boundary, of a URL-encoded one. */
export function readForm(text: string, boundary?: string): Result<FormField[]> {
  return boundary === undefined ? readUrlEncoded(text) : readMultipart(text, boundary);
}

function readUrlEncoded(text: string): Result<FormField[]> {
  const pairs = text.trimEnd().split("&", MAX_FIELDS + 1);
  if (pairs.length > MAX_FIELDS) return TOO_MANY_FIELDS;
  // `URLSearchParams` would replace bad bytes, which could turn two keys into one.
  const decode = (part: string): string =>
    decodeURIComponent(part.replaceAll("+", " ").replace(/%(?![\da-f]{2})/gi, "%25"));
  try {
    const split = pairs.filter(Boolean).map((pair) => pair.split(/=(.*)/s, 2).map(decode));
    return ok(split.map(([name = "", value = ""]) => ({ name, value })));
  } catch {
    return refuse("invalid_body", "A field of the form is not percent-encoded UTF-8.");
  }
}

/** `Response.formData` would replace bad bytes, and cannot be called where a payload is read. */
function readMultipart(text: string, boundary: string): Result<FormField[]> {
  const [, ...parts] = `\r\n${text}`.split(`\r\n--${boundary}`, MAX_FIELDS + 3);
  if (parts.length > MAX_FIELDS + 1) return TOO_MANY_FIELDS;
  const broken = refuse(
    "invalid_body",
    "The multipart form is cut off, or does not match the boundary in Content-Type.",
  );
  if (!boundary || !parts.pop()?.startsWith("--")) return broken;
  const fields: FormField[] = [];
  for (const part of parts) {
    const headEnd = part.indexOf("\r\n\r\n");
    const head = part.slice(0, Math.max(headEnd, 0));
    const [, quoted, bare] = /;\s*name=(?:"([^"]*)"|([^\s;]+))/i.exec(head) ?? [];
    const name = quoted ?? bare;
    if (name === undefined) return broken;
    const value = part.slice(headEnd + "\r\n\r\n".length).replace(/^\uFEFF/, "");
    const isFile = /;\s*filename\*?=/i.test(head);
    // A browser sends this for a file input that was left empty.
    if (value === "" && head.includes('filename=""')) continue;
    const fileType = /^content-type:(.*)/im.exec(head)?.[1] ?? "";
    fields.push({ name, value, ...(isFile && { fileType }) });
  }
  return ok(fields);
}

/** The fields that hold items: files, or else JSON in `payload`, as GitHub and Slack send it. */
export function itemHolders(fields: readonly FormField[]): FormField[] {
  const files = fields.filter(({ fileType }) => fileType !== undefined);
  if (files.length > 0) return files;
  return fields.filter(({ name, value }) => name === "payload" && startsAsJson(value));
}

/** The fields as a JSON object. A repeated name is a list. An empty field is absent, unless text. */
export function formJson(fields: readonly FormField[], columns: readonly Column[]): string {
  const members = [...Map.groupBy(fields, ({ name }) => name)].flatMap(([name, own]) => {
    const column = columns.find((column) => column.name === name) ?? { name };
    const isText = !column.type && !column.isList;
    const values = own.map(({ value }) => value).filter((value) => isText || value !== "");
    if (values.length === 0 && !column.emptyIsNull) return [];
    return `${JSON.stringify(name)}:${values.length > 0 ? memberJson(column, values) : "null"}`;
  });
  return `{${members.join(",")}}`;
}
