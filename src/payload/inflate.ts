import { Inflate, type ZStream } from "pako";
import { ok, type Result, refuse } from "../base/errors.ts";
import { CappedBuffer, tooLarge } from "./read.ts";

const CODINGS = ["gzip", "x-gzip", "deflate"];

/**
 * Undoes `Content-Encoding`, and stops at the limit. workerd's `DecompressionStream` cannot: it
 * inflates all that it is given before anything is read, so one megabyte can fill an isolate.
 */
export function inflate(bytes: Uint8Array, header: string | null): Result<Uint8Array> {
  const coding = header?.toLowerCase() || "identity";
  if (coding === "identity") return ok(bytes);
  if (!CODINGS.includes(coding)) {
    return refuse("unsupported_media_type", "Content-Encoding must be gzip or deflate, or absent.");
  }
  const inflater = new CappedInflate({ raw: coding === "deflate" && !hasZlibHeader(bytes) });
  try {
    if (inflater.push(bytes, true) && inflater.unreadBytes === 0) return ok(inflater.output.bytes);
  } catch (error) {
    if (error instanceof LimitReached) return tooLarge("Once inflated, the body");
    throw error;
  }
  return refuse(
    "invalid_body",
    `Content-Encoding says ${coding}, but the body is not ${coding}, or is damaged or cut off.`,
  );
}

/** HTTP's `deflate` means zlib's framing, which .NET's `DeflateStream` and others leave out. */
function hasZlibHeader([method = 0, flags = 0]: Uint8Array): boolean {
  return method % 16 === 8 && (method * 256 + flags) % 31 === 0;
}

class LimitReached extends Error {}

class CappedInflate extends Inflate {
  readonly output = new CappedBuffer();
  #stream: ZStream | undefined;

  /** pako ignores bytes after the end of the data. They could be items. */
  get unreadBytes(): number | undefined {
    return this.#stream?.avail_in;
  }

  override onStart(stream: ZStream): void {
    this.#stream = stream;
  }

  override onData(chunk: Uint8Array): void {
    if (!this.output.append(chunk)) throw new LimitReached();
  }
}
