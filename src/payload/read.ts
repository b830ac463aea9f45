import { ok, type Refusal, type Result, refuse } from "../base/errors.ts";
import { MAX_BODY_BYTES } from "../base/limits.ts";
import { type Reservation, SMALL_BYTES } from "../platform/bytes-in-flight.ts";

export const NO_ROOM = refuse(
  "unavailable",
  "The Worker holds too many bodies at the moment. Send it again.",
);

/** A body of unknown length takes this much room, and past it, room for the largest. */
const FIRST_ROOM_BYTES = 1_000_000;

/**
 * The body's bytes as sent. Reading stops at the limit. A large body waits for `room` before it is
 * read. A small one takes none yet, so that a slow sender cannot shut out others.
 */
export async function readBody(request: Request, room?: Reservation): Promise<Result<Uint8Array>> {
  const declaredBytes = Number(request.headers.get("content-length"));
  if (declaredBytes > MAX_BODY_BYTES) return tooLarge("The body");
  try {
    if (!(declaredBytes > 0)) return await drain(request.body, room);
    if (declaredBytes > SMALL_BYTES && (await room?.resize(declaredBytes)) === false)
      return NO_ROOM;
    // HTTP holds a body to its declared length, so the runtime can read it into one buffer.
    const bytes = new Uint8Array(await request.arrayBuffer());
    return bytes.length <= MAX_BODY_BYTES ? ok(bytes) : tooLarge("The body");
  } catch {
    return refuse("invalid_body", "The connection broke before the body ended. Send it again.");
  }
}

export function tooLarge(subject: string): Refusal {
  const limit = `${MAX_BODY_BYTES / 2 ** 20} MiB (${MAX_BODY_BYTES} bytes)`;
  return refuse("too_large", `${subject} is over the limit of ${limit}. Send smaller requests.`);
}

async function drain(
  stream: ReadableStream<Uint8Array> | null,
  room?: Reservation,
): Promise<Result<Uint8Array>> {
  const buffer = new CappedBuffer();
  for await (const chunk of stream ?? []) {
    const length = buffer.bytes.length + chunk.length;
    const needed = length > FIRST_ROOM_BYTES ? MAX_BODY_BYTES : FIRST_ROOM_BYTES;
    if (length > SMALL_BYTES && (await room?.resize(needed)) === false) return NO_ROOM;
    if (!buffer.append(chunk)) return tooLarge("The body");
  }
  return ok(buffer.bytes);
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
