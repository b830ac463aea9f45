import { MINUTE_MS } from "../base/time.ts";
import type { Counts } from "../formats/outcomes.ts";
import { MESSAGE_GRACE_MS } from "../formats/pointer.ts";
import { type Attempt, isFinal, type RequestStatus } from "../formats/request.ts";
import type { SnapshotState } from "../formats/snapshot.ts";

/** The pauses between attempts. One attempt more than these is the last. */
export const RETRY_DELAYS_MS = [MINUTE_MS, 5 * MINUTE_MS, 30 * MINUTE_MS] as const;

/** How long a consumer may go without a commit before it is assumed to have crashed. */
const LEASE_MS = MINUTE_MS;

/** What failed together comes back in groups of this many, each up to a quarter early. */
const RETRY_GROUP_SIZE = 50;
const RETRY_JITTER = 0.25;

/** The newest attempts that a request remembers. Nothing else bounds an operator's retries. */
const KEPT_ATTEMPTS = 20;

/** The part of a request that changes. The functions named in the past tense make its next state. */
export interface RequestState {
  seq: number;
  id: string;
  source: string;
  itemCount: number;
  status: RequestStatus;
  generation: number;
  /** Rises with every change. A change is saved only over the revision that it started from. */
  revision: number;
  /** Items before this position have an outcome. */
  cursor: number;
  counts: Counts;
  attempts: Attempt[];
  /** Attempts that failed or crashed since the request was queued, or last committed a chunk. */
  failures: number;
  /** When the lease ends (`processing`), or the next attempt may start (`retrying`). */
  notBefore: number | null;
  /** When the sweep assumes that its message is lost. Null while no message is needed. */
  dueAt: number | null;
  finishedAt: number | null;
  /** Null unless its source's requests are snapshots. */
  snapshot: SnapshotState | null;
}

/** The state in which every request is stored. The first four members tell them apart. */
export const NEW_REQUEST: RequestState = {
  seq: 0,
  id: "",
  source: "",
  itemCount: 0,
  status: "queued",
  generation: 0,
  revision: 0,
  cursor: 0,
  counts: {},
  attempts: [],
  failures: 0,
  notBefore: null,
  dueAt: null,
  finishedAt: null,
  snapshot: null,
};

/** Whether a consumer still has something to do for the request. */
export function needsConsumer({ status }: Pick<RequestState, "status">): boolean {
  return status !== "waiting" && !isFinal(status);
}

export function isOutOfAttempts({ failures }: RequestState): boolean {
  return failures > RETRY_DELAYS_MS.length;
}

export function hasCrashed({ status, notBefore }: RequestState, now: number): boolean {
  return status === "processing" && (notBefore ?? 0) <= now;
}

export function attemptNumber({ attempts }: RequestState): number {
  return attempts.at(-1)?.number ?? 0;
}

/** Whether `current` is still in the turn that `claimed` began: no takeover, yield or end. */
export function isSameTurn(claimed: RequestState, current: RequestState): boolean {
  return (
    current.status === "processing" &&
    current.generation === claimed.generation &&
    attemptNumber(current) === attemptNumber(claimed)
  );
}

/**
 * Takes the lease. The attempt is saved before any work, since no code runs after a crash. An
 * attempt that yielded or waited is continued, so neither uses one up.
 */
export function started<State extends RequestState>(request: State, now: number): State {
  const last = request.attempts.at(-1);
  const goesOn = last?.outcome === "running" || last?.outcome === "waiting";
  const attempts: Attempt[] = goesOn
    ? request.attempts.with(-1, { ...last, outcome: "running" })
    : [
        ...request.attempts.slice(1 - KEPT_ATTEMPTS),
        { number: attemptNumber(request) + 1, at: now, outcome: "running", error: null },
      ];
  return leased({ ...request, attempts }, now);
}

export function leased<State extends RequestState>(request: State, now: number): State {
  return { ...request, status: "processing", notBefore: now + LEASE_MS, dueAt: now + LEASE_MS };
}

