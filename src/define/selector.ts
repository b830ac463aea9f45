import { isRecord, memberAt } from "../base/json.ts";

/** What a handler knows besides its item. It is the same on every retry and replay. */
export interface ItemContext {
  /** The request's kept headers, by lower-case name. */
  headers: Readonly<Record<string, string>>;
  /**
   * The object around the list, with the list emptied. Each outer list of a nested path is replaced
   * by its element that holds the item. Undefined if there was none.
   */
  envelope: Readonly<Record<string, unknown>> | undefined;
  /** Whose request it is, if the source has tenants. */
  tenant?: string;
}

/** A dotted path into the raw item, a header, or a dotted path into the envelope. */
export type Field = string | { header: string } | { envelope: string };

/** A field, or a function that works a value out. */
export type Selector =
  | Field
  | ((
      item: Record<string, unknown>,
      headers: ItemContext["headers"],
      envelope: ItemContext["envelope"],
    ) => unknown);

export interface EventOptions {
  /** The sender's id for the event. Required, unless the `auth` preset supplies it. */
  id?: Selector;
  /** What the id is unique within, if not the whole source. CloudEvents' `source` is one. */
  scope?: Selector;
  type?: Selector;
  /** What the event is about, for the trace. */
  entity?: Selector;
  /** The types to handle. Any other is `ignored` before the schema runs. Default: all. */
  types?: readonly string[];
  /** Fields that may differ between copies of one event, such as a retry count. */
  volatile?: readonly Field[];
}

/** The steps of a source's `items`, up to the innermost list. A `*` steps into each element. */
export function stepsTo(listPath: string): string[] {
  return listPath.replace(/\.\*$/, "").split(".");
}

export function select(
  selector: Selector | undefined,
  item: unknown,
  context: ItemContext,
): unknown {
  if (selector === undefined) return undefined;
  if (typeof selector === "string") return memberAt(item, selector);
  if (typeof selector === "object") {
    if ("header" in selector) return context.headers[selector.header.toLowerCase()];
    return memberAt(context.envelope, selector.envelope);
  }
  try {
    return selector(isRecord(item) ? item : {}, context.headers, context.envelope);
  } catch {
    // The item does not have the shape that the function expects: the same as a missing field.
    return undefined;
  }
}

/** For a message: "the header x-event-id". Undefined for a function, whose field is not known. */
export function nameOf(selector: Selector | undefined): string | undefined {
  if (typeof selector === "string") return `the field ${selector}`;
  if (typeof selector !== "object") return undefined;
  return "header" in selector
    ? `the header ${selector.header}`
    : `the envelope's field ${selector.envelope}`;
}
