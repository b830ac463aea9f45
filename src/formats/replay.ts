import { OUTCOMES, type Rejection } from "./outcomes.ts";

export const REPLAY_MODES = ["retry", "rebuild"] as const;
export const REPLAY_STATUSES = ["running", "finished", "cancelled", "failed"] as const;

/**
 * An item's outcomes, and two for an item that did not run. It is `skipped` if a rebuild had nothing
 * to write for it, or if it was discarded after a retry queued it. It is `pending` if it is still owed a run.
 */
export const REPLAY_OUTCOMES = [...OUTCOMES, "skipped", "pending"] as const;
type ReplayOutcome = (typeof REPLAY_OUTCOMES)[number];
export type ReplayCounts = Partial<Record<ReplayOutcome, number>>;

/** What a replay covers. All conditions must hold. */
export interface Scope {
  mode: (typeof REPLAY_MODES)[number];
  source?: string;
  tenant?: string;
  from?: number;
  to?: number;
  requestIds?: string[];
  cause?: string;
  includeIgnored?: boolean;
  /** The newest request when the replay was previewed or started. It leaves later ones alone. */
  lastSeq: number;
  /** When it was previewed. It leaves alone what was rejected, died or first ran after that. */
  previewedAt?: number;
  /** If it covers several databases: their numbers. Each has a replay of its own, with the same id. */
  databases?: number[];
}

export const REPLAY_WAITS = ["paused", "backed_off"] as const;

/** Why the requests that a retry has queued for one source do not run. */
export interface Wait {
  source: string;
  code: (typeof REPLAY_WAITS)[number];
  /** The first of their next attempts. Null for a pause. */
  until: number | null;
}

/** The requests that a retry has queued, and has not seen end. */
export interface Queued {
  seqs: number[];
  /** Those of their items that are to run. */
  items: number;
  /** Their counts without those items. */
  others: ReplayCounts;
}

/** A place in the order of receipt time. */
export interface Position {
  receivedAt: number;
  seq: number;
  itemIndex: number;
}

export interface Extent {
  requests: number;
  items: number;
  /** Requests that are left out since their payload is gone. */
  pruned: number;
}

export interface Progress {
  /** The first item not yet run. Null once all have been. */
  next: Position | null;
  /** For a retry, `items` includes those that it has stopped waiting for. `outcomes` tells them apart. */
  done: Extent;
  outcomes: ReplayCounts;
  /** `subject` is the hash of the item's, if it has one. */
  errors: (Rejection & { requestId: string; index: number; subject?: string })[];
  prunedRequestIds: string[];
  queued: Queued | null;
  /** Set while a retry can do nothing but wait. */
  waits?: Wait[];
}
