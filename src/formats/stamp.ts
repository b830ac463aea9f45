import { rememberLast } from "../base/remember-last.ts";

/**
 * A stamp is ASCII that sorts as text, in JavaScript and SQLite alike:
 *
 *     p115,#0000000000042.000017
 *     └─┬─┘ └─────┬─────┘ └─┬──┘
 *    version   request     item
 *
 * Stamps are stored in users' tables, so this format is fixed. `#` sorts below every version, so
 * a target that gains one overrides what it wrote before.
 *
 * With a bucket, a request's number has 16 digits and starts with the time of its receipt. It sorts
 * above each of 13 digits, since those start with a zero.
 *
 * A target that orders columns apart follows the row's newest stamp with a space and JSON: the stamp of the
 * last delete that the row outlived, and the columns that each stamp wrote.
 *
 *     p113,#0000000000042.000000 ["",{"p113,#0000000000042.000000":["note"],"p112,#…":["tags"]}]
 */

/** An item's place in receipt order. */
export interface Place {
  requestSeq: number;
  itemIndex: number;
}

const SEQ_DIGITS = 13;
const INDEX_DIGITS = 6;
const PLACE = new RegExp(`#(\\d{${SEQ_DIGITS},})\\.(\\d{${INDEX_DIGITS}})$`);

/** Sorts below even `#`. An `insert` names its request and still gives way to any other write. */
export const INSERTED = "!";

/** The items of a request come together, and padding is slow. */
const requestPart = rememberLast((seq: number) => `#${String(seq).padStart(SEQ_DIGITS, "0")}.`);

export function stampOf(version: string, { requestSeq, itemIndex }: Place): string {
  return version + requestPart(requestSeq) + String(itemIndex).padStart(INDEX_DIGITS, "0");
}

/** The stamp itself, out of a stored one that may go on to list its columns. */
export function newestOf(stored: string): string {
  const end = stored.indexOf(" [");
  return end < 0 ? stored : stored.slice(0, end);
}

export function versionOf(stamp: string): string {
  return stamp.slice(0, Math.max(stamp.indexOf("#"), 0));
}

/** Null for text that Sluice did not write. */
export function placeOf(stamp: string): Place | null {
  const match = PLACE.exec(newestOf(stamp));
  return match && { requestSeq: Number(match[1]), itemIndex: Number(match[2]) };
}

/** Whether the item of this stamp was received after `place`, whatever its version. */
export function isReceivedAfter(stamp: string, place: Place): boolean {
  return stampOf("", placeOf(stamp) ?? place) > stampOf("", place);
}

/** Whether a scope's mark deletes a row with this stamp. An `insert` counts by its place in receipt order. */
export function isOlderThanMark(stamp: string, mark: string): boolean {
  return (stamp.startsWith(INSERTED) ? stamp.slice(1) : stamp) < mark;
}

export function laterOf(a: string, b: string): string {
  return a > b ? a : b;
}

export interface ColumnStamps {
  newest: string;
  /** The newest delete that came before the row, or that it outlived. Older writes are stale. */
  deleted: string;
  byColumn: Map<string, string>;
}

/** A plain stamp covers the whole row, so it stands for each of `columns`. */
export function parseColumnStamps(stored: string, columns: Iterable<string>): ColumnStamps {
  const newest = newestOf(stored);
  const [deleted, groups]: [string, Record<string, string[]>] =
    newest === stored
      ? ["", { [stored]: stored ? [...columns] : [] }]
      : JSON.parse(stored.slice(newest.length));
  const pairs = Object.entries(groups).flatMap(([stamp, names]) =>
    names.map((name) => [name, stamp] as const),
  );
  return { newest, deleted, byColumn: new Map(pairs) };
}

/** Sorted, so that the same stamps give the same text in whichever order they came. */
export function formatColumnStamps({ newest, deleted, byColumn }: ColumnStamps): string {
  const groups = Object.groupBy([...byColumn.keys()].sort(), (name) => byColumn.get(name) ?? "");
  return `${newest} ${JSON.stringify([deleted, groups])}`;
}
