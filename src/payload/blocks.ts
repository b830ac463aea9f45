import type { Result } from "../base/errors.ts";
import type { Layout } from "../formats/request.ts";
import { MAX_HELD_BYTES } from "../platform/budget.ts";
import { lineFinder } from "./csv-rows.ts";
import type { Payload } from "./items.ts";
import { itemsOf } from "./layouts.ts";

/** A turn reads again the block in which the last one stopped. The largest file has 1,600 of them. */
export const BLOCK_CHARS = 64_000;

/** A payload of up to this size is one block. It may share a turn, which then reads all at once. */
const MAX_WHOLE_CHARS = MAX_HELD_BYTES / 2;

/** A piece of a payload that can be read without the others. Joined, they are its text. */
export interface Block {
  text: string;
  items: number;
}

/** Checks a file that streams by, and cuts it into blocks. */
export interface Cutter {
  layout: Layout;
  /** The blocks at the start of a text. What they leave must begin the next text. */
  cut(text: string, isLast: boolean): Result<Block[]>;
}

/** Of several blocks, whether the first and the last hold the text around the items. */
export function frameOf({ kind }: Layout): { hasHead: boolean; hasTail: boolean } {
  return { hasHead: kind === "csv" || kind === "list", hasTail: kind === "list" };
}

/** A block between its payload's head and tail, which reads as a payload of that layout. */
export function framed(head: string, block: string, tail: string, { kind }: Layout): string {
  return head + (kind === "list" ? block.trimEnd().replace(/,$/, "") : block) + tail;
}

/** Only a row of CSV names its line in a rejection. */
export function lineEndsIn(text: string, layout: Layout): number {
  return layout.kind === "csv" ? lineFinder(text, layout.newline)(text.length) - 1 : 0;
}

/** Cuts a payload that is in memory. One whose items have much text around them stays whole. */
export function blocksOf({ text, layout, itemCount }: Payload): Block[] {
  const whole = [{ text, items: itemCount }];
  const isFlat = layout.kind !== "nested" && layout.boundary === undefined;
  if (text.length <= MAX_WHOLE_CHARS || itemCount < 2 || !isFlat) return whole;

  const items = itemsOf(text, layout);
  const { hasHead, hasTail } = frameOf(layout);
  const last = items.at(itemCount - 1);
  const start = hasHead ? items.at(0).start : 0;
  const end = hasTail ? last.start + last.text.length : text.length;
  if (text.length - (end - start) > BLOCK_CHARS) return whole;

  const step = Math.ceil((itemCount * BLOCK_CHARS) / text.length);
  const blocks: Block[] = hasHead ? [{ text: text.slice(0, start), items: 0 }] : [];
  for (let first = 0, from = start; first < itemCount; first += step) {
    const to = first + step < itemCount ? items.at(first + step).start : end;
    blocks.push({ text: text.slice(from, to), items: Math.min(step, itemCount - first) });
    from = to;
  }
  return hasTail ? [...blocks, { text: text.slice(end), items: 0 }] : blocks;
}
