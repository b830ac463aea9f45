/**
 * A stamp is ASCII that sorts as text, in JavaScript and SQLite alike:
 *
 *     p115,#0000000000042.000017
 *     └─┬─┘ └─────┬─────┘ └─┬──┘
 *    version   request     item
 *
 * Stamps are stored in users' tables, so this format is fixed. `#` sorts below every version, so
 * a target that gains one overrides what it wrote before.
 */

/** An item's place in receipt order. */
export interface Place {
  requestSeq: number;
  itemIndex: number;
}

const SEQ_DIGITS = 13;
const INDEX_DIGITS = 6;
const PLACE_CHARS = SEQ_DIGITS + INDEX_DIGITS + 2;
const PLACE = new RegExp(`#(\\d{${SEQ_DIGITS}})\\.(\\d{${INDEX_DIGITS}})$`);

/** Sorts below even `#`. An `insert` names its request and still gives way to any other write. */
export const INSERTED = "!";

export function stampOf(version: string, { requestSeq, itemIndex }: Place): string {
  const seq = String(requestSeq).padStart(SEQ_DIGITS, "0");
  return `${version}#${seq}.${String(itemIndex).padStart(INDEX_DIGITS, "0")}`;
}

export function versionOf(stamp: string): string {
  return stamp.slice(0, -PLACE_CHARS);
}

/** Null for text that Sluice did not write. */
export function placeOf(stamp: string): Place | null {
  const match = PLACE.exec(stamp);
  return match && { requestSeq: Number(match[1]), itemIndex: Number(match[2]) };
}
