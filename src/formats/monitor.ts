export const SUBJECT_KINDS = ["source", "destination"] as const;

/** A source or a destination. */
export interface Subject {
  kind: (typeof SUBJECT_KINDS)[number];
  name: string;
}

/** What one cron tick tells the next about a subject. Kept in `sluice_monitor.marks`. */
export interface Checkpoint extends Subject {
  firstSeenAt: number;
  /** All that arrived before this time was once finished. Older work has been reopened since. */
  caughtUpTo: number;
  /** The latest tick that found progress, or found no work due. */
  movedAt: number;
  workDone: number;
  lastActivityAt: number | null;
}

/** src/monitor/rules/alert-rules.ts measures each. */
export const ALERT_RULES = [
  "stuck",
  "lag",
  "dead_letters",
  "flagged",
  "duplicates",
  "retries",
  "refusals",
  "silent",
  "database_size",
  "replay_failed",
  "held_snapshots",
  "requests_spooled",
  "bucket_unreachable",
  "erasure_failed",
  "erasure_slow",
  "database_down",
  "misplaced",
] as const;

/** An alert that is firing. Kept in `sluice_monitor.alerts`. */
export interface Alert {
  rule: (typeof ALERT_RULES)[number];
  /** Null for the deployment as a whole. */
  subject: Subject | null;
  /** Stored only if it is about another database than the one that holds it. */
  database?: string;
  /** Names and numbers, never a payload. It is sent on recovery too, so it must be true then. */
  summary: string;
  firedAt: number;
  /** A delivery was made for its firing, so one is owed for its recovery. */
  sent: boolean;
}
