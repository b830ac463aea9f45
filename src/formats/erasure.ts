import { fingerprint } from "./fingerprint.ts";
import type { Cell } from "./row-id.ts";
import type { Place } from "./stamp.ts";

/** All that Sluice keeps of a subject. These are stored, so the recipe is fixed. */
export function hashOfSubject(subject: string, tenant: string | null = null): string {
  return fingerprint(tenant === null ? ["subject", subject] : ["subject", subject, tenant]);
}

/** The same for many, of which most repeat. */
export function subjectHasher(): (subject: string, tenant: string | null) => string {
  const hashes = new Map<string, string>();
  return (subject, tenant) => {
    const key = `${tenant ?? ""}\n${subject}`;
    const hash = hashes.get(key) ?? hashOfSubject(subject, tenant);
    hashes.set(key, hash);
    return hash;
  };
}

/** In the place of a hash, for an item that names no subject though its source has them. */
export const NO_SUBJECT = "";

/** What stands in a payload where an item was. It is one cell in CSV of any dialect. */
export const ERASED_ITEM = '{"sluice":"erased"}';

/** What stands where an error's text was. */
export const ERASED_MESSAGE = "The text is erased, with the rest of its subject's data.";

/** Why an erased item is rejected if it runs again. */
export const CANNOT_RUN_MESSAGE = "The item was erased with its subject's data, so it cannot run.";

/** The ledger key of an erased event, by which its repeat is still known. Other keys start with `[`. */
export function erasedEventKey(key: string): string {
  return key.startsWith("#") ? key : `#${fingerprint(key)}`;
}

export const ERASURE_STATUSES = ["running", "finished", "failed"] as const;

/** In the order in which an erasure goes through them. */
export const ERASURE_PHASES = ["rows", "search", "blanking", "replays"] as const;

/** What an erasure counts, by the place that held it, and the unfinished work that it gave up. */
export const ERASURE_COUNTS = [
  "rowsDeleted",
  "rowsEmptied",
  "itemsInDatabase",
  "itemsInBucket",
  "wholeRequests",
  "replies",
  "traces",
  "edits",
  "errors",
  "deliveries",
  "discardedItems",
  "cancelledDeliveries",
] as const;

export type ErasureCount = (typeof ERASURE_COUNTS)[number];
export type ErasureCounts = Partial<Record<ErasureCount, number>>;

/** What a search has looked at. */
export interface Searched {
  requests: number;
  items: number;
  /** Items too broken to name a subject. */
  unreadableItems: number;
  /** Items that ran before their source named subjects, and whose payload has been pruned. */
  unsearchableItems: number;
}

export interface ErasureProgress {
  phase: (typeof ERASURE_PHASES)[number];
  /** The subject columns whose rows are done, as `table.column`, and how far the next one is. */
  doneColumns: string[];
  rowCursor: { column: string; key: Cell[] } | null;
  /** The newest request that it searches. Null until the search begins. */
  lastSeq: number | null;
  next: Place;
  searched: Searched;
  /** The last replay that it has looked at. */
  replaySeq: number;
  /** Why some rows could not be erased, or a payload searched. It goes on, and ends as `failed`. */
  refusal: string | null;
}
