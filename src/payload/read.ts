import { ok, type Refusal, type Result, refuse } from "../base/errors.ts";
import { MAX_BODY_BYTES } from "../base/limits.ts";
import { type Reservation, SMALL_BYTES } from "../platform/bytes-in-flight.ts";

export const NO_ROOM = refuse(
  "unavailable",
  "The Worker holds too many bodies at the moment. Send it again.",
);

/** A body of unknown length takes this much room, and past it, room for the largest. */
const FIRST_ROOM_BYTES = 1_000_000;

export const CUT_OFF = refuse(
  "invalid_body",
  "The connection broke before the body ended. Send it again.",
);

/** A body as sent. If it is over the limit, `bytes` are its start, and `rest` has yet to be read. */
export interface Body {
  bytes: Uint8Array;
  rest?: AsyncIterable<Uint8Array>;
}

/** The body's bytes as sent. Reading stops at the limit. */
export async function readBody(request: Request): Promise<Result<Uint8Array>> {
  const body = await readUpToLimit(request);
  if (!body.ok) return body;
  return body.value.rest ? tooLarge("The body") : ok(body.value.bytes);
}

/**
 * A large body waits for `room` before it is read. A small one takes none yet, so that a slow
 * sender cannot shut out others.
 */
export async function readUpToLimit(request: Request, room?: Reservation): Promise<Result<Body>> {
  const declaredBytes = declaredBytesOf(request.headers);
  if (!request.body) return ok({ bytes: new Uint8Array() });
  if (declaredBytes > MAX_BODY_BYTES) return ok({ bytes: new Uint8Array(), rest: request.body });
  try {
    if (!(declaredBytes > 0)) return await gather(request.body, room);
    if (declaredBytes > SMALL_BYTES && (await room?.resize(declaredBytes)) === false)
      return NO_ROOM;
    // HTTP holds a body to its declared length, so the runtime can read it into one buffer.
    const bytes = new Uint8Array(await request.arrayBuffer());
    return bytes.length <= MAX_BODY_BYTES ? ok({ bytes }) : tooLarge("The body");
  } catch {
    return CUT_OFF;
  }
}

export function declaredBytesOf(headers: Headers): number {
  return Number(headers.get("content-length"));
}

/** The remedy of each refusal of a body's size, in bytes or in items. */
export const SEND_LESS = "Send smaller requests.";

export function tooLarge(subject: string, limitBytes = MAX_BODY_BYTES): Refusal {
  const limit = `${limitBytes / 2 ** 20} MiB (${limitBytes} bytes)`;
  return refuse("too_large", `${subject} is over the limit of ${limit}. ${SEND_LESS}`);
}

async function gather(
  stream: ReadableStream<Uint8Array>,
  room?: Reservation,
): Promise<Result<Body>> {
  const buffer = new CappedBuffer();
  for await (const chunk of stream.values({ preventCancel: true })) {
    const length = buffer.bytes.length + chunk.length;
    const needed = length > FIRST_ROOM_BYTES ? MAX_BODY_BYTES : FIRST_ROOM_BYTES;
    if (length > SMALL_BYTES && (await room?.resize(needed)) === false) return NO_ROOM;
    if (!buffer.append(chunk)) return ok({ bytes: buffer.bytes, rest: followed(chunk, stream) });
  }
  return ok({ bytes: buffer.bytes });
}

/** A body's chunks. Once `bytes` has been read, it is emptied, so that no reference to it keeps it. */
export async function* consumed({ bytes, rest }: Body): AsyncGenerator<Uint8Array> {
  yield bytes;
  (bytes.buffer as ArrayBuffer).transfer(0);
  yield* rest ?? [];
}

async function* followed(
  first: Uint8Array,
  rest: AsyncIterable<Uint8Array>,
): AsyncGenerator<Uint8Array> {
  yield first;
  yield* rest;
}

export function* slicesOf(bytes: Uint8Array, size: number): Generator<Uint8Array> {
  for (let at = 0; at < bytes.length; at += size) yield bytes.subarray(at, at + size);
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
