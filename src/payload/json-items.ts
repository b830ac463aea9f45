import { isRecord } from "../base/json.ts";
import { MAX_ITEMS } from "../base/limits.ts";
import { rememberLast } from "../base/remember-last.ts";
import { ERASED_ITEM } from "../formats/erasure.ts";
import type { Envelope, Items } from "./items.ts";
import { parseLazily } from "./parse-lazily.ts";
import { itemText, type List, type Span, scanJson, spliced } from "./scan.ts";

type Path = readonly string[];

/** Items with nothing around them. A body of some of them is NDJSON. */
export function bareItems(text: string, list: List): Items {
  return {
    count: list.starts.length,
    at: (index) => ({ text: itemText(text, list, index), start: list.starts[index] ?? 0 }),
    bodyOf: (indexes) => indexes.map((at) => `${oneLine(itemText(text, list, at))}\n`).join(""),
    blanked: (indexes) =>
      spliced(
        text,
        indexes.map((at) => ({ ...spanAt(list, at), text: ERASED_ITEM })),
      ),
  };
}

function spanAt({ starts, ends }: List, position: number): Span {
  return { start: starts[position] ?? 0, end: ends[position] ?? 0 };
}

export function oneItem(text: string): Items {
  return bareItems(text, { start: 0, end: text.length, starts: [0], ends: [text.length] });
}

/** The elements of the list at `path`. Undefined if there is none. */
export function listItems(text: string, path: Path): Items | undefined {
  const list = listAt(text, path);
  if (!list) return undefined;
  const items = bareItems(text, list);
  if (path.length === 0) return items;
  const envelope = (): Envelope => envelopeOf(text, list);
  return {
    ...items,
    envelope,
    at: (index) => ({
      text: itemText(text, list, index),
      start: list.starts[index] ?? 0,
      envelope,
    }),
    bodyOf: (indexes) =>
      enclose(
        text,
        list,
        indexes.map((at) => oneLine(items.at(at).text)),
      ),
  };
}

/**
 * The elements of lists within the elements of a list. An element that lacks its list is itself an
 * item, so that it gets an outcome. Counting stops once it is past the limit.
 */
export function nestedItems(
  text: string,
  [path = [], ...deeper]: readonly Path[],
): Items | undefined {
  if (deeper.length === 0) return listItems(text, path);
  const list = listAt(text, path);
  if (!list) return undefined;
  const open = (position: number): Items => {
    const element = itemText(text, list, position);
    return nestedItems(element, deeper) ?? oneItem(element);
  };
  /** For each item, the position of its element. For each element, the index of its first item. */
  const owners: number[] = [];
  const firsts: number[] = [];
  const charsAround = text.length - (list.end - list.start);
  let repeatedChars = 0;
  for (let position = 0; position < list.starts.length && owners.length <= MAX_ITEMS; position++) {
    const inner = open(position);
    firsts.push(owners.length);
    for (let left = inner.count; left > 0; left--) owners.push(position);
    repeatedChars += inner.count * charsAround + (inner.repeatedChars ?? 0);
  }

  const outer = rememberLast(() => envelopeOf(text, list));
  const elementAt = rememberLast((position: number) => ({
    items: open(position),
    within: rememberLast((inner?: () => Envelope) => () => narrowed(outer(null), path, inner?.())),
  }));
  const ownerOf = (index: number): number => owners[index] ?? list.starts.length;
  /** Each element's position, with those of these items within it. */
  const byElement = (indexes: readonly number[]): [number, number[]][] =>
    [...Map.groupBy(indexes, ownerOf)].map(([position, own]) => [
      position,
      own.map((index) => index - (firsts[position] ?? 0)),
    ]);
  return {
    count: owners.length,
    repeatedChars,
    envelope: () => outer(null),
    at(index) {
      const position = ownerOf(index);
      const { items, within } = elementAt(position);
      const item = items.at(index - (firsts[position] ?? 0));
      const start = (list.starts[position] ?? 0) + item.start;
      return { text: item.text, start, envelope: within(item.envelope) };
    },
    bodyOf(indexes) {
      const elements = byElement(indexes).map(([position, own]) => open(position).bodyOf(own));
      return enclose(text, list, elements.map(oneLine));
    },
    blanked(indexes) {
      const changes = byElement(indexes).map(([position, own]) => {
        const inner = open(position);
        const all = Array.from({ length: inner.count }, (_, at) => at);
        const chosen = new Set(own);
        // An element whose items all go is theirs alone. Each then stands as an element of its own.
        const isWhole = all.every((at) => chosen.has(at) || inner.at(at).text === ERASED_ITEM);
        const blanked = isWhole ? all.map(() => ERASED_ITEM).join() : inner.blanked(own);
        return { ...spanAt(list, position), text: blanked };
      });
      return spliced(text, changes);
    },
  };
}

/** Thrown for a list that is over the limit, which a stored payload never has. */
export class TooManyItems extends Error {}

function listAt(text: string, path: Path): List | undefined {
  const scan = scanJson(text, path);
  if (!scan.ok && scan.reason === "too_many_items") throw new TooManyItems();
  return scan.ok && typeof scan.found === "object" ? scan.found : undefined;
}

function envelopeOf(text: string, list: List): Envelope {
  const envelope = parseLazily(`${text.slice(0, list.start)}[]${text.slice(list.end)}`);
  return isRecord(envelope) ? envelope : undefined;
}

/** A copy of an envelope, with one element in the place of its list. */
function narrowed(outer: Envelope, [name, ...rest]: Path, element: Envelope): Envelope {
  if (name === undefined) return element;
  return { ...outer, [name]: narrowed(outer?.[name] as Envelope, rest, element) };
}

function enclose(text: string, list: List, elements: readonly string[]): string {
  return `${text.slice(0, list.start)}[\n${elements.join(",\n")}\n]${text.slice(list.end)}`;
}

/** JSON allows a line end only between tokens, so none of these is inside a string. */
function oneLine(json: string): string {
  return json.trim().replace(/[\r\n]\s*/g, " ");
}
