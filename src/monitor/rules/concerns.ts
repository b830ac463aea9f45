import { DAY_MS, MINUTE_MS } from "../../base/time.ts";
import type { Alert, Subject } from "../../formats/monitor.ts";
import {
  type Counters,
  type ErasureGauges,
  holdsRequests,
  RECENT_MS,
  type SpoolReading,
  type WithLag,
} from "./gauges.ts";
import {
  BUCKET_UNLISTED,
  blockedNote,
  counted,
  failedErasuresSummary,
  minutes,
  placementSummary,
  RECENT,
  runningErasuresSummary,
  spoolSummary,
  titleOf,
} from "./wording.ts";

// A concern is what an operator should look at. Unlike an alert it has no threshold, needs no cron
// and is sent to nobody. To add one, name it in one of the first three lists, and give its rule below.

/** Of a source or destination. The first that applies is its state. */
const SUBJECT_CONCERNS = [
  "paused",
  "not_configured",
  "backed_off",
  "failing",
  "refusing",
  "stalled",
  "dead_letters",
  "held_snapshots",
  "tenants_paused",
  "retrying",
  "waiting",
] as const;

/** These need nothing from D1. */
const BUCKET_CONCERNS = ["bucket_unreachable", "requests_spooled"] as const;

const DEPLOYMENT_CONCERNS = [
  "database_unreachable",
  "misplaced",
  ...BUCKET_CONCERNS,
  "sweep_stopped",
  "work_stuck",
  "unknown_source",
  "erasure_failed",
  "erasure_slow",
] as const;

export const CONCERNS = [...SUBJECT_CONCERNS, ...DEPLOYMENT_CONCERNS] as const;

/** Only the last three are fine. */
export const STATES = [...SUBJECT_CONCERNS, "alert", "removed", "unused", "ok"] as const;

export interface Concern {
  code: (typeof CONCERNS)[number];
  /** Null for the deployment as a whole. */
  subject: Subject | null;
  summary: string;
}

/** A sender that was refused may have given up, so its silence must not soon pass for recovery. */
const REFUSAL_SHOWN_MS = DAY_MS;

/** The sweep replaces a lost message within two minutes, so a longer stall has another cause. */
const STALLED_AFTER_MS = 3 * MINUTE_MS;

/** Events overtake each other by seconds, so a shorter wait for a row is ordinary. */
const LONG_WAIT_MS = 15 * MINUTE_MS;

/** An erasure's user expects it to be over in minutes. */
const LONG_ERASURE_MS = 15 * MINUTE_MS;

export type SubjectFacts = WithLag & { now: number; configured: boolean };

interface BucketFacts {
  now: number;
  spool: SpoolReading;
}

export interface DeploymentFacts extends BucketFacts {
  erasures: ErasureGauges;
  health: { problems: readonly string[]; databases?: readonly string[] };
  /** The databases that did not answer, while others did. */
  unreachable: readonly string[];
  placementFaults: readonly { summary: string }[];
  unknownSource: Counters;
}

/** Each rule gives its summary if it applies. */
type Rules<Code extends string, Facts> = Record<Code, (facts: Facts) => string | false>;

/** Their summaries follow the subject's title. */
const SUBJECT_RULES: Rules<(typeof SUBJECT_CONCERNS)[number], SubjectFacts> = {
  paused,
  not_configured: notConfigured,
  backed_off: (facts) =>
    facts.held?.code === "backed_off" && `is backed off after failed calls; ${owed(facts)}`,
  failing: (facts) => isFailing(facts) && `failed its last call; ${owed(facts)}`,
  refusing,
  stalled: (facts) =>
    facts.stalledMs >= STALLED_AFTER_MS &&
    `has not moved its due work for ${minutes(facts.stalledMs)}; ${owed(facts)}`,
  dead_letters: (facts) =>
    facts.deadLetters > 0 &&
    `has ${counted(facts.deadLetters, "dead letter")}.${blockedNote(facts)}`,
  held_snapshots: ({ heldSnapshots = 0 }) =>
    heldSnapshots > 0 &&
    `has ${counted(heldSnapshots, "snapshot")} whose deletes wait for an operator.`,
  tenants_paused: ({ pausedTenants = [] }) =>
    pausedTenants.length > 0 && `is paused for ${counted(pausedTenants.length, "tenant")}.`,
  retrying: (facts) =>
    facts.nextRetryAt !== null &&
    facts.held === null &&
    !isFailing(facts) &&
    `has work that is to be tried again; ${owed(facts)}`,
  waiting,
};

const BUCKET_RULES: Rules<(typeof BUCKET_CONCERNS)[number], BucketFacts> = {
  bucket_unreachable: ({ spool }) => spool === null && BUCKET_UNLISTED,
  requests_spooled: ({ spool, now }) => holdsRequests(spool) && spoolSummary(spool, now),
};

type PlacementFacts = Pick<DeploymentFacts, "placementFaults">;

function misplaced({ placementFaults }: PlacementFacts): string | false {
  return placementFaults.length > 0 && placementSummary(placementFaults);
}

