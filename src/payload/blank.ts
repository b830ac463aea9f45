import { concatBytes } from "@noble/hashes/utils.js";
import { ERASED_ITEM } from "../formats/erasure.ts";
import { type BlockSize, type PayloadObject, rewrittenKey } from "../formats/objects.ts";
import type { Layout } from "../formats/request.ts";
import type { Invocation } from "../platform/invocation.ts";
import { framed, lineEndsIn } from "./blocks.ts";
import { itemsOf } from "./layouts.ts";
import { decode, get, getFrame, locate, runsOf } from "./object-blocks.ts";
import { bucketOf, type PayloadContent } from "./store.ts";

interface Owner {
  layout: Layout;
  itemCount: number;
  revision: number;
}

export interface BlankedPayload {
  /** Undefined if it has been pruned. Its request's headers still go with its last item. */
  content: PayloadContent | undefined;
  layout: Layout;
  /** Those of the indexes that were not erased already. */
  erased: number[];
}

/**
 * A payload with some of its items, which are in order, erased. Once they all are, nothing of it
 * stays. An object that changes is put under a new key, so the old payload is whole until a commit.
 */
export async function blankPayload(
  context: Invocation,
  owner: Owner,
  content: PayloadContent | undefined,
  indexes: readonly number[],
): Promise<BlankedPayload> {
  const { layout, itemCount } = owner;
  if (layout.kind === "erased") return { content, layout, erased: [] };
  const isAll = indexes.length >= itemCount && !layout.erasedItems;
  const blanked =
    isAll || !content
      ? { content, erased: [...indexes] }
      : await blankContent(context, owner, content, indexes);
  const erasedItems = (layout.erasedItems ?? 0) + blanked.erased.length;
  if (erasedItems < itemCount) return { ...blanked, layout: { ...layout, erasedItems } };
  const whole: Layout = { kind: "erased", replyTo: layout.replyTo };
  return { content: content && { text: ERASED_ITEM }, layout: whole, erased: blanked.erased };
}

async function blankContent(
  context: Invocation,
  { layout, revision }: Owner,
  { text, objects }: PayloadContent,
  indexes: readonly number[],
): Promise<Omit<BlankedPayload, "layout">> {
  if (!objects) {
    const { erased, ...content } = blankText(text, layout, indexes);
    return { content, erased };
  }
  const bucket = bucketOf(context);
  const blocks = locate(objects);
  const runs = runsOf(indexes, blocks);
  const { head, tail } = await getFrame(bucket, blocks, layout);
  const erased: number[] = [];

  const rewrite = async (object: PayloadObject): Promise<PayloadObject> => {
    const own = blocks.filter(({ key }) => key === object.key);
    if (runs.every(({ block }) => block.key !== object.key)) return object;
    const bytes = await get(bucket, { key: object.key, start: 0, end: own.at(-1)?.end ?? 0 });
    const erasedBefore = erased.length;
    const pieces = own.map((block, at): [Uint8Array, BlockSize | undefined] => {
      const old = bytes.subarray(block.start, block.end);
      const run = runs.find((one) => one.block === block);
      if (!run) return [old, object.blocks[at]];
      const before = decode(old);
      const whole = framed(head, before, tail, layout);
      const blanked = blankText(whole, layout, run.positions);
      erased.push(...blanked.erased.map((position) => block.firstIndex + position));
      // The frame comes off again, and a comma that it took from the block's end goes back.
      const taken = before.slice(whole.length - head.length - tail.length);
      const after = blanked.text.slice(head.length, blanked.text.length - tail.length) + taken;
      const fresh = new TextEncoder().encode(after);
      return [fresh, [fresh.length, block.endIndex - block.firstIndex, lineEndsIn(after, layout)]];
    });
    if (erased.length === erasedBefore) return object;
    const key = rewrittenKey(object.key, revision, context.newId());
    await bucket.put(key, concatBytes(...pieces.map(([piece]) => piece)));
    return { key, blocks: pieces.map(([, size]) => size ?? [0, 0, 0]) };
  };

  const rewritten: PayloadObject[] = [];
  for (const object of objects) rewritten.push(await rewrite(object));
  return { content: { text: "", objects: rewritten }, erased };
}

function blankText(
  text: string,
  layout: Layout,
  indexes: readonly number[],
): { text: string; erased: number[] } {
  const items = itemsOf(text, layout);
  const erased = indexes.filter((index) => items.at(index).text !== ERASED_ITEM);
  return { text: erased.length > 0 ? items.blanked(erased) : text, erased };
}
