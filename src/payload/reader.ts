import { isRecord } from "../base/json.ts";
import type { Layout } from "../formats/request.ts";
import { canonicalCloudEvent } from "./cloud-event.ts";
import { LAYOUTS } from "./layouts.ts";
import { parseLazily } from "./parse-lazily.ts";
import { itemText } from "./scan.ts";

/**
 * The way to a payload's items. Each read is asynchronous and bounded, so a reader may fetch what
 * is asked for and need not hold the whole text.
 */
export interface PayloadReader {
  /** True for an array, a list in an envelope, and NDJSON. */
  isList: boolean;
  /** The object around the list, with the list emptied. */
  envelope(): Record<string, unknown> | undefined;
  /**
   * The JSON text of these items, up to the one that passes `maxChars`. A line of NDJSON may be
   * broken.
   */
  read(indexes: readonly number[], maxChars: number): Promise<string[]>;
  /** The payload as it was stored. */
  text(): Promise<string>;
  /** A body with only these items: NDJSON, unless there is an envelope, which a handler may read. */
  bodyOf(indexes: readonly number[]): Promise<string>;
}

/** A reader of a text that is in memory: a payload from D1, or a body that is only tried. */
export function readerOf(text: string, layout: Layout): PayloadReader {
  const list = LAYOUTS[layout.kind].locate(text, layout);
  const hasEnvelope = layout.kind === "list" && layout.path.length > 0;
  const enclose = (items: string): string =>
    text.slice(0, list.start) + items + text.slice(list.end);
  const textOf = (index: number): string => {
    const item = itemText(text, list, index);
    return layout.cloudEvents ? canonicalCloudEvent(item) : item;
  };
  return {
    isList: layout.kind !== "one",
    envelope() {
      const envelope = hasEnvelope && parseLazily(enclose("[]"));
      return isRecord(envelope) ? envelope : undefined;
    },
    async read(indexes, maxChars) {
      const texts: string[] = [];
      let chars = 0;
      for (const index of indexes) {
        if (chars >= maxChars) break;
        const item = textOf(index);
        texts.push(item);
        chars += item.length;
      }
      return texts;
    },
    text: async () => text,
    async bodyOf(indexes) {
      if (indexes.length === 0) return "";
      // JSON allows a line end only between tokens, so none of these is inside a string.
      const lines = indexes.map((index) =>
        textOf(index)
          .trim()
          .replace(/[\r\n]\s*/g, " "),
      );
      return hasEnvelope ? enclose(`[\n${lines.join(",\n")}\n]`) : `${lines.join("\n")}\n`;
    },
  };
}
