import { MAX_DEPTH, MAX_ITEMS } from "../../base/limits.ts";
import type { Payload } from "../../payload/items.ts";
import { layOut, TOO_MANY_ITEMS } from "../../payload/lay-out.ts";
import { itemsOf } from "../../payload/layouts.ts";
import { scanJson } from "../../payload/scan.ts";
import { CommandError } from "../exit.ts";
import type { Contents } from "./item-file.ts";
import { LINE_END, type NumberedLine, readLines, readText, type TextFile } from "./text-file.ts";

/** A JSON document is held in memory whole, as NDJSON never is. */
const MAX_DOCUMENT_BYTES = 100 * 2 ** 20;

const NDJSON = "application/x-ndjson";

const USE_NDJSON = "Convert it to NDJSON, which may be larger, as `jq -c '.[]'` does.";

/** Whether the start of a file shows that it is NDJSON. */
export function startsAsLines(head: string): boolean {
  const payload = layOut(head, "unlabelled");
  return payload.ok && payload.value.layout.kind === "lines";
}

export function ndjsonContents(file: TextFile): Contents {
  return {
    async *items() {
      for await (const item of readLines(file)) {
        const scan = scanJson(item.text);
        if (scan.ok || scan.reason !== "too_deep") yield item;
        else throw new CommandError(`${file.name}, line ${item.line}: ${TOO_DEEP}`);
      }
    },
    frame: "[]",
    rows: { top: "", newline: "\n", contentType: NDJSON },
    bodyOf(items) {
      // The server would take a line on its own for a document, and unpack any list in it.
      const isLoneValue = items.length === 1 && scanJson(items[0]?.text ?? "").ok;
      if (isLoneValue) return between("[", "]").bodyOf(items);
      return {
        body: items.map(({ text }) => text).join("\n"),
        contentType: NDJSON,
      };
    },
  };
}

const TOO_DEEP = `nested deeper than ${MAX_DEPTH} levels.`;

/** The server's own rules decide, so that a file means the same here as through curl. */
export async function jsonContents(file: TextFile, listPath?: string): Promise<Contents> {
  const isNamedNdjson = /\.(?:ndjson|jsonl)(?:\.gz)?$/i.test(file.name);
  const overLimit = (limit: string): Contents => {
    if (isNamedNdjson) return ndjsonContents(file);
    throw new CommandError(`${file.name} is over the limit of ${limit} for JSON. ${USE_NDJSON}`);
  };
  if (file.sizeBytes > MAX_DOCUMENT_BYTES) return overLimit(`${MAX_DOCUMENT_BYTES / 2 ** 20} MiB`);

  const text = await readText(file);
  if (!/\S/.test(text)) return ndjsonContents(file);
  const payload = layOut(text, isNamedNdjson ? "ndjson" : "unlabelled", listPath);
  if (payload === TOO_MANY_ITEMS) {
    return overLimit(`${MAX_ITEMS.toLocaleString("en-US")} items`);
  }
  if (!payload.ok) throw new CommandError(`${file.name}: ${payload.detail}`);
  return payload.value.layout.kind === "lines" ? ndjsonContents(file) : documentOf(payload.value);
}

function documentOf({ text, layout, itemCount }: Payload): Contents {
  const located = itemsOf(text, layout);
  const indexes = new Map<NumberedLine, number>();
  for (let index = 0, line = 1, at = 0; index < itemCount; index++) {
    const item = located.at(index);
    line += text.slice(at, item.start).split(LINE_END).length - 1;
    at = item.start;
    indexes.set({ line, text: item.text.trim() }, index);
  }
  const items = (): Iterable<NumberedLine> => indexes.keys();
  if (layout.kind === "nested") {
    const bodyOf = (some: readonly NumberedLine[]): string =>
      located.bodyOf(some.map((item) => indexes.get(item) ?? 0));
    return {
      items,
      frame: text,
      // Which objects are around an item varies, so no room is set aside for them.
      frameBytes: 0,
      bodyOf: (some) => ({ body: bodyOf(some), contentType: "application/json" }),
    };
  }
  if (layout.kind === "one") return { items, ...between("", "") };
  const scan = layout.kind === "list" ? scanJson(text, layout.path) : undefined;
  const list = scan?.ok && typeof scan.found === "object" ? scan.found : undefined;
  if (!list) return { items, ...between("[", "]") };
  const before = `${text.slice(0, list.start)}[`.trimStart();
  return { items, ...between(before, `]${text.slice(list.end)}`.trimEnd()) };
}

function between(before: string, after: string): Omit<Contents, "items"> {
  return {
    frame: before + after,
    bodyOf: (items) => ({
      body: before + items.map(({ text }) => text).join(",") + after,
      contentType: "application/json",
    }),
  };
}
