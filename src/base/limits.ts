/** A body, as sent and once inflated. An isolate has 128 MB, shared by all its requests. */
export const MAX_BODY_BYTES = 10 * 1024 * 1024;

/** Items in a body that is read in memory. */
export const MAX_ITEMS = 100_000;

/** NDJSON or CSV that streams into the bucket. Cloudflare's Free and Pro plans take no larger body. */
export const MAX_FILE_BYTES = 100 * 1024 * 1024;

/** Items in such a file. A stamp has room for six digits of position. */
export const MAX_FILE_ITEMS = 1_000_000;

/** How much one request may hold. */
export interface SizeLimits {
  bytes: number;
  items: number;
}

export const BODY_LIMITS: SizeLimits = { bytes: MAX_BODY_BYTES, items: MAX_ITEMS };
export const FILE_LIMITS: SizeLimits = { bytes: MAX_FILE_BYTES, items: MAX_FILE_ITEMS };

/** Items in an export to reconcile. Any may overrule any other, so all their rows are in memory. */
export const MAX_EXPORT_ITEMS = 25_000;

/** The text around starred lists, counted once for each item within. Each element gets its own copy. */
export const MAX_REPEATED_CHARS = 200_000_000;

/** The fields of a form, or the columns of CSV. A request's row records how each is read. */
export const MAX_FIELDS = 1000;

/** Nesting in a body. Deeper input would overflow the stack of a recursive schema. */
export const MAX_DEPTH = 64;

/** D1's cap on a row or a bound value. The local runtime allows more, so Sluice enforces it. */
export const MAX_D1_VALUE_BYTES = 2_000_000;

/** An event id, entity key or Idempotency-Key. Each is indexed and logged. */
export const MAX_IDENTIFIER_CHARS = 512;

/** An error text that Sluice stores or shows. It may quote a payload of any size. */
export const MAX_MESSAGE_CHARS = 500;

/** A row's key, or the key of a `once`, as JSON. Each is indexed, and travels in lists of hundreds. */
export const MAX_KEY_BYTES = 4096;

/** How long the doctor's test message may take. A queue holds a batch back for a few seconds. */
export const PROBE_WAIT_SECONDS = 30;

/** Whether a text takes more than so many bytes in UTF-8. */
export function isOverBytes(text: string, limit: number): boolean {
  // A UTF-16 unit takes one to three bytes, so most texts need not be measured.
  if (text.length * 3 <= limit) return false;
  return text.length > limit || new TextEncoder().encode(text).length > limit;
}

export function limitsInWords({ bytes, items }: SizeLimits): string {
  return `${bytes / 2 ** 20} MiB and ${items.toLocaleString("en-US")} items`;
}

/** Subjects of one erasure. Their hashes are stored with it, and read at each of its turns. */
export const MAX_SUBJECTS = 1000;
