export const OPEN_STATUSES = ["queued", "processing", "retrying", "waiting"] as const;
export const FINAL_STATUSES = ["succeeded", "partial", "failed", "dead"] as const;
export const REQUEST_STATUSES = [...OPEN_STATUSES, ...FINAL_STATUSES] as const;
export type RequestStatus = (typeof REQUEST_STATUSES)[number];

export const ATTEMPT_OUTCOMES = ["running", "waiting", "finished", "failed", "crashed"] as const;

export interface Attempt {
  number: number;
  at: number;
  outcome: (typeof ATTEMPT_OUTCOMES)[number];
  error: string | null;
}

/** How the text of a CSV column or a form field becomes a member of an item. */
export interface Column {
  /** The member's name. */
  name: string;
  /** Default: text. A `decimal` is text that holds a number. */
  type?: "number" | "decimal" | "boolean" | "json";
  /** The member is a list of values of that type. */
  isList?: true;
  /** An empty cell is null. Otherwise it is absent. */
  emptyIsNull?: true;
}

export interface Dialect {
  delimiter: string;
  /** A row that ends in CRLF is read with "\n". */
  newline: "\n" | "\r";
}

export interface CsvLayout extends Dialect {
  kind: "csv";
  /** The rows above the header that are not empty. */
  titleRows: number;
  /** Null for a column that is not read, such as one with no header. */
  columns: (Column | null)[];
  decimalComma?: true;
}

/**
 * How a payload splits into items. It is stored with the request, so that an item keeps its index
 * and its text whatever the source's options later become.
 */
export type Layout = (
  | { kind: "one" }
  | { kind: "lines" }
  /** Objects that follow each other, and are not one to a line. */
  | { kind: "sequence" }
  /** `path` leads through the envelope. It is empty for a bare array. */
  | { kind: "list"; path: string[] }
  /** The first path leads to a list, and each further one from an element to a list within it. */
  | { kind: "nested"; paths: string[][] }
  | CsvLayout
  /** One item. `columns` has the fields that are not plain text. */
  | { kind: "form"; columns: Column[] }
  /** Every item has been erased, and with them all that stood around them. */
  | { kind: "erased" }
) & {
  cloudEvents?: true;
  /** The payload is a multipart form. Unless the kind is `form`, it describes the form's file. */
  boundary?: string;
  /** The payload is the reply to the delivery with this key. */
  replyTo?: string;
  /** Why that reply, or a spooled request, cannot be used. The payload is then one item, which is rejected. */
  fault?: string;
  /** The hash of the subject of that delivery. It is that of the items which name none. */
  subject?: string;
  /** How many of its items have been erased. */
  erasedItems?: number;
};

export function isFinal(status: RequestStatus): boolean {
  return FINAL_STATUSES.some((final) => final === status);
}

/** It has a dead letter, or its snapshot is held. */
export function needsOperator(status: RequestStatus): boolean {
  return isFinal(status) && status !== "succeeded";
}
