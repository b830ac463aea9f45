import type { Layout } from "../formats/request.ts";
import { canonicalCloudEvent } from "./cloud-event.ts";
import type { Items, PayloadItem } from "./items.ts";
import { itemsOf } from "./layouts.ts";

/**
 * The way to a payload's items. Each read is asynchronous and bounded, so a reader may fetch what
 * is asked for and need not hold the whole text.
 */
export interface PayloadReader {
  /** False for one object, and for the fields of a form. */
  isList: boolean;
  envelope: Items["envelope"];
  /** These items, up to the one that passes `maxChars`. Past 20 that lie far apart, it may stop. */
  read(indexes: readonly number[], maxChars: number): Promise<PayloadItem[]>;
  /** The payload as it was stored, up to `maxChars`. */
  start(maxChars: number): Promise<string>;
  /** All of it, for a response. */
  download(): BodyInit;
}

export interface TextReader extends PayloadReader {
  /** A body with only these items: NDJSON, unless they have an envelope or are rows of CSV. */
  bodyOf(indexes: readonly number[]): Promise<string>;
}

/** A reader of a text that is in memory. `linesLeftOut` are those between it and its header. */
export function readerOf(text: string, layout: Layout, linesLeftOut = 0): TextReader {
  const items = itemsOf(text, layout, linesLeftOut);
  return {
    isList: layout.kind !== "one" && layout.kind !== "form",
    envelope: items.envelope,
    async read(indexes, maxChars) {
      const read: PayloadItem[] = [];
      let chars = 0;
      for (const index of indexes) {
        if (chars >= maxChars) break;
        const item = items.at(index);
        read.push(layout.cloudEvents ? { ...item, text: canonicalCloudEvent(item.text) } : item);
        chars += item.text.length;
      }
      return read;
    },
    start: async (maxChars) => text.slice(0, maxChars),
    download: () => text,
    bodyOf: async (indexes) => (indexes.length > 0 ? items.bodyOf(indexes) : ""),
  };
}
