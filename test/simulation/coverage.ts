import { MESSAGE_GRACE_MS } from "../../src/formats/pointer.ts";
import { assuredParentOf } from "./model.ts";
import { MAIL } from "./people-app.ts";

const count = (list, matches) => list.filter(matches).length;

/** How often the cases of note came up in a run, by what the database committed. */
export function coverageOf(
  { requests, owedCalls, discardedCalls, replies },
  { items },
): Record<string, number> {
  const rejectedFor = (pattern: RegExp) => (item) =>
    item.runs.some(({ code, message }) => pattern.test(`${code}: ${message}`));
  const isOrphan = rejectedFor(/^constraint: .*(no such row|does not have)/);
  const tookEffect = ({ ends }) => String(ends) === "done";
  const lines = items.filter((item) => item.content.kind === "line" && tookEffect(item));
  const withParent = (where: string) => (line) => assuredParentOf(line.content, line) === where;
  const adds = items.filter(
    ({ content, runs }) => content.wallet && runs.at(-1)?.outcome === "applied",
  );
  const addsAgain = (add, at: number) =>
    adds
      .slice(0, at)
      .some(
        (other) => other.request === add.request && other.content.wallet === add.content.wallet,
      );
  const waitedFor = (table: string) => (item) =>
    item.runs.some(({ waitsFor }) => waitsFor?.startsWith(`["${table}"`));
  const snapshotWas = (matches) => (request) =>
    request.states.some(({ snapshot }) => snapshot && matches(snapshot));
  const repairs = items.flatMap((item) => item.repairs);

  return {
    requests: requests.length,
    "requests that died": count(requests, ({ states }) => states.some((s) => s.status === "dead")),
    "items whose wait ran out": count(items, rejectedFor(/^wait_expired/)),
    "children behind their parent in one request": count(lines, withParent("request")),
    "children of an existing parent": count(lines, withParent("stored")),
    "children rejected as orphans": count(items, isOrphan),
    "children stored after a rejection as orphans": count(lines, isOrphan),
    "items that broke a CHECK": count(items, rejectedFor(/^constraint: CHECK/)),
    "adds to a row that their request had added to": count(adds, addsAgain),
    conflicts: count(items, rejectedFor(/^conflict/)),
    resubmits: count(repairs, ({ isDiscard }) => !isDiscard),
    "resubmitted edits that took effect": count(
      items,
      (item) => item.content !== item.sent && tookEffect(item),
    ),
    "discarded items": count(repairs, ({ isDiscard }) => isDiscard),
    "discarded requests": count(requests, ({ discard }) => discard),
    "requests in CSV": count(requests, ({ body }) => body.startsWith("deviceId")),
    "lists of lines": count(items, ({ sent }) => sent.lines),
    "carts deleted": count(items, ({ sent }) => sent.type === "cart.deleted"),
    "items that waited for their cart": count(items, waitedFor("carts")),
    "items that waited for a lookup": count(items, waitedFor("goods")),
    "snapshots that deleted": count(
      requests,
      snapshotWas(({ deleted }) => deleted > 0),
    ),
    "snapshots confirmed": count(
      requests,
      snapshotWas(({ isConfirmed }) => isConfirmed),
    ),
    "snapshots dismissed": count(
      requests,
      snapshotWas(({ status }) => status === "dismissed"),
    ),
    "snapshots superseded": count(
      requests,
      snapshotWas(({ status }) => status === "superseded"),
    ),
    "calls with an order key": count(owedCalls, ({ body }) => JSON.parse(body).wallet),
    replies: replies.length,
    "discarded deliveries": count(discardedCalls, ({ destination }) => destination !== MAIL),
  };
}

/** The same for the cases that only a run with a bucket has. */
export function bucketCoverageOf(
  { bucket, posts },
  { posted: requests, aliases },
): Record<string, number> {
  const spooled = requests.filter(({ requestId }) => bucket.spooledAt.has(requestId));
  const reuses = requests.filter(({ isReuse }) => isReuse);
  return {
    "runs with a bucket": 1,
    "payloads in the bucket": count(requests, ({ isInBucket }) => isInBucket),
    "large payloads kept in D1": count(requests, (r) => r.body.endsWith(" ") && !r.isInBucket),
    "requests spooled": spooled.length,
    "requests spooled with a payload in the bucket": count(spooled, (r) => r.isInBucket),
    "requests spooled with no wait for D1": count(
      spooled,
      ({ requestId, receivedAt }) => bucket.spooledAt.get(requestId) === receivedAt,
    ),
    // The due time tells when the write was sent.
    "requests spooled, and stored by the write that was abandoned": count(
      spooled,
      ({ requestId, dueAt }) => dueAt - MESSAGE_GRACE_MS < bucket.spooledAt.get(requestId),
    ),
    "requests placed ahead of ones that were stored first": count(requests, (r) => r.wasMoved),
    "repeats that became an alias": aliases.size,
    "reused keys that got a 422": count(posts, ({ answer }) => !answer.requestId),
    "reused keys that became a dead letter": reuses.length,
    "reused keys that were discarded": count(reuses, ({ discard }) => discard),
  };
}

/** The same for a run with erasures, whose own counts say where they found something. */
export async function erasureCoverageOf({ sluice }, items, { lastErasureAt }) {
  const { erasures } = await sluice.admin("/v1/admin/erasures");
  const counts: Record<string, number> = {};
  for (const [name, amount] of erasures.flatMap(({ counts }) => Object.entries(counts))) {
    const what = `erasures' count of ${name}`;
    if (amount > 0) counts[what] = (counts[what] ?? 0) + amount;
  }
  return {
    ...counts,
    erasures: erasures.length,
    "items of erased subjects that came after the last erasure": count(
      items,
      ({ isErased, request }) => isErased && request.at > lastErasureAt,
    ),
  };
}
