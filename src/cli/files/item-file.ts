import { createHash } from "node:crypto";
import { MAX_BODY_BYTES, MAX_DEPTH, MAX_ITEMS } from "../../base/limits.ts";
import { layOut } from "../../payload/lay-out.ts";
import { itemText, scanJson } from "../../payload/scan.ts";
import { CommandError } from "../exit.ts";
import {
  LINE_END,
  type NumberedLine,
  openTextFile,
  readLines,
  readText,
  type TextFile,
  tooLong,
} from "./text-file.ts";

/** Small enough that a retry is cheap and progress shows, large enough to spare round trips. */
const BATCH_ITEMS = 2000;
const BATCH_BYTES = 1_000_000;

/** How much of a file's start shows that it is NDJSON. */
const HEAD_CHARS = 65_536;

/** A JSON document is held in memory whole, as NDJSON never is. */
const MAX_DOCUMENT_BYTES = 100 * 2 ** 20;

const USE_NDJSON = "Convert it to NDJSON, which may have any size, as `jq -c '.[]'` does.";

/** The body of one request. An item's index in the request is its index in `items`. */
export interface Batch {
  /** Each item's text as the file has it, never parsed, and the line where it starts. */
  items: NumberedLine[];
  body: string;
  contentType: string;
}

export interface ItemFile {
  name: string;
  itemCount: number;
  /** The SHA-256 of its items and envelope. Line ends and blank lines play no part. */
  digest: string;
  /** The items in file order. It can be called again. */
  batches(): AsyncGenerator<Batch>;
  /** As many of the first items as fit one request. */
  head(maxItems?: number): Promise<Batch>;
}

interface Contents {
  items(): AsyncIterable<NumberedLine> | Iterable<NumberedLine>;
  /** The text before and after the list, if the file is one JSON document. */
  wrapper?: [before: string, after: string];
}

/**
 * Opens NDJSON or JSON, whatever the file's name. It reads to the end once, so that a file which
 * cannot be sent whole is refused before any of it is. `listPath` is the source's `items` option.
 */
export async function openItemFile(path: string, listPath?: string | null): Promise<ItemFile> {
  const file = await openTextFile(path);
  const contents = await contentsOf(file, listPath ?? undefined);
  const wrapper = contents.wrapper?.join("") ?? "[]";
  const roomBytes = MAX_BODY_BYTES - Buffer.byteLength(wrapper);
  const hash = createHash("sha256").update(wrapper);
  let itemCount = 0;
  for await (const { line, text } of contents.items()) {
    if (Buffer.byteLength(text) > roomBytes) throw tooLong(file, line);
    const scan = scanJson(text);
    if (!scan.ok && scan.reason === "too_deep") {
      throw new CommandError(`${file.name}, line ${line}: nested deeper than ${MAX_DEPTH} levels.`);
    }
    hash.update(`${text}\n`);
    itemCount++;
  }
  // Refuse an empty file: a failed export leaves one, and sending it would look successful.
  if (itemCount === 0) throw new CommandError(`${file.name} has no items.`);
  return {
    name: file.name,
    itemCount,
    digest: hash.digest("hex"),
    batches: () => batchesOf(contents, BATCH_ITEMS, BATCH_BYTES),
    head: async (maxItems = Infinity) =>
      (await batchesOf(contents, maxItems, Infinity).next()).value,
  };
}

/** The server's own rules decide, so that a file means the same here as through curl. */
async function contentsOf(file: TextFile, listPath: string | undefined): Promise<Contents> {
  const lines: Contents = { items: () => readLines(file) };
  const head = layOut(await readText(file, HEAD_CHARS), "unlabelled");
  if (head.ok && head.value.layout.kind === "lines") return lines;
  const isNamedNdjson = /\.(?:ndjson|jsonl)$/i.test(file.name);
  if (file.sizeBytes > MAX_DOCUMENT_BYTES) {
    if (isNamedNdjson) return lines;
    const limit = `${MAX_DOCUMENT_BYTES / 2 ** 20} MiB`;
    throw new CommandError(`${file.name} is over the limit of ${limit} for JSON. ${USE_NDJSON}`);
  }

  const text = await readText(file);
  if (!/\S/.test(text)) return lines;
  const payload = layOut(text, isNamedNdjson ? "ndjson" : "unlabelled", listPath);
  if (!payload.ok && payload.code === "too_many_items") {
    if (isNamedNdjson) return lines;
    const limit = `${MAX_ITEMS.toLocaleString("en-US")} items`;
    throw new CommandError(`${file.name} is over the limit of ${limit} for JSON. ${USE_NDJSON}`);
  }
  if (!payload.ok) throw new CommandError(`${file.name}: ${payload.detail}`);
  const { layout } = payload.value;
  if (layout.kind === "lines") return lines;
  return documentOf(text, layout.kind === "list" ? layout.path : undefined);
}

function documentOf(text: string, path: string[] | undefined): Contents {
  const scan = scanJson(text, path);
  const list = scan.ok && typeof scan.found === "object" ? scan.found : undefined;
  if (!list) return { items: () => [{ line: 1, text: text.trim() }], wrapper: ["", ""] };
  let line = 1;
  const items = list.starts.map((start, index) => {
    line += text.slice(list.starts[index - 1] ?? 0, start).split(LINE_END).length - 1;
    return { line, text: itemText(text, list, index) };
  });
  const before = `${text.slice(0, list.start)}[`.trimStart();
  return { items: () => items, wrapper: [before, `]${text.slice(list.end)}`.trimEnd()] };
}

async function* batchesOf(
  { items, wrapper }: Contents,
  maxItems: number,
  maxBytes: number,
): AsyncGenerator<Batch> {
  const wrapperBytes = Buffer.byteLength(wrapper?.join("") ?? "");
  const roomBytes = Math.min(maxBytes, MAX_BODY_BYTES - wrapperBytes);
  let held: NumberedLine[] = [];
  let heldBytes = 0;
  for await (const item of items()) {
    const bytes = Buffer.byteLength(item.text) + 1;
    if (held.length === maxItems || (held.length > 0 && heldBytes + bytes > roomBytes)) {
      yield batchOf(held, wrapper);
      held = [];
      heldBytes = 0;
    }
    held.push(item);
    heldBytes += bytes;
  }
  if (held.length > 0) yield batchOf(held, wrapper);
}

function batchOf(items: NumberedLine[], wrapper: Contents["wrapper"]): Batch {
  const texts = items.map(({ text }) => text);
  // The server would take a line on its own for a document, and unpack any list in it.
  const isLoneValue = texts.length === 1 && scanJson(texts.join("")).ok;
  const around = wrapper ?? (isLoneValue ? ["[", "]"] : undefined);
  return around
    ? { items, body: around[0] + texts.join(",") + around[1], contentType: "application/json" }
    : { items, body: texts.join("\n"), contentType: "application/x-ndjson" };
}
