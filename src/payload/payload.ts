import { isRecord, parseJson } from "../base/json.ts";
import type { Layout } from "../formats/request.ts";
import { canonicalCloudEvent } from "./cloud-event.ts";
import { itemText, type List, scanJson, scanLines } from "./scan.ts";

export interface Payload {
  /** What D1 stores and operators download. */
  text: string;
  layout: Layout;
  itemCount: number;
}

export interface OpenPayload {
  count: number;
  /** True for an array, a list in an envelope, and NDJSON. */
  isList: boolean;
  /** The object around the list, with the list emptied. */
  envelope: Record<string, unknown> | undefined;
  /** An item's JSON text. A line of NDJSON may be broken. */
  textOf(index: number): string;
}

/** Locates the items of a stored payload without parsing them. */
export function openPayload(text: string, layout: Layout): OpenPayload {
  const list = locateItems(text, layout);
  const hasEnvelope = layout.kind === "list" && layout.path.length > 0;
  const envelope =
    hasEnvelope && parseJson(`${text.slice(0, list.start)}[]${text.slice(list.end)}`);
  return {
    count: list.starts.length,
    isList: layout.kind !== "one",
    envelope: isRecord(envelope) ? envelope : undefined,
    textOf(index: number): string {
      const item = itemText(text, list, index);
      return layout.cloudEvents ? canonicalCloudEvent(item) : item;
    },
  };
}

function locateItems(text: string, layout: Layout): List {
  if (layout.kind === "one")
    return { start: 0, end: text.length, starts: [0], ends: [text.length] };
  if (layout.kind === "lines") return scanLines(text);
  const scan = scanJson(text, layout.path);
  if (scan.ok && typeof scan.found === "object") return scan.found;
  throw new Error("The stored payload does not match its layout.");
}
