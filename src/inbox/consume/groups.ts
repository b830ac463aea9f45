import { MAX_HELD_BYTES, MAX_ITEMS_PER_INVOCATION } from "../../platform/budget.ts";
import { isOutage, isOverloaded } from "../../platform/failures.ts";
import type { StoredRequest } from "../requests.ts";
import { RETRY_DELAYS_MS } from "../state.ts";

/** A request with more items than this is large, and lets the others of its batch go first. */
const MAX_SHARING_ITEMS = 2000;

/** What a source may do before the next has its turn, if the batch has several. Its tenants share that. */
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
  const isAlone = bySource.size === 1 && new Set(sharing.map(({ tenant }) => tenant)).size === 1;
  const maxItems = isAlone ? MAX_ITEMS_PER_INVOCATION : TURN_ITEMS;
  const groups = [...bySource.values()].flatMap((own) => pack(tenantsInTurn(own), maxItems));
  return [
    ...groups
      .sort((a, b) => a.round - b.round || a.items - b.items)
      .map(({ members }) => members.sort((a, b) => a.seq - b.seq)),
    ...large.sort((a, b) => a.cursor - b.cursor).map((request) => [request]),
    ...suspect.sort((a, b) => a.failures - b.failures).map((request) => [request]),
  ];
}

/**
 * Each request by the items that its tenant will have had once it is done. Tenants share their
 * transactions: a turn for each would take two calls for every request of a busy Worker.
 */
function tenantsInTurn(requests: readonly StoredRequest[]): StoredRequest[] {
  const totals = new Map<string | null, number>();
  const placed = requests.map((request) => {
    const items = (totals.get(request.tenant) ?? 0) + request.itemCount;
    totals.set(request.tenant, items);
    return { request, items };
  });
  return placed.sort((a, b) => a.items - b.items).map(({ request }) => request);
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
