import { MAX_IDENTIFIER_CHARS } from "../../base/limits.ts";
import {
  type EventOptions,
  type ItemContext,
  type Selector,
  select,
} from "../../define/selector.ts";
import { fingerprint } from "../../formats/fingerprint.ts";
import { without } from "./volatile.ts";

/** Taken from the raw item, so that a rejected event can be traced, whatever the schema is. */
export interface EventIdentity {
  /** As the sender gave it. Null if it gave none that can be used. */
  id: string | null;
  /** The ledger key: a JSON array of the id and what else it takes to be unique. */
  key: string | null;
  type: string | null;
  entity: string | null;
  fingerprint: string;
}

/** `listIndex` is the item's position, or null if the body was one object and no list. */
export function identify(
  options: EventOptions,
  item: unknown,
  context: ItemContext,
  listIndex: number | null,
): EventIdentity {
  const textOf = (selector: Selector | undefined): string | null =>
    identifier(select(selector, item, context));
  const id = textOf(options.id);
  const type = textOf(options.type);
  const scope = textOf(options.scope);
  // An id that is the same without the item came from a header or the envelope, and names the
  // whole request.
  const isOfRequest = id === identifier(select(options.id, {}, context));
  const index = isOfRequest ? listIndex : null;
  const parts = [id, scope, index].filter((part) => part !== null);
  const volatile = (options.volatile ?? []).filter((field) => typeof field === "string");
  const stable = volatile.map((path) => path.split(".")).reduce(without, item);
  return {
    id,
    key: id === null ? null : JSON.stringify(parts),
    type,
    entity: textOf(options.entity),
    fingerprint: fingerprint([type, stable]),
  };
}

/**
 * Whether the scope is one that cannot go into the key, so that events which it should keep apart
 * would pass for copies. An item or a header may lack it, as Stripe's own events lack `account`.
 */
export function lacksScope({ scope }: EventOptions, item: unknown, context: ItemContext): boolean {
  const value = select(scope, item, context);
  if (identifier(value) !== null) return false;
  const isBlank = !value || (typeof value === "string" && value.trim() === "");
  return !isBlank || (typeof scope === "object" && "envelope" in scope);
}

/** `7` and `"7"` are one id. */
function identifier(value: unknown): string | null {
  const isExact =
    typeof value === "string" || typeof value === "bigint" || Number.isSafeInteger(value);
  const text = isExact ? String(value) : "";
  return text.trim() !== "" && text.length <= MAX_IDENTIFIER_CHARS ? text : null;
}
