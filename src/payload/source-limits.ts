import type { Refusal } from "../base/errors.ts";
import { BODY_LIMITS, FILE_LIMITS, limitsInWords, type SizeLimits } from "../base/limits.ts";
import type { Source } from "../define/source.ts";
import { SEND_LESS } from "./read.ts";

export interface SourceLimits {
  body: SizeLimits;
  /** For NDJSON and CSV. Null if they are held to the limits of any body. */
  file: SizeLimits | null;
}

/** A signature needs the whole body before any of it is trusted, and a CloudEvent is a document. */
function whyNoFiles({ auth, cloudEvents }: Source): string | undefined {
  if (auth.scheme === "signature") return "checks a signature";
  return cloudEvents ? "takes CloudEvents" : undefined;
}

export function takesFiles(source: Source): boolean {
  return whyNoFiles(source) === undefined;
}

export function limitsOf(source: Source, hasBucket: boolean): SourceLimits {
  return { body: BODY_LIMITS, file: hasBucket && takesFiles(source) ? FILE_LIMITS : null };
}

export function describeLimits(source: Source, hasBucket: boolean): string {
  const { body, file } = limitsOf(source, hasBucket);
  const more = file ? `, or ${limitsInWords(file)} as NDJSON or CSV` : "";
  return `A body may have ${limitsInWords(body)}${more}.`;
}

/** Adds to the refusal of a body's size why it was not taken as a file. Any other stays as it is. */
export function explainLimit(refusal: Refusal, source: Source): Refusal {
  if (!refusal.detail.endsWith(SEND_LESS)) return refusal;
  const reason = whyNoFiles(source);
  const note = reason
    ? `A source that ${reason} has this limit for every format, with a bucket or without.`
    : `With a bucket, the Worker would take NDJSON or CSV of up to ${limitsInWords(FILE_LIMITS)}.`;
  return { ...refusal, detail: `${refusal.detail} ${note}` };
}
