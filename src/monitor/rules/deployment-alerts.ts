import { MINUTE_MS } from "../../base/time.ts";
import type { AlertThresholds } from "../../define/alert-options.ts";
import type { ErasureGauges, SpoolReading, TotalsAt, WithLag } from "./gauges.ts";
import type { Level, Rules } from "./measure.ts";
import {
  BUCKET_UNLISTED,
  counted,
  failedErasuresSummary,
  placementSummary,
  runningErasuresSummary,
  spoolSummary,
} from "./wording.ts";

const NO_BUCKET = "The Worker has no bucket now. What one held stays there.";

/** What a rule about the whole deployment can see. */
export interface Deployment {
  now: number;
  databaseBytes: number;
  failedReplays: number;
  erasures: ErasureGauges;
  spool: SpoolReading;
  placementFaults: readonly { summary: string }[];
  survey: Survey;
  subjects: readonly WithLag[];
  /** Answers for the times in `lookBack`. */
  totalsAt: TotalsAt;
  sources: ReadonlyMap<string, { silentAfterMinutes?: number }>;
}

/** What one database has learnt of the others, for the alerts that they cannot raise themselves. */
export interface Survey {
  /** Each that it watches, with what is wrong with it. */
  databases: { name: string; fault: string | null }[];
  /** By source. Undefined if it is not for this database to tell when a source falls silent. */
  lastRequests: ReadonlyMap<string, number | null> | undefined;
}

export const DEPLOYMENT_RULES: Rules<Deployment> = {
  database_size: databaseSize,
  replay_failed: replayFailed,
  requests_spooled: requestsSpooled,
  bucket_unreachable: bucketUnreachable,
  erasure_failed: erasureFailed,
  erasure_slow: erasureSlow,
  misplaced: ({ placementFaults: faults }) => ({
    value: faults.length,
    threshold: 1,
    summary: placementSummary(faults),
  }),
};

function databaseSize({ databaseBytes }: Deployment, thresholds: AlertThresholds): Level {
  const value = databaseBytes / 1_000_000;
  const summary = `The database holds ${Math.round(value)} MB. Every write fails once it is full.`;
  return { value, threshold: thresholds.databaseMegabytes, summary };
}

function replayFailed({ failedReplays }: Deployment): Level {
  const summary = `In the last hour, ${counted(failedReplays, "replay")} failed.`;
  return { value: failedReplays, threshold: 1, summary };
}

function requestsSpooled({ spool, now }: Deployment, { spooledMinutes }: AlertThresholds): Level {
  const threshold = spooledMinutes * MINUTE_MS;
  if (spool === null) return { value: null, threshold, summary: BUCKET_UNLISTED };
  if (spool === undefined) return { value: 0, threshold, summary: NO_BUCKET };
  return { value: now - (spool.oldestAt ?? now), threshold, summary: spoolSummary(spool, now) };
}

function bucketUnreachable({ spool }: Deployment): Level {
  if (spool === null) return { value: 1, threshold: 1, summary: BUCKET_UNLISTED };
  return { value: 0, threshold: 1, summary: spool ? "The bucket can be listed." : NO_BUCKET };
}

function erasureFailed({ erasures }: Deployment): Level {
  return { value: erasures.failed, threshold: 1, summary: failedErasuresSummary(erasures) };
}

function erasureSlow({ erasures, now }: Deployment, { erasureMinutes }: AlertThresholds): Level {
  return {
    value: now - (erasures.oldestRunningAt ?? now),
    threshold: erasureMinutes * MINUTE_MS,
    summary: runningErasuresSummary(erasures, now),
  };
}
