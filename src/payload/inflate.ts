import { Inflate, type ZStream } from "pako";
import { ok, type Refusal, type Result, refuse } from "../base/errors.ts";
import { CappedBuffer, slicesOf, tooLarge } from "./read.ts";

const CODINGS = ["identity", "gzip", "x-gzip", "deflate"];

/** Input for one step. It inflates to at most a thousand times its size. */
const STEP_BYTES = 4096;

/** Undoes `Content-Encoding`, and stops at the limit. */
export function inflate(bytes: Uint8Array, header: string | null): Result<Uint8Array> {
  if (codingOf(header) === "identity") return ok(bytes);
  const inflater = new Inflater(header);
  const output = new CappedBuffer();
  for (const piece of inflater.write(bytes)) {
    if (!output.append(piece)) return tooLarge("Once inflated, the body");
  }
  return inflater.end() ?? ok(output.bytes);
}

function codingOf(header: string | null): string {
  return header?.toLowerCase() || "identity";
}

/**
 * Inflates in steps, so that its caller can stop at a limit. workerd's `DecompressionStream` cannot:
 * it inflates all that it is given before anything is read, so one megabyte can fill an isolate.
 */
export class Inflater {
  /** Why the body cannot be read. It is set as soon as that is known. */
  fault: Refusal | undefined;
  readonly #coding: string;
  #member: Member | undefined;

  constructor(header: string | null) {
    this.#coding = codingOf(header);
    if (CODINGS.includes(this.#coding)) return;
    const detail = "Content-Encoding must be gzip or deflate, or absent.";
    this.fault = refuse("unsupported_media_type", detail);
  }

  /** The first bytes that it gets must be at least two. */
  *write(bytes: Uint8Array): Generator<Uint8Array> {
    if (this.#coding === "identity") return yield bytes;
    for (const step of slicesOf(bytes, STEP_BYTES)) {
      if (this.fault) return;
      const raw = this.#coding === "deflate" && !hasZlibHeader(step);
      // Joined gzip files are one body. pako goes on to the next only within a step.
      if (this.#member?.ended) this.#member = new Member({ windowBits: GZIP_ONLY });
      this.#member ??= new Member({ raw });
      if (!this.#member.push(step) || this.#member.unreadBytes > 0) this.fault = this.#damaged();
      yield* this.#member.output.splice(0);
    }
  }

  /** Why the body cannot end here, if it cannot. */
  end(): Refusal | undefined {
    const isWhole = this.#coding === "identity" || this.#member?.ended;
    return this.fault ?? (isWhole ? undefined : this.#damaged());
  }

  #damaged(): Refusal {
    const coding = this.#coding;
    return refuse(
      "invalid_body",
      `Content-Encoding says ${coding}, but the body is not ${coding}, or is damaged or cut off.`,
    );
  }
}

/** zlib's way to ask for the largest window, and for gzip's framing. */
const GZIP_ONLY = 15 + 16;

/** HTTP's `deflate` means zlib's framing, which .NET's `DeflateStream` and others leave out. */
function hasZlibHeader([method = 0, flags = 0]: Uint8Array): boolean {
  return method % 16 === 8 && (method * 256 + flags) % 31 === 0;
}

class Member extends Inflate {
  readonly output: Uint8Array[] = [];
  #stream: ZStream | undefined;

  /** pako ignores bytes after the end of the data. They could be items. */
  get unreadBytes(): number {
    return this.#stream?.avail_in ?? 0;
  }

  override onStart(stream: ZStream): void {
    this.#stream = stream;
  }

  override onData(chunk: Uint8Array): void {
    this.output.push(chunk);
  }
}
