import { MINUTE_MS } from "../../base/time.ts";
import type { Checkpoint, Subject } from "../../formats/monitor.ts";
import { type Totals, workIn } from "../../formats/totals.ts";

/** The period of the shares and rates that are shown and alerted on. */
export const RECENT_MS = 15 * MINUTE_MS;

/** The earliest of the times that are known. */
export function earliest(...times: (number | null)[]): number | null {
  const known = times.filter((time) => time !== null);
  return known.length === 0 ? null : Math.min(...known);
}

export function latest(...times: (number | null)[]): number | null {
  return Math.max(0, ...times.map((time) => time ?? 0)) || null;
}

/** A source's or destination's totals at one of the times that were asked for. */
export type TotalsAt = (subject: Subject, time: number) => Totals;

export interface Counters {
  totals: Totals;
  /** As they stood when this minute began. */
  minuteStartTotals: Totals;
  /** Refusals that were saved together share a time, so there may be several codes. */
  lastRefusal: { at: number; codes: string[] } | null;
}

/** What the tables say of a source or destination at this moment. */
export interface Gauges extends Subject, Counters {
  /** Why none of its work is being done, if that is by design. */
  held: { code: "paused" | "not_configured" | "backed_off" } | null;
  /** The databases in which its work goes on although it is paused. */
  unpausedIn?: string[];
  pausedTenants?: string[];
  /** Unfinished requests or deliveries. */
  backlog: number;
  /** Those of a destination's that wait for an earlier delivery of their order key. */
  blocked?: number;
  deadLetters: number;
  heldSnapshots?: number;
  waitingItems?: number;
  oldestWaitingAt?: number | null;
  lastDeliveredAt?: number | null;
  nextRetryAt: number | null;
  /** When the oldest of the backlog arrived, leaving out requests that only wait for a row. */
  oldestAt: number | null;
  /** When the first of them was, or will be, due for a consumer. */
  readyAt: number | null;
  lastActivityAt: number | null;
}

/** The requests that the bucket holds until D1 takes them. */
export interface SpoolGauges {
  requests: number;
  bytes: number;
  oldestAt: number | null;
  /** There are more than one listing gives. */
  isCut: boolean;
}

/** Null if the bucket could not be listed, and undefined if there is no bucket. */
export type SpoolReading = SpoolGauges | null | undefined;

export function holdsRequests(spool: SpoolReading): spool is SpoolGauges {
  return Boolean(spool && (spool.requests > 0 || spool.isCut));
}

/** Failures are looked for among this many of the newest erasures, so that history costs nothing. */
export const WATCHED_ERASURES = 100;

export interface ErasureGauges {
  running: number;
  /** Those running whose latest step failed. */
  retrying: number;
  oldestRunningAt: number | null;
  oldestRunningId: string | null;
  /** Those that failed, until each of their subjects has been erased again or lifted. */
  failed: number;
  lastFailedId: string | null;
}

/** Gauges, with the figures that need the previous tick's checkpoint. */
export type WithLag<Own extends Gauges = Gauges> = Own & {
  lagMs: number;
  /** How long work has been due without any being done. */
  stalledMs: number;
  /** To store for the next tick. */
  checkpoint: Checkpoint;
};

/**
 * Lag runs from the point up to which the subject was last caught up. So a replay of last week's
 * request shows as a minute of lag, not a week.
 */
export function withLag<Own extends Gauges>(
  gauges: Own,
  checkpoints: readonly Checkpoint[],
  now: number,
): WithLag<Own> {
  const { kind, name, totals, oldestAt, readyAt, held } = gauges;
  const previous = checkpoints.find(
    (checkpoint) => checkpoint.kind === kind && checkpoint.name === name,
  );
  const caughtUpTo = Math.max(oldestAt ?? now, previous?.caughtUpTo ?? 0);
  const workDone = workIn(totals);
  const isOwed = readyAt !== null && readyAt <= now && held === null;
  const movedAt = isOwed && previous?.workDone === workDone ? previous.movedAt : now;
  const lastActivityAt = latest(gauges.lastActivityAt, previous?.lastActivityAt ?? null);
  const firstSeenAt = previous?.firstSeenAt ?? now;
  return {
    ...gauges,
    lastActivityAt,
    lagMs: Math.max(now - caughtUpTo, 0),
    stalledMs: Math.max(now - Math.max(movedAt, readyAt ?? now), 0),
    checkpoint: { kind, name, firstSeenAt, caughtUpTo, movedAt, workDone, lastActivityAt },
  };
}
