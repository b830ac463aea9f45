import { concatBytes } from "@noble/hashes/utils.js";
import { messageOf } from "../base/errors.ts";
import { type BlockSize, type PayloadObject, payloadKey } from "../formats/objects.ts";
import type { Layout } from "../formats/request.ts";
import type { Bucket } from "../platform/bucket.ts";
import type { Invocation } from "../platform/invocation.ts";
import { retry } from "../platform/retry.ts";
import { type Block, lineEndsIn } from "./blocks.ts";

/**
 * An object ends at the block that passes this size. Several plain objects cost what the parts of
 * one upload do, and unlike an unfinished upload they can be listed, and so cleaned up.
 */
export const OBJECT_BYTES = 4_000_000;

/** Puts under way while the next object is filled. */
const MAX_PUTS = 2;

/** One blip must not cost a sender its whole upload. */
const PUT_RETRIES = { pausesMs: [250, 750], deadlineAt: Number.POSITIVE_INFINITY };

/** Puts a payload into the bucket, block by block. It holds a few objects, whatever the total. */
export class ObjectWriter {
  readonly objects: PayloadObject[] = [];
  sizeBytes = 0;
  readonly #context: Invocation;
  readonly #bucket: Bucket;
  readonly #requestId: string;
  readonly #puts: Promise<void>[] = [];
  #filling: { bytes: Uint8Array; size: BlockSize }[] = [];
  #filledAt = OBJECT_BYTES;

  constructor(context: Invocation, bucket: Bucket, requestId: string) {
    this.#context = context;
    this.#bucket = bucket;
    this.#requestId = requestId;
  }

  /** Returns the block as it is stored. */
  async add({ text, items }: Block, layout: Layout): Promise<Uint8Array> {
    const bytes = new TextEncoder().encode(text);
    this.#filling.push({ bytes, size: [bytes.length, items, lineEndsIn(text, layout)] });
    this.sizeBytes += bytes.length;
    if (this.sizeBytes >= this.#filledAt) {
      await this.#puts.at(-MAX_PUTS);
      this.#put();
    }
    return bytes;
  }

  /** Resolves once every object is stored. */
  async end(): Promise<PayloadObject[]> {
    if (this.#filling.length > 0) this.#put();
    await Promise.all(this.#puts);
    return this.objects;
  }

  /** Deletes what was put, in the background. */
  abandon(): void {
    const settled = Promise.allSettled(this.#puts);
    this.#context.defer(settled.then(() => deleteObjects(this.#context, this.objects)));
  }

  #put(): void {
    const key = payloadKey(this.#requestId, this.objects.length);
    const body = concatBytes(...this.#filling.map(({ bytes }) => bytes));
    this.objects.push({ key, blocks: this.#filling.map(({ size }) => size) });
    this.#filling = [];
    this.#filledAt = this.sizeBytes + OBJECT_BYTES;
    const put = retry(this.#context, PUT_RETRIES, () => this.#bucket.put(key, body));
    // It is awaited later, and must not pass for an unhandled rejection until then.
    put.catch(() => {});
    this.#puts.push(put);
  }
}

/** Never throws. What it leaves behind has no request, so retention finds it. */
export async function deleteObjects(
  context: Invocation,
  objects: readonly PayloadObject[],
): Promise<void> {
  await context.bucket?.delete(objects.map(({ key }) => key)).catch((error) => {
    context.log({ event: "objects_left", objects: objects.length, reason: messageOf(error) });
  });
}
