import type { Layout } from "../formats/request.ts";

/** A body as D1 stores it and operators download it. */
export interface Payload {
  text: string;
  layout: Layout;
  itemCount: number;
}

export type Envelope = Record<string, unknown> | undefined;

export interface PayloadItem {
  /** JSON, unless it is a broken line of NDJSON or a ragged row of CSV. */
  text: string;
  /** Where it starts in the text that holds the items. */
  start: number;
  /** Parses the objects around it. Neighbours with the same envelope have the same function. */
  envelope?: () => Envelope;
  /** Why its row or reply cannot be read, with the member at fault if there is one. */
  fault?: { message: string; member?: string };
}

/** The items of a text in one layout. They are located at once, and built when asked for. */
export interface Items {
  count: number;
  /** What is around the outermost list, even an empty one. */
  envelope?: () => Envelope;
  /** The text around its starred lists, counted once for each item within. */
  repeatedChars?: number;
  at(index: number): PayloadItem;
  /** A body with only these items, in their envelope or under their header. */
  bodyOf(indexes: readonly number[]): string;
  /** The text with these items erased. They must be in order. Every other keeps its text and index. */
  blanked(indexes: readonly number[]): string;
}
