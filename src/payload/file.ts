import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex } from "@noble/hashes/utils.js";
import { ok, type Result, refuse } from "../base/errors.ts";
import { MAX_BODY_BYTES, MAX_FILE_BYTES, MAX_FILE_ITEMS } from "../base/limits.ts";
import { HOUR_MS } from "../base/time.ts";
import type { Source } from "../define/source.ts";
import type { Layout } from "../formats/request.ts";
import { BLOCK_CHARS, type Cutter } from "./blocks.ts";
import { cutterFor } from "./file-cutter.ts";
import { Inflater } from "./inflate.ts";
import { tooManyItems } from "./lay-out.ts";
import { mediaTypeOf } from "./media-type.ts";
import { CUT_OFF, declaredBytesOf, slicesOf, tooLarge } from "./read.ts";
import { textDecoder } from "./text.ts";
import type { ObjectWriter } from "./write-objects.ts";

/** Retention takes older objects that have no request for those of an upload that died. */
export const MAX_UPLOAD_MS = HOUR_MS;

export const TOO_SLOW = refuse(
  "invalid_body",
  "The upload took over an hour, which is the limit. Compress the file, or send it in parts.",
);

const OVER_LIMIT = tooLarge("The file", MAX_FILE_BYTES);

export interface FileUpload {
  chunks: AsyncIterable<Uint8Array>;
  headers: Headers;
  source: Source;
  /** Whether its hash is needed, which takes a second for the largest. */
  isHashed: boolean;
  /** Asked before each read, with the length of the text not yet cut. A refusal ends the upload. */
  mayGoOn(heldChars: number): Promise<Result<void>>;
}

interface WrittenFile {
  layout: Layout;
  itemCount: number;
  /** Of its text, as for a body in memory. */
  hash: string | null;
}

/** Passes NDJSON or CSV on to `writer`, and checks its syntax and limits on the way. */
export async function writeFile(
  writer: ObjectWriter,
  upload: FileUpload,
): Promise<Result<WrittenFile>> {
  const { headers, source } = upload;
  const hash = upload.isHashed ? sha256.create() : undefined;
  let cutter: Cutter | undefined;
  let pending = "";
  let itemCount = 0;

  const cut = async (isLast: boolean): Promise<Result<Layout>> => {
    const type = mediaTypeOf(headers.get("content-type"));
    const chosen = cutter ? ok(cutter) : cutterFor(pending, type, source);
    if (!chosen.ok) return chosen;
    cutter = chosen.value;
    const blocks = cutter.cut(pending, isLast);
    if (!blocks.ok) return blocks;
    for (const block of blocks.value) {
      itemCount += block.items;
      if (itemCount > MAX_FILE_ITEMS) return tooManyItems(MAX_FILE_ITEMS);
      const bytes = await writer.add(block, cutter.layout);
      if (writer.sizeBytes > MAX_FILE_BYTES) return tooLarge("As UTF-8, the file", MAX_FILE_BYTES);
      hash?.update(bytes);
      pending = pending.slice(block.text.length);
    }
    return ok(cutter.layout);
  };

  if (declaredBytesOf(headers) > MAX_FILE_BYTES) return OVER_LIMIT;
  const admitted = await upload.mayGoOn(0);
  if (!admitted.ok) return admitted;
  for await (const text of textsOf(upload)) {
    if (!text.ok) return text;
    pending += text.value;
    // Cut only at a line end, so that a long line is not searched again for each piece of it.
    const isCut = pending.length >= BLOCK_CHARS && /[\r\n]/.test(text.value);
    const layout = isCut || pending.length > MAX_BODY_BYTES ? await cut(false) : undefined;
    if (layout?.ok === false) return layout;
    const permitted = await upload.mayGoOn(pending.length);
    if (!permitted.ok) return permitted;
  }
  const layout = await cut(true);
  if (!layout.ok) return layout;
  return ok({ layout: layout.value, itemCount, hash: hash ? bytesToHex(hash.digest()) : null });
}

/** The body's text, in pieces no longer than a block. A refusal is the last. */
async function* textsOf({ chunks, headers }: FileUpload): AsyncGenerator<Result<string>> {
  const inflater = new Inflater(headers.get("content-encoding"));
  const decode = textDecoder(mediaTypeOf(headers.get("content-type")).charset);
  let [sentBytes, inflatedBytes] = [0, 0];
  try {
    for await (const chunk of chunks) {
      sentBytes += chunk.length;
      if (sentBytes > MAX_FILE_BYTES) return yield OVER_LIMIT;
      for (const piece of inflater.write(chunk)) {
        inflatedBytes += piece.length;
        if (inflatedBytes > MAX_FILE_BYTES) {
          return yield tooLarge("Once inflated, the file", MAX_FILE_BYTES);
        }
        for (const slice of slicesOf(piece, BLOCK_CHARS)) yield decode(slice, { stream: true });
      }
      if (inflater.fault) break;
    }
  } catch {
    return yield CUT_OFF;
  }
  yield inflater.end() ?? decode(new Uint8Array(), { stream: false });
}
