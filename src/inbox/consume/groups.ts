import { MAX_HELD_BYTES, MAX_ITEMS_PER_INVOCATION } from "../../platform/budget.ts";
import { isOutage, isOverloaded } from "../../platform/database.ts";
import type { StoredRequest } from "../requests.ts";
import { RETRY_DELAYS_MS } from "../state.ts";

/** A request with more items than this is large, and lets the others of its batch go first. */
const MAX_SHARING_ITEMS = 2000;

/** What a source may do before the next has its turn, if the batch has several. */
const TURN_ITEMS = 5000;

/**
 * A queue batch's requests in the groups that share transactions, and in the order of their turns.
 * Sources take turns, the one with the least to do first. Large requests follow, the least advanced
 * first. Last come those that may have caused their own failure, each alone, so that if one does it
 * again, it takes no other's attempt with it.
 */
export function groupsOf(requests: readonly StoredRequest[]): StoredRequest[][] {
  const ordered = requests.toSorted((a, b) => a.seq - b.seq);
  const {
    sharing = [],
    large = [],
    suspect = [],
  } = Object.groupBy(ordered, (request) => {
    if (mayBeAtFault(request)) return "suspect";
    const isLarge = request.sizeBytes > MAX_HELD_BYTES / 2 || request.itemCount > MAX_SHARING_ITEMS;
    return isLarge ? "large" : "sharing";
  });
  const bySource = Map.groupBy(sharing, ({ source }) => source);
  const maxItems = bySource.size > 1 ? TURN_ITEMS : MAX_ITEMS_PER_INVOCATION;
  const groups = [...bySource.values()].flatMap((ofSource) => pack(ofSource, maxItems));
  return [
    ...groups.sort((a, b) => a.round - b.round || a.items - b.items).map(({ members }) => members),
    ...large.sort((a, b) => a.cursor - b.cursor).map((request) => [request]),
    ...suspect.sort((a, b) => a.failures - b.failures).map((request) => [request]),
  ];
}

/**
 * An outage is no request's fault, and running each alone would multiply the load on D1. But a reset
 * that comes on every attempt may have a request for its cause, which must not take others with it.
 */
function mayBeAtFault({ failures, attempts }: StoredRequest): boolean {
  const error = attempts.at(-1)?.error;
  if (failures === 0 || isOverloaded(error)) return false;
  return !isOutage(error) || failures === RETRY_DELAYS_MS.length;
}

interface Group {
  members: StoredRequest[];
  /** How many groups of its source come before it. */
  round: number;
  items: number;
  bytes: number;
}

function pack(requests: readonly StoredRequest[], maxItems: number): Group[] {
  const groups: Group[] = [];
  for (const request of requests) {
    let group = groups.at(-1);
    if (
      !group ||
      group.items + request.itemCount > maxItems ||
      group.bytes + request.sizeBytes > MAX_HELD_BYTES
    ) {
      group = { members: [], round: groups.length, items: 0, bytes: 0 };
      groups.push(group);
    }
    group.members.push(request);
    group.items += request.itemCount;
    group.bytes += request.sizeBytes;
  }
  return groups;
}
