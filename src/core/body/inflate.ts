import { ok, type Result, refuse } from "../errors.ts";
import { CappedBuffer, tooLarge } from "./read.ts";

export async function inflate(
  bytes: Uint8Array,
  header: string | null,
): Promise<Result<Uint8Array>> {
  const coding = header?.toLowerCase() || "identity";
  if (coding === "identity") return ok(bytes);
  if (coding !== "gzip" && coding !== "deflate") {
    return refuse("unsupported_media_type", "Content-Encoding must be gzip or deflate.");
  }
  const buffer = new CappedBuffer();
  try {
    for await (const chunk of new Blob([bytes])
      .stream()
      .pipeThrough(new DecompressionStream(coding))) {
      if (!buffer.append(chunk)) return tooLarge("Once inflated, the body");
    }
  } catch {
    return refuse("invalid_body", `The body is not valid ${coding}, or was cut off.`);
  }
  return ok(buffer.bytes);
}
