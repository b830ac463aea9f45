import { MAX_IDENTIFIER_CHARS } from "../../base/limits.ts";
import {
  type EventOptions,
  type ItemContext,
  type Selector,
  select,
} from "../../define/selector.ts";
import { fingerprint } from "../../formats/fingerprint.ts";
import { listWithTenant } from "../../formats/tenant.ts";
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
  /** Its scope could not go into the key, so events that it should keep apart would pass for copies. */
  hasUnusableScope: boolean;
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
  const givenScope = select(options.scope, item, context);
  const scope = identifier(givenScope);
  // An id that is the same without the item came from a header or the envelope, and names the
  // whole request.
  const isOfRequest = id === identifier(select(options.id, {}, context));
  const index = isOfRequest ? listIndex : null;
  const parts = [id, scope, index].filter((part) => part !== null);
  const volatile = (options.volatile ?? []).filter((field) => typeof field === "string");
  const stable = volatile.map((path) => path.split(".")).reduce(without, item);
  return {
    id,
    key: id === null ? null : listWithTenant(JSON.stringify(parts), context.tenant),
    type,
    entity: textOf(options.entity),
    fingerprint: fingerprint([type, stable]),
    hasUnusableScope: scope === null && !isOmittedScope(options.scope, givenScope),
  };
}

/** An item or a header may lack its scope, as Stripe's own events lack `account`. An envelope may not. */
function isOmittedScope(selector: Selector | undefined, value: unknown): boolean {
  const isBlank = !value || (typeof value === "string" && value.trim() === "");
  return isBlank && !(typeof selector === "object" && "envelope" in selector);
}

/** `7` and `"7"` are one id. */
export function identifier(value: unknown): string | null {
  const isExact =
    typeof value === "string" || typeof value === "bigint" || Number.isSafeInteger(value);
  const text = isExact ? String(value) : "";
  return text.trim() !== "" && text.length <= MAX_IDENTIFIER_CHARS ? text : null;
}