/** Goes to the back of the queue, with the attempt still running. */
export function yielded<State extends RequestState>(request: State, now: number): State {
  return {
    ...request,
    status: "queued",
    generation: request.generation + 1,
    notBefore: null,
    dueAt: now + MESSAGE_GRACE_MS,
  };
}

/** Every item has an outcome, if only `waiting`. A snapshot that is held has not succeeded. */
export function completed<State extends RequestState>(request: State, now: number): State {
  const { rejected = 0, waiting = 0 } = request.counts;
  const isWhole = rejected === 0 && request.snapshot?.status !== "held";
  const hasFailed = rejected > 0 && rejected === request.itemCount;
  const final = isWhole ? "succeeded" : hasFailed ? "failed" : "partial";
  return {
    ...request,
    status: waiting > 0 ? "waiting" : final,
    attempts: closeAttempt(request, waiting > 0 ? "waiting" : "finished", null),
    failures: 0,
    notBefore: null,
    dueAt: null,
    finishedAt: waiting > 0 ? null : now,
  };
}

export function failedTogether<State extends RequestState>(
  requests: readonly State[],
  error: string,
  now: number,
  random: () => number,
): State[] {
  const shares = backOffShares(requests.length, random);
  return requests.map((request, position) =>
    retrying(request, closeAttempt(request, "failed", error), now, shares[position]),
  );
}

/**
 * For requests whose payloads the bucket failed to give. That is no fault of theirs, so they use up
 * no attempt. Their back-off still grows with each failure in a row, and stays at the longest.
 */
export function postponedTogether<State extends RequestState>(
  requests: readonly State[],
  error: string,
  now: number,
  random: () => number,
): State[] {
  const shares = backOffShares(requests.length, random);
  return requests.map((request, position) => {
    const attempts = closeAttempt(request, "failed", error);
    const inARow = attempts.length - 1 - attempts.findLastIndex((one) => one.outcome !== "failed");
    const step = Math.min(inARow, RETRY_DELAYS_MS.length) - 1;
    const next = retrying({ ...request, failures: step }, attempts, now, shares[position]);
    return { ...next, failures: request.failures };
  });
}

/**
 * For each of some requests that failed together, the share of its back-off that it waits. They do
 * not all return at once, and yet still share transactions. One that failed alone waits it all.
 */
export function backOffShares(count: number, random: () => number): number[] {
  let share = 1;
  return Array.from({ length: count }, (_, position) => {
    if (count > 1 && position % RETRY_GROUP_SIZE === 0) share = 1 - RETRY_JITTER * random();
    return share;
  });
}

/** The back-off counts from the consumer's last commit, so the expired lease is part of it. */
export function crashed<State extends RequestState>(request: State, now: number): State {
  const error =
    "The consumer stopped in mid-attempt: it was restarted or ran out of memory or CPU.";
  const lastSeenAt = (request.notBefore ?? now) - LEASE_MS;
  return retrying(request, closeAttempt(request, "crashed", error), lastSeenAt);
}

export function died<State extends RequestState>(request: State, now: number): State {
  return { ...request, status: "dead", notBefore: null, dueAt: null, finishedAt: now };
}

/** For a spooled request that D1 would have refused. It is dead without having run. */
export function refusedLate<State extends RequestState>(
  request: State,
  error: string,
  now: number,
): State {
  return died({ ...request, attempts: closeAttempt(started(request, now), "failed", error) }, now);
}

function retrying<State extends RequestState>(
  request: State,
  attempts: Attempt[],
  at: number,
  share = 1,
): State {
  const notBefore = at + Math.round(share * (RETRY_DELAYS_MS[request.failures] ?? 0));
  return {
    ...request,
    status: "retrying",
    attempts,
    failures: request.failures + 1,
    notBefore,
    dueAt: notBefore + MESSAGE_GRACE_MS,
  };
}

function closeAttempt(
  { attempts }: RequestState,
  outcome: Attempt["outcome"],
  error: string | null,
): Attempt[] {
  return attempts.map((attempt) =>
    attempt.outcome === "running" ? { ...attempt, outcome, error } : attempt,
  );
}
