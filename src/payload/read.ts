import { ok, type Refusal, type Result, refuse } from "../base/errors.ts";
import { MAX_BODY_BYTES } from "../base/limits.ts";

/** The body's bytes as sent. Reading stops at the limit. */
export async function readBody(request: Request): Promise<Result<Uint8Array>> {
  const declaredBytes = Number(request.headers.get("content-length"));
  if (declaredBytes > MAX_BODY_BYTES) return tooLarge("The body");
  try {
    // HTTP holds a body to its declared length, so the runtime can read it into one buffer.
    const bytes =
      declaredBytes > 0 ? new Uint8Array(await request.arrayBuffer()) : await drain(request.body);
    return bytes && bytes.length <= MAX_BODY_BYTES ? ok(bytes) : tooLarge("The body");
  } catch {
    return refuse("invalid_body", "The connection broke before the body ended. Send it again.");
  }
}

export function tooLarge(subject: string): Refusal {
  const limit = `${MAX_BODY_BYTES / 2 ** 20} MiB (${MAX_BODY_BYTES} bytes)`;
  return refuse("too_large", `${subject} is over the limit of ${limit}. Send smaller requests.`);
}

async function drain(stream: ReadableStream<Uint8Array> | null): Promise<Uint8Array | undefined> {
  const buffer = new CappedBuffer();
  for await (const chunk of stream ?? []) {
    if (!buffer.append(chunk)) return undefined;
  }
  return buffer.bytes;
}

/** Gathers a body of unknown length. Its memory does not depend on how small the chunks are. */
export class CappedBuffer {
  #room = new ArrayBuffer(0);
  #length = 0;

  /** False if the chunk would pass the limit. */
  append(chunk: Uint8Array): boolean {
    const length = this.#length + chunk.length;
    if (length > MAX_BODY_BYTES) return false;
    if (length > this.#room.byteLength) {
      this.#room = this.#room.transfer(Math.min(2 * length, MAX_BODY_BYTES));
    }
    new Uint8Array(this.#room).set(chunk, this.#length);
    this.#length = length;
    return true;
  }

  get bytes(): Uint8Array {
    return new Uint8Array(this.#room, 0, this.#length);
  }
}
