import { OUTCOMES, type Rejection } from "./outcomes.ts";

export const REPLAY_MODES = ["retry", "rebuild"] as const;
export const REPLAY_STATUSES = ["running", "finished", "cancelled", "failed"] as const;

/** An item's outcomes, `skipped` by a rebuild, and `pending` where a retry could not wait. */
export const REPLAY_OUTCOMES = [...OUTCOMES, "skipped", "pending"] as const;
type ReplayOutcome = (typeof REPLAY_OUTCOMES)[number];
export type ReplayCounts = Partial<Record<ReplayOutcome, number>>;

/** What a replay covers. All conditions must hold. */
export interface Scope {
  mode: (typeof REPLAY_MODES)[number];
  source?: string;
  from?: number;
  to?: number;
  requestIds?: string[];
  cause?: string;
  includeIgnored?: boolean;
  /** The newest request when the replay started. It leaves later ones alone. */
  lastSeq: number;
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
  done: Extent;
  outcomes: ReplayCounts;
  errors: (Rejection & { requestId: string; index: number })[];
  prunedRequestIds: string[];
  /** The requests that a retry has queued, and their counts without the items that run again. */
  queued: { seqs: number[]; items: number; others: ReplayCounts } | null;
}
