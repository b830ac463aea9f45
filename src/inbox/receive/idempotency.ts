import { ok, type Result, refuse } from "../../base/errors.ts";
import { isRecord } from "../../base/json.ts";
import { MAX_IDENTIFIER_CHARS } from "../../base/limits.ts";
import type { Source } from "../../define/source.ts";
import type { Payload } from "../../payload/items.ts";
import type { NewRequest } from "../../payload/new-requests.ts";
import type { KeyHolder } from "./insert-requests.ts";

export function idempotencyKeyOf(headers: Headers): Result<string | null> {
  const key = headers.get("idempotency-key")?.replace(/^"(.*)"$/, "$1") ?? null;
  if (key === null || (key !== "" && key.length <= MAX_IDENTIFIER_CHARS)) return ok(key);
  const detail = `Idempotency-Key must have 1 to ${MAX_IDENTIFIER_CHARS} characters.`;
  return refuse("invalid_request", detail);
}

/** What a repeat must match. A client chooses a new boundary each time that it sends a form. */
export function contentOf({ text, layout: { boundary } }: Payload): string {
  return boundary ? text.replaceAll(`--${boundary}`, "--") : text;
}

/** Says how a request differs from the one that holds its key. Undefined for a repeat. */
export function describeReuse(
  holder: KeyHolder,
  entry: NewRequest,
  source: Source | undefined,
): string | undefined {
  const header = differingHeader(holder, entry, source);
  const difference =
    holder.bodyHash === entry.bodyHash
      ? header && `another value of the header ${header}`
      : "another body";
  return difference && `This Idempotency-Key was used with ${difference}.`;
}

/** Only the headers that the source kept both then and now are compared, as a deploy may add one. */
function differingHeader(
  { headers: first }: KeyHolder,
  { headers }: NewRequest,
  source: Source | undefined,
): string | undefined {
  const isVolatile = (name: string): boolean | undefined =>
    source?.event?.volatile?.some(
      (field) => isRecord(field) && "header" in field && field.header.toLowerCase() === name,
    );
  return Object.keys(headers).find(
    (name) => Object.hasOwn(first, name) && first[name] !== headers[name] && !isVolatile(name),
  );
}
