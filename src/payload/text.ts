import { ok, type Result, refuse } from "../base/errors.ts";

/** Bad bytes are refused, not replaced: replacing them could turn two keys into one. */
export function decodeText(bytes: Uint8Array, charset: string): Result<string> {
  try {
    return ok(new TextDecoder(charset, { fatal: true, ignoreBOM: false }).decode(bytes));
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
}

/** The `payload` field of a form. Any other text, such as JSON under curl's default type, stays. */
export function unwrapForm(text: string): Result<string> {
  const field = /^\s*[[{]/.test(text) ? undefined : /(?:^|&)payload=([^&]*)/.exec(text)?.[1];
  if (field === undefined) return ok(text);
  try {
    // `URLSearchParams` would replace bad bytes.
    return ok(decodeURIComponent(field.replaceAll("+", " ")));
  } catch {
    return refuse("invalid_body", "The form's `payload` field is not percent-encoded UTF-8.");
  }
}
