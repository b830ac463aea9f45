import { createHash } from "node:crypto";
import { MAX_BODY_BYTES, type SizeLimits } from "../../base/limits.ts";
import { findHeader } from "../../payload/csv-header.ts";
import { isCsv, mediaTypeOf } from "../../payload/media-type.ts";
import { startsAsJson } from "../../payload/scan.ts";
import { CommandError } from "../exit.ts";
import { csvContents } from "./csv-file.ts";
import { jsonContents, ndjsonContents, startsAsLines } from "./json-file.ts";
import {
  type NumberedLine,
  openTextFile,
  readText,
  refuseForeignFile,
  type TextFile,
  tooLong,
} from "./text-file.ts";

/** Small enough that a retry is cheap and progress shows, large enough to spare round trips. */
const BATCH_ITEMS = 2000;
const BATCH_BYTES = 1_000_000;

/** How much of a file's start shows its format. */
const HEAD_CHARS = 65_536;

type HeaderLines = Record<string, string>;

/** One request. An item's index in the request is its index in `items`. */
export interface Batch {
  /** Each item's text as the file has it, never parsed, and the line where it starts. */
  items: NumberedLine[];
  body: string;
  headers: HeaderLines;
}

/** A whole file as one request, which is never in memory. */
export interface Streamed {
  size: SizeLimits;
  headers: HeaderLines;
  /** Its body, piece by piece. `onItem` is told the line on which each item starts. */
  pieces(onItem: (line: number) => void): AsyncGenerator<string>;
}

export interface ItemFile {
  name: string;
  itemCount: number;
  /** The SHA-256 of its items and what is around them. Blank lines play no part. */
  digest: string;
  /** The items in file order. It can be called again. */
  batches(): AsyncGenerator<Batch>;
  /** As many of the first items as fit one request. */
  head(maxItems?: number): Promise<Batch>;
  /** All of them as one request, unless they are too many or too large for a body in memory. */
  whole(maxItems: number): Promise<Batch | undefined>;
  /** The same for NDJSON or CSV of any size. Undefined for JSON. */
  streamed: Streamed | undefined;
}

/** A file in one format. */
export interface Contents {
  items(): AsyncIterable<NumberedLine> | Iterable<NumberedLine>;
  /** What is around the items, such as an envelope or the header of CSV. */
  frame: string;
  /** The room that it takes in each request. Default: all of its bytes. */
  frameBytes?: number;
  bodyOf(items: readonly NumberedLine[]): { body: string; contentType: string };
  /** For NDJSON and CSV: a body is `top`, and then the items with `newline` between them. */
  rows?: { top: string; newline: string; contentType: string };
}

/** What is known of the source. A sender that has only its own token knows none of it. */
export interface SourceFormat {
  items?: string | null;
  columns?: readonly string[];
  snapshot?: boolean;
  cloudEvents?: boolean;
  limits?: { file: SizeLimits | null };
}

/**
 * Opens NDJSON, JSON or CSV, whatever the file's name. It reads to the end once, so that a file
 * which cannot be sent whole is refused before any of it is. `given` are the user's headers.
 */
export async function openItemFile(
  path: string,
  source: SourceFormat,
  given: HeaderLines = {},
): Promise<ItemFile> {
  // These two describe the file. What is sent is unpacked, and in UTF-8.
  const { "content-type": contentType = null, "content-encoding": _packing, ...others } = given;
  const type = mediaTypeOf(contentType);
  const headers = {
    ...others,
    ...(/json$/.test(type.essence) && { "content-type": type.essence }),
  };
  const file = await openTextFile(path, type.charset);
  const contents = await contentsOf(file, source, isCsv(type)).catch(async (error) => {
    await refuseForeignFile(file);
    throw error;
  });
  const roomBytes = MAX_BODY_BYTES - (contents.frameBytes ?? Buffer.byteLength(contents.frame));
  const hash = createHash("sha256").update(contents.frame);
  let [itemCount, itemBytes] = [0, 0];
  for await (const { line, text } of contents.items()) {
    const bytes = Buffer.byteLength(text);
    if (bytes > roomBytes) throw tooLong(file, line);
    itemBytes += bytes;
    hash.update(`${text}\n`);
    itemCount++;
  }
  // Refuse an empty file: a failed export leaves one, and sending it would look successful.
  if (itemCount === 0) throw new CommandError(`${file.name} has no items.`);

  async function* batchesOf(maxItems: number, maxBytes: number): AsyncGenerator<Batch> {
    for await (const items of groupsOf(contents, maxItems, Math.min(maxBytes, roomBytes))) {
      const { body, contentType } = contents.bodyOf(items);
      yield { items, body, headers: { "content-type": contentType, ...headers } };
    }
  }
  const head = async (maxItems = Infinity): Promise<Batch> =>
    (await batchesOf(maxItems, Infinity).next()).value;
  const { rows } = contents;
  return {
    name: file.name,
    itemCount,
    digest: hash.digest("hex"),
    batches: () => batchesOf(BATCH_ITEMS, BATCH_BYTES),
    head,
    async whole(maxItems) {
      const batch = itemCount <= maxItems && itemBytes <= MAX_BODY_BYTES ? await head() : undefined;
      return batch?.items.length === itemCount ? batch : undefined;
    },
    streamed: rows && {
      size: {
        bytes: Buffer.byteLength(rows.top) + itemBytes + (itemCount - 1) * rows.newline.length,
        items: itemCount,
      },
      headers: { ...headers, "content-type": rows.contentType },
      async *pieces(onItem) {
        let lead = rows.top;
        for await (const items of groupsOf(contents, BATCH_ITEMS, BATCH_BYTES)) {
          for (const { line } of items) onItem(line);
          yield lead + items.map(({ text }) => text).join(rows.newline);
          lead = rows.newline;
        }
      },
    },
  };
}

async function contentsOf(
  file: TextFile,
  source: SourceFormat,
  saysCsv: boolean,
): Promise<Contents> {
  const head = await readText(file, HEAD_CHARS);
  if (startsAsLines(head)) return ndjsonContents(file);
  const isNamedCsv = saysCsv || /\.[ct]sv(?:\.gz)?$/i.test(file.name);
  const mayBeCsv = !/^\s*[{<]/.test(head) && (isNamedCsv || !startsAsJson(head));
  const header = mayBeCsv ? findHeader(head, source.columns ?? []) : undefined;
  if (!header || !(isNamedCsv || header.matches > 0 || header.row.cells.length > 1)) {
    return jsonContents(file, source.items ?? undefined);
  }
  // The server checks a title, to see that it is not data. With no names to go by, it cannot.
  const start = source.columns?.length === 0 ? header.row.start : 0;
  return csvContents(file, header, head.slice(start, header.row.end));
}

async function* groupsOf(
  { items }: Contents,
  maxItems: number,
  maxBytes: number,
): AsyncGenerator<NumberedLine[]> {
  let held: NumberedLine[] = [];
  let heldBytes = 0;
  for await (const item of items()) {
    const bytes = Buffer.byteLength(item.text) + 1;
    if (held.length === maxItems || (held.length > 0 && heldBytes + bytes > maxBytes)) {
      yield held;
      held = [];
      heldBytes = 0;
    }
    held.push(item);
    heldBytes += bytes;
  }
  if (held.length > 0) yield held;
}
