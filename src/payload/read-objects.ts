import { rememberLast } from "../base/remember-last.ts";
import type { PayloadObject } from "../formats/objects.ts";
import type { Layout } from "../formats/request.ts";
import type { Bucket } from "../platform/bucket.ts";
import { framed } from "./blocks.ts";
import type { PayloadItem } from "./items.ts";
import {
  decode,
  get,
  getFrame,
  getText,
  type LocatedBlock,
  locate,
  type Range,
  type Run,
  runsOf,
} from "./object-blocks.ts";
import { type PayloadReader, readerOf } from "./reader.ts";

/** One get takes the blocks that start within this many bytes. It is two chunks' worth. */
const RANGE_BYTES = 1_000_000;

/** Gets for one read, which bounds its time. Only items that lie far apart need so many. */
const MAX_GETS = 20;

/** A reader of a payload in the bucket. Of one that has several blocks, it gets what is asked for. */
export async function openObjects(
  bucket: Bucket,
  objects: readonly PayloadObject[],
  layout: Layout,
): Promise<PayloadReader> {
  const blocks = locate(objects);
  if (blocks.length === 1) return readerOf(await getText(bucket, blocks[0]), layout);

  const { head, tail } = await getFrame(bucket, blocks, layout);
  const headLines = head ? (blocks[1]?.linesBefore ?? 0) : 0;
  const wholeObjects = [...Map.groupBy(blocks, ({ key }) => key)].map(([key, own]) => ({
    key,
    start: 0,
    end: own.at(-1)?.end ?? 0,
  }));

  /** The latest get. The next chunk usually begins within it. */
  let held = { key: "", start: 0, end: 0, bytes: new Uint8Array() as Uint8Array };
  const open = rememberLast((block: LocatedBlock) => {
    const text = decode(held.bytes.subarray(block.start - held.start, block.end - held.start));
    return readerOf(framed(head, text, tail, layout), layout, block.linesBefore - headLines);
  });

  return {
    isList: true,
    envelope: readerOf(head + tail, layout).envelope,
    async read(indexes, maxChars) {
      const runs = runsOf(indexes, blocks);
      const read: PayloadItem[] = [];
      let charsLeft = maxChars;
      let gets = 0;
      for (const { block, positions } of runs) {
        const isHeld = block.key === held.key && block.start >= held.start && block.end <= held.end;
        if (charsLeft <= 0 || (!isHeld && gets++ === MAX_GETS)) break;
        if (!isHeld) {
          const range = rangeFrom(block, runs);
          held = { ...range, bytes: await get(bucket, range) };
        }
        for (const item of await open(block).read(positions, charsLeft)) {
          read.push(item);
          charsLeft -= item.text.length;
        }
      }
      return read;
    },
    async start(maxChars) {
      const [first] = wholeObjects;
      // A UTF-16 unit takes up to three bytes, so a character that the range cuts is past the end.
      const text = await getText(
        bucket,
        first && { ...first, end: Math.min(first.end, 3 * maxChars + 3) },
      );
      return text.slice(0, maxChars);
    },
    download: () => streamOf(bucket, wholeObjects),
  };
}

/** From a block to the last wanted one that is near it. */
function rangeFrom({ key, start }: Range, runs: readonly Run[]): Range {
  const near = runs.filter(({ block }) => block.key === key && block.start < start + RANGE_BYTES);
  return { key, start, end: Math.max(...near.map(({ block }) => block.end)) };
}

/** Its length is declared, so a client can tell a download that failed halfway from a whole one. */
function streamOf(bucket: Bucket, objects: readonly Range[]): ReadableStream {
  const left = [...objects];
  const source = new ReadableStream<Uint8Array>({
    async pull(controller) {
      const next = left.shift();
      if (next) controller.enqueue(await get(bucket, next));
      else controller.close();
    },
  });
  return source.pipeThrough(new FixedLengthStream(objects.reduce((sum, { end }) => sum + end, 0)));
}
