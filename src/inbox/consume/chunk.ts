import type { Context } from "../../engine/context.ts";
import {
  evaluateItems,
  itemsBetween,
  type OpenRequest,
  type WantedItem,
} from "../../engine/items.ts";
import type { Decision, Entry } from "../../engine/rules/decision.ts";
import type { Counts, Rejection } from "../../formats/outcomes.ts";
import type { SnapshotState } from "../../formats/snapshot.ts";
import type { DueItem } from "../items.ts";
import type { StoredRequest } from "../requests.ts";
import { isScanning, itemsAreIn, newSnapshot, rowsAdded } from "../snapshot/state.ts";
import { completed, leased, yielded } from "../state.ts";

/** A request that a consumer has claimed. */
export interface Job {
  request: StoredRequest;
  open: OpenRequest;
  /** Whether its payload is read from the bucket. */
  usesBucket: boolean;
  due: DueItem[];
  /** It may have more due items than were read. */
  hasMoreDue: boolean;
  /** For the attempt's log line. */
  firstRejection?: Rejection;
}

/** One job's share of a chunk: first its due items, then those from its cursor on. */
export interface Slice {
  job: Job;
  entries: Entry[];
  dueTaken: number;
  cursor: number;
}

/** Evaluates the next items of the jobs, in order, until the chunk is full. */
export async function takeChunk(
  context: Context,
  jobs: readonly Job[],
  maxItems: number,
): Promise<Slice[]> {
  const wanted = new Map<Job, WantedItem[]>();
  let itemsLeft = maxItems;
  for (const job of jobs) {
    const { seq, cursor, itemCount } = job.request;
    // A request that would fit the next chunk is not split, which saves it a write.
    const size = job.due.length + itemCount - cursor;
    if (itemsLeft === 0 || (wanted.size > 0 && size > itemsLeft && size <= maxItems)) break;
    const due = job.due.slice(0, itemsLeft).map(toRunAgain);
    const fresh = itemsBetween(seq, cursor, Math.min(itemCount, cursor + itemsLeft - due.length));
    wanted.set(job, due.concat(fresh));
    itemsLeft -= due.length + fresh.length;
  }

  const requests = new Map(wanted.keys().map(({ request, open }) => [request.seq, open]));
  const evaluated = await evaluateItems(requests, [...wanted.values()].flat(), context.now(), {
    pause: () => context.sleep(0),
  });
  const slices: Slice[] = [];
  let start = 0;
  for (const [job, { length }] of wanted) {
    const entries = evaluated.slice(start, start + length);
    if (entries.length === 0 && length > 0) break;
    start += length;
    const dueTaken = Math.min(entries.length, job.due.length);
    slices.push({ job, entries, dueTaken, cursor: job.request.cursor + entries.length - dueTaken });
  }
  return slices;
}

function toRunAgain({ outcome, expired, deadlineAt, waitsFor, ...item }: DueItem): WantedItem {
  return {
    ...item,
    previous: outcome,
    waitedFor: waitsFor,
    deadlineAt: expired ? null : (deadlineAt ?? undefined),
  };
}

/** The request once its slice is committed. An item that ran again moves between counts. */
export function advanced(
  { job, dueTaken, cursor }: Slice,
  decisions: readonly Decision[],
  now: number,
): StoredRequest {
  const counts: Counts = { ...job.request.counts };
  for (const { entry, outcome } of decisions) {
    if (entry.previous) counts[entry.previous] = (counts[entry.previous] ?? 0) - 1;
    counts[outcome] = (counts[outcome] ?? 0) + 1;
  }
  const snapshot = snapshotAfter(job, decisions);
  const request = { ...job.request, cursor, counts, snapshot, failures: 0 };
  if (cursor < request.itemCount || dueTaken < job.due.length) return leased(request, now);
  if (job.hasMoreDue) return yielded(request, now);
  return snapshot && !counts.waiting
    ? withSnapshot(request, itemsAreIn(snapshot), now)
    : completed(request, now);
}

/** A request whose items are in goes on until its snapshot has come to an end. */
export function withSnapshot(
  request: StoredRequest,
  snapshot: SnapshotState,
  now: number,
): StoredRequest {
  return (isScanning(snapshot) ? leased : completed)({ ...request, snapshot, failures: 0 }, now);
}

/** A request is a snapshot if its source says so at its first commit. An earlier batch never becomes one. */
function snapshotAfter(
  { request, open }: Job,
  decisions: readonly Decision[],
): SnapshotState | null {
  const settings = open.source?.snapshot;
  if (!settings || (!request.snapshot && request.cursor > 0)) return request.snapshot;
  const snapshot = request.snapshot ?? newSnapshot(settings, open, request.seq);
  return { ...snapshot, added: snapshot.added + rowsAdded(decisions, settings) };
}
