import {
  CANNOT_RUN_MESSAGE,
  ERASED_ITEM,
  ERASED_MESSAGE,
  type ErasureCount,
  type ErasureProgress,
  type Searched,
} from "./erasure.ts";

// How the CLI and the console speak of an erasure. None of this is stored.

export const COUNT_LABELS: Record<ErasureCount, string> = {
  rowsDeleted: "Rows deleted",
  rowsEmptied: "Rows with columns emptied",
  itemsInDatabase: "Items in D1's payloads",
  itemsInBucket: "Items in the bucket's payloads",
  wholeRequests: "Whole requests, with headers",
  replies: "Replies of destinations",
  traces: "Entries of the trace",
  edits: "Edits by operators",
  errors: "Error texts",
  deliveries: "Deliveries",
  discardedItems: "Unfinished items given up",
  cancelledDeliveries: "Stuck deliveries cancelled",
};

export const PHASE_LABELS: Record<ErasureProgress["phase"], string> = {
  rows: "erasing rows",
  search: "searching the payloads",
  blanking: "erasing items and deliveries",
  replays: "erasing replays' error texts",
};

export const NOTHING_FOUND =
  "Nothing was found to erase. A subject must match exactly, letter case included.";

/** What a preview says of an item, by its `subjectState`. */
export const SUBJECT_REMARKS = {
  named: null,
  missing: "It names no subject, so no erasure would find it.",
  erased: "Its subject is erased, so it would bring back nothing that an erasure removes.",
};

/** A stored payload, for a person to read. */
export function withErasedNamed(text: string): string {
  return text.replaceAll(ERASED_ITEM, "(erased)");
}

/** Whether a rejection's message, or a group's cause, is that of an erased item. */
export function isErasedError(text: string): boolean {
  return text.endsWith(ERASED_MESSAGE) || text.endsWith(CANNOT_RUN_MESSAGE);
}

/** The counts that are not zero, by their labels. */
export function labelledCounts(counts: Record<ErasureCount, number>): Record<string, string> {
  const found = Object.entries(COUNT_LABELS).flatMap(([name, label]) => {
    const count = counts[name as ErasureCount];
    return count > 0 ? [[label, count.toLocaleString("en-US")]] : [];
  });
  return Object.fromEntries(found);
}

export function searchedOf({ items, requests }: Searched): string {
  return `${counted(items, "item")} in ${counted(requests, "request")}`;
}

/** What a search could not tell the subject of, and so leaves. */
export function gapsOf({ unreadableItems, unsearchableItems }: Searched): string[] {
  const gaps = [
    unreadableItems > 0 &&
      `Not erased: ${counted(unreadableItems, "item")} too broken to name a subject. ` +
        "Look through the rejected items, and discard those, so that retention removes them.",
    unsearchableItems > 0 &&
      `Not erased: the trace and deliveries of ${counted(unsearchableItems, "item")} from before ` +
        "the source had `subject`, whose payloads are pruned. Retention removes them in time.",
  ];
  return gaps.filter((gap) => gap !== false);
}

interface Foreseen {
  subjects: number;
  alreadyErased: number;
  rows: readonly { table: string; erase: "row" | readonly string[]; count: number }[];
  requests: number;
  items: number;
  deliveries: number;
  runningItems: number;
  discardedItems: number;
  cancelledDeliveries: number;
  searched: Searched;
  isLowerBound: boolean;
}

export function previewFacts(preview: Foreseen): Record<string, string | null> {
  const { subjects, alreadyErased, items, requests, runningItems } = preview;
  const { discardedItems, cancelledDeliveries } = preview;
  const rows = preview.rows.map(({ table, erase, count }) =>
    erase === "row"
      ? `delete ${counted(count, "row")} of ${table}`
      : `empty ${erase.join(", ")} in ${counted(count, "row")} of ${table}`,
  );
  const givenUp = [
    discardedItems > 0 && counted(discardedItems, "waiting or dead item"),
    cancelledDeliveries > 0 && counted(cancelledDeliveries, "stuck call"),
  ].filter(Boolean);
  return {
    Subjects: `${subjects}${alreadyErased > 0 ? `, ${alreadyErased} erased before` : ""}`,
    Rows: rows.join("; ") || "none",
    Items: `${items.toLocaleString("en-US")} in ${counted(requests, "request")}`,
    Deliveries: preview.deliveries.toLocaleString("en-US"),
    "Runs first": runningItems > 0 ? `${counted(runningItems, "item")} under way` : null,
    "Gives up": givenUp.length > 0 ? `${givenUp.join(" and ")}, for good` : null,
    Searched: searchedOf(preview.searched),
  };
}

/** What to know before confirming. */
export function previewWarnings(preview: Foreseen): string[] {
  const { rows, items, deliveries, searched, isLowerBound } = preview;
  if (isLowerBound) {
    const cut = "The preview stopped at its limit, so there may be more. The erasure covers all.";
    return [cut, ...gapsOf(searched)];
  }
  const isEmpty = items + deliveries === 0 && rows.every(({ count }) => count === 0);
  return [...(isEmpty ? [NOTHING_FOUND] : []), ...gapsOf(searched)];
}

function counted(count: number, noun: string): string {
  return `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;
}
