import { type Refusal, refuse } from "../base/errors.ts";
import { ACCEPTED } from "./lay-out.ts";

/** Enough to get past the fields that a form has ahead of its file. */
const HEAD_BYTES = 8192;

/** Without these, the start of a file in UTF-16 reads as it would in UTF-8. */
const UTF_16_BYTES = /^ÿþ|^þÿ|\0/g;

const SAVE_AS_CSV = "In Excel, save the sheet as CSV UTF-8.";

/** How each format starts, as Windows-1252 shows its bytes. */
const FORMATS: readonly [start: RegExp, name: string, advice: string][] = [
  // biome-ignore lint/suspicious/noControlCharactersInRegex: a ZIP archive starts with them.
  [/^PK\x03\x04/, "an Excel workbook (.xlsx) or another ZIP archive", SAVE_AS_CSV],
  // biome-ignore lint/suspicious/noControlCharactersInRegex: so does an old Office file.
  [/^ÐÏ\x11à/, "an Excel workbook (.xls) or another Office file", SAVE_AS_CSV],
  [/^(?:ï»¿)?\s*<(?:!doctype html|html)/i, "an HTML page", "Did a download fail?"],
  [/^(?:ï»¿)?\s*<[?!\w]/, "XML", "Convert it first."],
];

/** Says what a body is that could not be read, if it is a format that people often try. */
export function refuseForeign(bytes: Uint8Array, isMultipart = false): Refusal | undefined {
  const head = new TextDecoder("windows-1252")
    .decode(bytes.subarray(0, HEAD_BYTES))
    .replace(UTF_16_BYTES, "");
  const content = isMultipart ? (/filename=.*?\r\n\r\n(.*)/s.exec(head)?.[1] ?? "") : head;
  const [, name, advice] = FORMATS.find(([start]) => start.test(content)) ?? [];
  if (!name) return undefined;
  const detail = `This is ${name}, which Sluice does not read. ${advice} ${ACCEPTED}`;
  return refuse("unsupported_media_type", detail);
}
