import { fingerprint, isRecord, memberAt } from "./json.ts";
import { MAX_IDENTIFIER_CHARS } from "./limits.ts";
import type { EventOptions, ItemContext, Selector } from "./source.ts";

/** Taken from the raw item, so that a rejected event can be traced and a new schema changes none. */
export interface EventIdentity {
  /** As the sender gave it. Null if it gave none that can be used. */
  id: string | null;
  /** The ledger key: a JSON array of the id and what else it takes to be unique. */
  key: string | null;
  type: string | null;
  entity: string | null;
  fingerprint: string;
}

type Headers = ItemContext["headers"];

export function select(selector: Selector | undefined, item: unknown, headers: Headers): unknown {
  if (selector === undefined) return undefined;
  if (typeof selector === "string") return memberAt(item, selector);
  if (typeof selector === "object") return headers[selector.header.toLowerCase()];
  try {
    return selector(isRecord(item) ? item : {}, headers);
  } catch {
    // It met a shape that it did not expect, which is what a path that leads nowhere means too.
    return undefined;
  }
}

/** `listIndex` is the item's position, or null if the body was one object and no list. */
export function identify(
  options: EventOptions,
  item: unknown,
  headers: Headers,
  listIndex: number | null,
): EventIdentity {
  const textOf = (selector: Selector | undefined): string | null =>
    identifier(select(selector, item, headers));
  const id = textOf(options.id);
  const type = textOf(options.type);
  const scope = textOf(options.scope);
  // An id that is the same without the item came from a header, and names the whole request.
  const isOfRequest = id === identifier(select(options.id, {}, headers));
  const index = isOfRequest ? listIndex : null;
  const parts = [id, scope, index].filter((part) => part !== null);
  return {
    id,
    key: id === null ? null : JSON.stringify(parts),
    type,
    entity: textOf(options.entity),
    fingerprint: fingerprint([type, (options.volatile ?? []).reduce(without, item)]),
  };
}

/** `7` and `"7"` are one id. */
function identifier(value: unknown): string | null {
  const isExact =
    typeof value === "string" || typeof value === "bigint" || Number.isSafeInteger(value);
  const text = isExact ? String(value) : "";
  return text.trim() !== "" && text.length <= MAX_IDENTIFIER_CHARS ? text : null;
}

/** A copy less the member at a dotted path. A path that meets a list goes on in each element. */
function without(value: unknown, path: string): unknown {
  if (Array.isArray(value)) return value.map((element) => without(element, path));
  const [name = "", ...deeper] = path.split(".");
  if (!isRecord(value) || !Object.hasOwn(value, name)) return value;
  const { [name]: member, ...others } = value;
  return deeper.length === 0 ? others : { ...others, [name]: without(member, deeper.join(".")) };
}
