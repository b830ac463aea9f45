import { keyInDatabase } from "../../src/formats/objects.ts";
import { type Call, usesBucket } from "../support/calls.ts";

/** A call that met no fault takes at most this long. A put usually takes half. */
export const BUCKET_CALL_MS = 450;

/** Notes what passes into the bucket, and when it fails. Its notes outlast the objects. */
export class BucketWitness {
  /** By requestId, when its first put into the spool began. */
  spooledAt = new Map<string, number>();
  #texts = new Map<string, string>();
  #troubles: { from: number; to: number }[] = [];
  #bucket: R2Bucket;
  #database: number;

  /** `database` is the number of the one whose payloads are asked for. */
  constructor(bucket: R2Bucket, database: number) {
    this.#database = database;
    this.#bucket = bucket;
  }

  noteStart(call: Call, now: number): void {
    if (!usesBucket("put", "/spool/")(call)) return;
    const requestId = call.bucket.key.split("/").at(-1);
    if (!this.spooledAt.has(requestId)) this.spooledAt.set(requestId, Math.floor(now));
  }

  async noteEffect(call: Call): Promise<void> {
    if (!usesBucket("put", "/payloads/")(call)) return;
    const { key } = call.bucket;
    this.#texts.set(key, await (await this.#bucket.get(key)).text());
  }

  /** A call was held or failed in this time. */
  noteTrouble(from: number, to = from): void {
    this.#troubles.push({ from, to });
  }

  wasHealthy(from: number, to: number): boolean {
    return this.#troubles.every((trouble) => trouble.to < from || trouble.from > to);
  }

  /** The body behind the column `objects` of a payload. */
  textOf(objects: string): string {
    return this.keysOf(objects)
      .map((key) => this.#texts.get(key))
      .join("");
  }

  keysOf(objects: string): string[] {
    return JSON.parse(objects).map(({ key }) => keyInDatabase(key, this.#database));
  }
}
