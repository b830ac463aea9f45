import type { Cell } from "./row-id.ts";

export const SNAPSHOT_STATUSES = [
  "receiving",
  "counting",
  "deleting",
  "done",
  "superseded",
  "held",
  "dismissed",
] as const;

export const HOLD_REASONS = [
  "empty",
  "rejected_items",
  "too_many_deletes",
  "constraint",
  "no_scope",
] as const;

export type HoldReason = (typeof HOLD_REASONS)[number];

/** What a request that is the whole content of a scope has done about the rows that it lacks. */
export interface SnapshotState {
  status: (typeof SNAPSHOT_STATUSES)[number];
  /** The scope's id, and the stamp of the mark that it gets. Null if the request does not give them. */
  scopeId: string | null;
  stamp: string | null;
  /** The rows that its items made. */
  added: number;
  /** Those that other snapshots of its scope made, which were held and have not been superseded. */
  addedByHeld: number;
  /** The rows of the scope once its items were in, and those of them that it lacks. */
  rows: number;
  lacking: number;
  deleted: number;
  /** The key of the last row that was counted or deleted so far. */
  cursor: Cell[] | null;
  /** The rows that one step looks at, and so the most that it deletes. */
  pageRows: number;
  hold: { reason: HoldReason; message: string } | null;
  /** An operator has allowed its deletes. */
  isConfirmed: boolean;
}

/** `sluice send` puts this header on a request that is one part of a file. */
export const SPLIT_HEADER = "sluice-split";
