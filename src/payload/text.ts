import { ok, type Result, refuse } from "../base/errors.ts";

export function decodeText(bytes: Uint8Array, charset: string): Result<string> {
  return textDecoder(charset)(bytes, { stream: false });
}

/** Bad bytes are refused, not replaced: replacing them could turn two keys into one. */
export function textDecoder(
  charset: string,
): (bytes: Uint8Array, options: { stream: boolean }) => Result<string> {
  let decoder: TextDecoder | undefined;
  return (bytes, options) => {
    try {
      decoder ??= new TextDecoder(charset, { fatal: true, ignoreBOM: false });
      return ok(decoder.decode(bytes, options));
    } catch (error) {
      if (error instanceof RangeError) {
        return refuse(
          "unsupported_media_type",
          "The charset in Content-Type is unknown. Send UTF-8.",
        );
      }
      return refuse(
        "invalid_body",
        `The body is not valid ${charset.toUpperCase()} text. Send UTF-8, or name its encoding in ` +
          "Content-Type, such as charset=utf-16le or charset=windows-1252. " +
          "If it is compressed, send Content-Encoding.",
      );
    }
  };
}
