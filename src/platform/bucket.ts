import { messageOf } from "../base/errors.ts";
import { SECOND_MS } from "../base/time.ts";
import { keyInDatabase } from "../formats/objects.ts";
import { TIMED_OUT, transferMs, within } from "./deadline.ts";
import type { Platform } from "./invocation.ts";

/** Ten times what a put usually takes. A call gets more for its size. */
const TIMEOUT_MS = 5 * SECOND_MS;

/** R2's cap on one listing, and on one delete. */
export const MAX_KEYS_PER_CALL = 1000;

export interface Listing {
  objects: { key: string; size: number }[];
  /** More may follow, even if there are fewer objects than were asked for. */
  hasMore: boolean;
}

/** A call to the bucket failed, or was not answered in time. It may have taken effect. */
export class BucketError extends Error {}

/** The one way to R2. Each database has keys of its own, and its callers see those of the first. */
export class Bucket {
  readonly #binding: R2Bucket;
  readonly #clock: Pick<Platform, "startTimer">;
  readonly #database: number;
  /** Calls made so far. They count towards the invocation's limit, as those to D1 do. */
  calls = 0;

  constructor(binding: R2Bucket, clock: Pick<Platform, "startTimer">, database = 0) {
    this.#database = database;
    this.#binding = binding;
    this.#clock = clock;
  }

  async put(key: string, bytes: Uint8Array, metadata?: Record<string, string>): Promise<void> {
    await this.#call(bytes.length, () =>
      this.#binding.put(this.#stored(key), bytes, { customMetadata: metadata }),
    );
  }

  /** Undefined if there is no such object. */
  get(key: string, offset: number, length: number): Promise<Uint8Array | undefined> {
    return this.#call(length, async () => {
      const object = await this.#binding.get(this.#stored(key), { range: { offset, length } });
      return object ? new Uint8Array(await object.arrayBuffer()) : undefined;
    });
  }

  async metadataOf(key: string): Promise<Record<string, string> | undefined> {
    return (await this.#call(0, () => this.#binding.head(this.#stored(key))))?.customMetadata;
  }

  /** In the order of their keys. */
  async list(prefix: string, limit: number, startAfter?: string): Promise<Listing> {
    const stored = this.#stored(prefix);
    const range = { prefix: stored, limit, startAfter: startAfter && this.#stored(startAfter) };
    const page = await this.#call(0, () => this.#binding.list(range));
    const objects = page.objects.map(({ key, size }) => ({
      key: prefix + key.slice(stored.length),
      size,
    }));
    return { objects, hasMore: page.truncated };
  }

  async delete(keys: readonly string[]): Promise<void> {
    for (let start = 0; start < keys.length; start += MAX_KEYS_PER_CALL) {
      const some = keys.slice(start, start + MAX_KEYS_PER_CALL).map((key) => this.#stored(key));
      await this.#call(0, () => this.#binding.delete(some));
    }
  }

  #stored(key: string): string {
    return keyInDatabase(key, this.#database);
  }

  async #call<Value>(bytes: number, call: () => Promise<Value>): Promise<Value> {
    this.calls += 1;
    const answer = await within(this.#clock, TIMEOUT_MS + transferMs(bytes), call()).catch(
      (error) => {
        throw new BucketError(`The bucket failed: ${messageOf(error)}`);
      },
    );
    if (answer === TIMED_OUT) throw new BucketError("The bucket did not answer in time.");
    return answer;
  }
}
