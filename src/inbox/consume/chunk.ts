import type { Source } from "../../define/source.ts";
import type { Items } from "../../engine/decide.ts";
import { evaluate } from "../../engine/rules/evaluate.ts";
import type { Decision, Entry } from "../../engine/rules/plan.ts";
import type { Counts, Rejection } from "../../formats/outcomes.ts";
import type { DueItem } from "../items.ts";
import type { StoredRequest } from "../requests.ts";
import { attemptNumber, completed, leased, yielded } from "../state.ts";

/** Item text in one chunk. Its rows travel as one bound value, which must stay under 2 MB. */
export const MAX_CHUNK_CHARS = 500_000;

/** A request in a consumer's hands. */
export interface Job {
  request: StoredRequest;
  items: Items;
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
export function takeChunk(
  source: Source,
  jobs: readonly Job[],
  { maxItems, now }: { maxItems: number; now: number },
): Slice[] {
  const slices: Slice[] = [];
  let itemsLeft = maxItems;
  let charsLeft = MAX_CHUNK_CHARS;
  for (const job of jobs) {
    const { request, items } = job;
    // A request that would fit the next chunk is not split, which saves it a write.
    const size = job.due.length + request.itemCount - request.cursor;
    if (slices.length > 0 && (charsLeft <= 0 || (size > itemsLeft && size <= maxItems))) break;
    const slice: Slice = { job, entries: [], dueTaken: 0, cursor: request.cursor };
    slices.push(slice);
    while (itemsLeft > 0 && charsLeft > 0 && slice.entries.length < size) {
      const due = job.due[slice.dueTaken];
      const itemIndex = due ? due.itemIndex : slice.cursor++;
      if (due) slice.dueTaken += 1;
      const text = due?.edit ?? items.textOf(itemIndex);
      slice.entries.push({
        source: request.source,
        requestId: request.id,
        requestSeq: request.seq,
        itemIndex,
        attempt: attemptNumber(request),
        evaluation: evaluate(source, text, itemIndex, items),
        previous: due?.outcome ?? null,
        deadlineAt: due?.expired ? null : (due?.deadlineAt ?? now + source.waitMs),
      });
      itemsLeft -= 1;
      charsLeft -= text.length;
    }
    if (itemsLeft === 0) break;
  }
  return slices;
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
  const request = { ...job.request, cursor, counts, failures: 0 };
  if (cursor < request.itemCount || dueTaken < job.due.length) return leased(request, now);
  return job.hasMoreDue ? yielded(request, now) : completed(request, now);
}
