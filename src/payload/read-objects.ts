import { rememberLast } from "../base/remember-last.ts";
import type { PayloadObject } from "../formats/objects.ts";
import type { Layout } from "../formats/request.ts";
import type { Bucket } from "../platform/bucket.ts";
import { framed, frameOf } from "./blocks.ts";
import type { PayloadItem } from "./items.ts";
import { type PayloadReader, readerOf } from "./reader.ts";

/** One get takes the blocks that start within this many bytes. It is two chunks' worth. */
const RANGE_BYTES = 1_000_000;

/** Gets for one read, which bounds its time. Only items that lie far apart need so many. */
const MAX_GETS = 20;

/** Some bytes of an object. */
interface Range {
  key: string;
  start: number;
  end: number;
}

interface LocatedBlock extends Range {
  firstIndex: number;
  endIndex: number;
  linesBefore: number;
}

/** A reader of a payload in the bucket. Of one that has several blocks, it gets what is asked for. */
export async function openObjects(
  bucket: Bucket,
  objects: readonly PayloadObject[],
  layout: Layout,
): Promise<PayloadReader> {
  const blocks = locate(objects);
  const textOf = async (range?: Range): Promise<string> =>
    range && range.end > range.start ? decode(await get(bucket, range)) : "";
  if (blocks.length === 1) return readerOf(await textOf(blocks[0]), layout);

  const { hasHead, hasTail } = frameOf(layout);
  const [head, tail] = await Promise.all([
    textOf(hasHead ? blocks[0] : undefined),
    textOf(hasTail ? blocks.at(-1) : undefined),
  ]);
  const headLines = hasHead ? (blocks[1]?.linesBefore ?? 0) : 0;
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
      const text = await textOf(first && { ...first, end: Math.min(first.end, 3 * maxChars + 3) });
      return text.slice(0, maxChars);
    },
    download: () => streamOf(bucket, wholeObjects),
  };
}

function locate(objects: readonly PayloadObject[]): LocatedBlock[] {
  const located: LocatedBlock[] = [];
  let [endIndex, linesBefore] = [0, 0];
  for (const { key, blocks } of objects) {
    let end = 0;
    for (const [bytes, items, lineEnds] of blocks) {
      const [start, firstIndex] = [end, endIndex];
      end += bytes;
      endIndex += items;
      located.push({ key, start, end, firstIndex, endIndex, linesBefore });
      linesBefore += lineEnds;
    }
  }
  return located;
}

/** Wanted items that follow each other in one block, by their positions in it. */
interface Run {
  block: LocatedBlock;
  positions: number[];
}

function runsOf(indexes: readonly number[], blocks: readonly LocatedBlock[]): Run[] {
  const runs: Run[] = [];
  for (const index of indexes) {
    let run = runs.at(-1);
    if (!run || index < run.block.firstIndex || index >= run.block.endIndex) {
      const block = blocks.find(({ endIndex }) => index < endIndex);
      if (!block) throw new RangeError(`The payload has no item ${index}.`);
      run = { block, positions: [] };
      runs.push(run);
    }
    run.positions.push(index - run.block.firstIndex);
  }
  return runs;
}

/** From a block to the last wanted one that is near it. */
function rangeFrom({ key, start }: Range, runs: readonly Run[]): Range {
  const near = runs.filter(({ block }) => block.key === key && block.start < start + RANGE_BYTES);
  return { key, start, end: Math.max(...near.map(({ block }) => block.end)) };
}

async function get(bucket: Bucket, { key, start, end }: Range): Promise<Uint8Array> {
  const bytes = await bucket.get(key, start, end - start);
  if (bytes?.length === end - start) return bytes;
  throw new Error(
    "The bucket does not have the payload as it was stored. Check that the binding names the " +
      "same bucket as before, and that no lifecycle rule deletes its objects.",
  );
}

/** The text is as it was stored, so a byte order mark within it stays. */
function decode(bytes: Uint8Array): string {
  return new TextDecoder("utf-8", { fatal: false, ignoreBOM: true }).decode(bytes);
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
