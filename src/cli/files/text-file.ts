import { createReadStream, createWriteStream, mkdtempSync, rmSync } from "node:fs";
import { stat } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { createGunzip } from "node:zlib";
import { MAX_BODY_BYTES } from "../../base/limits.ts";
import { refuseForeign } from "../../payload/foreign.ts";
import { CommandError } from "../exit.ts";

export interface NumberedLine {
  /** From 1, as an editor counts. */
  line: number;
  text: string;
}

/** A text file that can be read many times, each in bounded memory. */
export interface TextFile {
  name: string;
  path: string;
  /** Its size when it was opened. What is appended later is not read. */
  sizeBytes: number;
  charset: string;
}

export const LINE_END = /\r\n|\r|\n/;

/**
 * Standard input (`-`) and other pipes can be read only once, so they are copied first. So is a
 * `.gz` file, which is unpacked on the way.
 */
export async function openTextFile(path: string, charset = "utf-8"): Promise<TextFile> {
  const name = path === "-" ? "standard input" : path;
  const isPacked = /\.gz$/i.test(path);
  try {
    const stats = path === "-" ? undefined : await stat(path);
    if (stats?.isFile() && !isPacked) return { name, path, sizeBytes: stats.size, charset };
    const copy = temporaryFile();
    const input = stats ? createReadStream(path) : process.stdin;
    await pipeline([input, ...(isPacked ? [createGunzip()] : []), createWriteStream(copy)]);
    return { ...(await openTextFile(copy, charset)), name };
  } catch (error) {
    throw unreadable(name, error);
  }
}

/** The path for a new file, which is removed when the command ends. */
export function temporaryFile(): string {
  const folder = mkdtempSync(join(tmpdir(), "sluice-"));
  process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
  process.on("SIGINT", () => process.exit(130));
  process.on("SIGTERM", () => process.exit(143));
  return join(folder, "content");
}

/** Refuses a file that is XML, Excel or another format which people often try. */
export async function refuseForeignFile({ name, path }: TextFile): Promise<void> {
  const refusal = refuseForeign(await buffer(createReadStream(path, { end: 1000 })));
  if (refusal) throw new CommandError(`${name}: ${refusal.detail}`);
}

/** Bad bytes are refused, not replaced: replacing them could turn two keys into one. */
export async function* readChunks(file: TextFile): AsyncGenerator<string> {
  const { name, path, sizeBytes, charset } = file;
  if (sizeBytes === 0) return;
  try {
    const decoder = new TextDecoder(charset, { fatal: true });
    for await (const bytes of createReadStream(path, { end: sizeBytes - 1 })) {
      yield decoder.decode(bytes, { stream: true });
    }
    yield decoder.decode();
  } catch (error) {
    throw unreadable(name, error, charset);
  }
}

/** The whole text, or its start once that has `enoughChars`. */
export async function readText(file: TextFile, enoughChars = Infinity): Promise<string> {
  let text = "";
  for await (const chunk of readChunks(file)) {
    text += chunk;
    if (text.length >= enoughChars) break;
  }
  return text;
}

/** The non-blank lines, split as the server does. `readline` has no limit on line length. */
export async function* readLines(file: TextFile): AsyncGenerator<NumberedLine> {
  let line = 1;
  let rest = "";
  let endedInReturn = false;
  for await (const chunk of readChunks(file)) {
    const texts = chunk.slice(endedInReturn && chunk[0] === "\n" ? 1 : 0).split(LINE_END);
    endedInReturn = chunk.endsWith("\r");
    texts[0] = rest + texts[0];
    if (texts[0].length > MAX_BODY_BYTES) throw tooLong(file, line);
    rest = texts.pop() ?? "";
    for (const text of texts) {
      if (/\S/.test(text)) yield { line, text: text.trimStart() };
      line++;
    }
  }
  if (/\S/.test(rest)) yield { line, text: rest.trimStart() };
}

export function tooLong({ name }: TextFile, line: number): CommandError {
  const limit = `${MAX_BODY_BYTES / 2 ** 20} MiB`;
  return new CommandError(
    `${name}, line ${line}: the item is over the limit of ${limit} for one item.`,
  );
}

function unreadable(name: string, error: unknown, charset = "utf-8"): CommandError {
  const { code, message } = error as NodeJS.ErrnoException;
  if (code === "ENOENT") return new CommandError(`There is no file ${name}.`);
  if (code !== "ERR_ENCODING_INVALID_ENCODED_DATA") {
    return new CommandError(`Cannot read ${name}: ${message}`);
  }
  return new CommandError(
    `${name} is not ${charset.toUpperCase()} text. If it is UTF-16 or Windows-1252, save it as ` +
      "UTF-8 or convert it with `iconv -f UTF-16 -t UTF-8`. If it is compressed, unpack it.",
  );
}
