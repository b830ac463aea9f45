import type { PayloadObject } from "../formats/objects.ts";
import type { Layout } from "../formats/request.ts";
import type { Bucket } from "../platform/bucket.ts";
import { frameOf } from "./blocks.ts";

// Where the blocks of a payload are in its objects, and how to get them.

/** Some bytes of an object. */
export interface Range {
  key: string;
  start: number;
  end: number;
}

export interface LocatedBlock extends Range {
  firstIndex: number;
  endIndex: number;
  linesBefore: number;
}

export function locate(objects: readonly PayloadObject[]): LocatedBlock[] {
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
export interface Run {
  block: LocatedBlock;
  positions: number[];
}

export function runsOf(indexes: readonly number[], blocks: readonly LocatedBlock[]): Run[] {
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

export async function get(bucket: Bucket, { key, start, end }: Range): Promise<Uint8Array> {
  const bytes = await bucket.get(key, start, end - start);
  if (bytes?.length === end - start) return bytes;
  throw new Error(
    "The bucket does not have the payload as it was stored. Check that the binding names the " +
      "same bucket as before, and that no lifecycle rule deletes its objects.",
  );
}

/** The text is as it was stored, so a byte order mark within it stays. */
export function decode(bytes: Uint8Array): string {
  return new TextDecoder("utf-8", { fatal: false, ignoreBOM: true }).decode(bytes);
}

export async function getText(bucket: Bucket, range: Range | undefined): Promise<string> {
  return range && range.end > range.start ? decode(await get(bucket, range)) : "";
}

/** The text before the first item and after the last. One block alone has it all. */
export async function getFrame(
  bucket: Bucket,
  blocks: readonly LocatedBlock[],
  layout: Layout,
): Promise<{ head: string; tail: string }> {
  const { hasHead, hasTail } = frameOf(layout);
  const [head, tail] = await Promise.all([
    getText(bucket, hasHead && blocks.length > 1 ? blocks[0] : undefined),
    getText(bucket, hasTail && blocks.length > 1 ? blocks.at(-1) : undefined),
  ]);
  return { head, tail };
}