const DEPLOYMENT_RULES: Rules<(typeof DEPLOYMENT_CONCERNS)[number], DeploymentFacts> = {
  ...BUCKET_RULES,
  database_unreachable: ({ unreachable }) =>
    unreachable.length > 0 &&
    `No answer came from ${unreachable.join(", ")}. These figures leave out what is there, and ` +
      "the other databases work on. The doctor or the Worker's log has the cause.",
  misplaced,
  sweep_stopped: ({ health: { problems, databases } }) =>
    problems.includes("sweep_stopped") &&
    "The sweep has stopped, so lost work is not picked up and no alert can fire. " +
      "Check the Worker's cron trigger and its log." +
      (databases ? ` A database that is full stops its own: look at ${databases.join(", ")}.` : ""),
  work_stuck: ({ health }) =>
    health.problems.includes("work_stuck") &&
    "Work is due and is not moving. Check the queues' consumers.",
  unknown_source: ({ unknownSource: { lastRefusal }, now }) =>
    lastRefusal !== null &&
    now - lastRefusal.at < RECENT_MS &&
    `In ${RECENT}, a request named a source that does not exist. Check the senders' URLs.`,
  erasure_failed: ({ erasures }) => erasures.failed > 0 && failedErasuresSummary(erasures),
  erasure_slow: ({ erasures, now }) =>
    (erasures.retrying > 0 || now - (erasures.oldestRunningAt ?? now) >= LONG_ERASURE_MS) &&
    runningErasuresSummary(erasures, now),
};

/** Those that no firing alert already reports. */
export function deploymentConcerns(facts: DeploymentFacts, firing: readonly Alert[]): Concern[] {
  const found = concernsOf(DEPLOYMENT_CONCERNS, DEPLOYMENT_RULES, facts);
  return found.filter(({ code }) => firing.every(({ rule }) => rule !== code));
}

/** All that is known while D1 is away. */
export function outageConcerns(facts: BucketFacts & PlacementFacts): Concern[] {
  const summary =
    "D1 fails or does not answer, so backlogs, dead letters and alerts are unknown. " +
    "The doctor or the Worker's log has the cause.";
  return [
    { code: "database_unreachable", subject: null, summary },
    ...concernsOf(["misplaced"], { misplaced }, facts),
    ...concernsOf(BUCKET_CONCERNS, BUCKET_RULES, facts),
  ];
}

function concernsOf<Code extends Concern["code"], Facts>(
  codes: readonly Code[],
  rules: Rules<Code, Facts>,
  facts: Facts,
): Concern[] {
  return codes.flatMap((code) => {
    const summary = rules[code](facts);
    return summary ? [{ code, subject: null, summary }] : [];
  });
}

/** A subject's state, and those of its concerns that no firing alert already reports. */
export function assess(
  facts: SubjectFacts,
  firing: readonly Alert[],
): { state: (typeof STATES)[number]; concerns: Concern[] } {
  const { kind, name } = facts;
  const alerts = firing.filter(({ subject }) => subject?.kind === kind && subject.name === name);
  const found = SUBJECT_CONCERNS.flatMap((code) => {
    const rest = SUBJECT_RULES[code](facts);
    return rest ? [{ code, subject: { kind, name }, summary: `${titleOf(facts)} ${rest}` }] : [];
  });
  return {
    state: found[0]?.code ?? (alerts.length > 0 ? "alert" : fineState(facts)),
    concerns: found.filter(({ code }) => alerts.every(({ rule }) => rule !== code)),
  };
}

function fineState({ configured, lastActivityAt }: SubjectFacts): "removed" | "unused" | "ok" {
  if (!configured) return "removed";
  return lastActivityAt === null ? "unused" : "ok";
}

function paused({ held, backlog, unpausedIn = [] }: SubjectFacts): string | false {
  const exceptions =
    unpausedIn.length > 0
      ? ` It goes on in ${unpausedIn.join(", ")}: pause it again, or resume it.`
      : "";
  return held?.code === "paused" && `is paused; the backlog is ${backlog}.${exceptions}`;
}

/** A destination with no URL harms nothing if it has never been called and is owed nothing. */
function notConfigured(facts: SubjectFacts): string | false {
  const { configured, held, backlog, lastActivityAt } = facts;
  if (!configured) return backlog > 0 && `is no longer in the configuration; ${owed(facts)}`;
  const isNeeded = backlog > 0 || lastActivityAt !== null;
  return (
    held?.code === "not_configured" && isNeeded && `lacks a usable URL or secret; ${owed(facts)}`
  );
}

function isFailing({
  kind,
  held,
  backlog,
  lastActivityAt,
  lastDeliveredAt,
}: SubjectFacts): boolean {
  const hasFailed = (lastActivityAt ?? 0) > (lastDeliveredAt ?? 0);
  return kind === "destination" && held === null && backlog > 0 && hasFailed;
}

function refusing({ lastRefusal, lastActivityAt, configured, now }: SubjectFacts): string | false {
  if (!configured || lastRefusal === null) return false;
  const isCurrent = lastRefusal.at >= (lastActivityAt ?? 0);
  return (
    isCurrent &&
    now - lastRefusal.at < REFUSAL_SHOWN_MS &&
    `refused its last request (${lastRefusal.codes.join(", ")}), and has accepted none since.`
  );
}

function waiting({ waitingItems = 0, oldestWaitingAt, now }: SubjectFacts): string | false {
  const waitedMs = now - (oldestWaitingAt ?? now);
  return (
    waitedMs >= LONG_WAIT_MS &&
    `has ${counted(waitingItems, "item")} waiting for a row; the oldest came ${minutes(waitedMs)} ago.`
  );
}

function owed(facts: SubjectFacts): string {
  return `the backlog is ${facts.backlog}.${blockedNote(facts)}`;
}
