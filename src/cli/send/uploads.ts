import { createWriteStream, openAsBlob } from "node:fs";
import { pipeline } from "node:stream/promises";
import { createGzip } from "node:zlib";
import { BODY_LIMITS, FILE_LIMITS, limitsInWords } from "../../base/limits.ts";
import { CommandError } from "../exit.ts";
import type { Batch, ItemFile, SourceFormat, Streamed } from "../files/item-file.ts";
import { temporaryFile } from "../files/text-file.ts";

/** One request of a send. */
export interface Upload {
  /** The line in the file of each of its items. */
  lines: Uint32Array;
  body: string | Blob;
  headers: Record<string, string>;
}

export async function* inParts(file: ItemFile): AsyncGenerator<Upload> {
  for await (const batch of file.batches()) yield uploadOf(batch);
}

/** The whole file as one request, since its parts would delete each other's rows. */
export async function* asSnapshot(file: ItemFile, format: SourceFormat): AsyncGenerator<Upload> {
  const batch = await file.whole(BODY_LIMITS.items);
  if (batch) return yield uploadOf(batch);
  // A sender with only its own token cannot ask for the limits, so the Worker is left to refuse.
  const limits = format.snapshot ? format.limits?.file : FILE_LIMITS;
  const { name, streamed } = file;
  const tooLarge = (limit: string): CommandError =>
    new CommandError(
      `${name} is too large for a snapshot, which goes as one request. ${limit} Or give its ` +
        "target a `scope` that divides the table, and send a file for each.",
    );
  const [small, large] = [BODY_LIMITS, limits ?? FILE_LIMITS].map(limitsInWords);
  if (!limits) {
    const more = format.cloudEvents
      ? ""
      : `, or as NDJSON or CSV ${large} if the Worker had a bucket`;
    throw tooLarge(`That may have ${small}${more}. Leave out what the source does not read.`);
  }
  if (!streamed)
    throw tooLarge(`JSON may have ${small}. Convert it to NDJSON, which may have ${large}.`);
  if (streamed.size.bytes > limits.bytes || streamed.size.items > limits.items) {
    throw tooLarge(`Unpacked, that may have ${large}. Leave out what the source does not read.`);
  }
  yield await packed(name, streamed);
}

function uploadOf({ items, body, headers }: Batch): Upload {
  return { lines: Uint32Array.from(items, ({ line }) => line), body, headers };
}

/** Gzipped on disk, from where each try streams the same bytes. */
async function packed(name: string, { size, headers, pieces }: Streamed): Promise<Upload> {
  const path = temporaryFile();
  const lines = new Uint32Array(size.items);
  let count = 0;
  const text = pieces((line) => {
    lines[count++] = line;
  });
  await pipeline(text, createGzip(), createWriteStream(path));
  // A snapshot that has lost its end would delete those rows.
  if (count !== size.items) throw new CommandError(`${name} changed while it was being read.`);
  return {
    lines,
    body: await openAsBlob(path),
    headers: { ...headers, "content-encoding": "gzip" },
  };
}
