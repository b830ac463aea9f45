/**
 * What must come of some requests, worked out from their items. It imports nothing of src/.
 *
 * It is told only what no rule decides: what operators edited, discarded and dismissed, and which
 * content of an event id came first.
 */
import { cartTablesOf, stockOf } from "../support/cart-model.ts";
import { expectedTables } from "../support/purchase-model.ts";

/** The most that a wallet may hold. */
export const WALLET_LIMIT = 1_000_000;

/** `requests` are the witness's, in the order of receipt. */
export function modelOf(requests) {
  const items = requests
    .flatMap((request) => request.items.map((item) => repaired(request, item)))
    .map((item, place) => ({ ...item, place }));
  const sound = items.filter(({ content, leftAs }) => !leftAs && !flawOf(content));
  const facts = factsOf(sound);
  const good = sound.filter((item) => !clashOf(item.content, facts));
  const goodOf = (name: string) =>
    good.flatMap(({ request, content }) => (request.source === name ? content : []));

  const readings = lastOfEach(goodOf("readings"), ({ deviceId, at }) => `${deviceId} ${at}`);
  const purchaseEvents = lastOfEach(goodOf("purchases"), ({ eventId }) => eventId);
  const credits = lastOfEach(goodOf("credits"), ({ kind, eventId, wallet, amount }) =>
    kind === "coupon" ? `${wallet} ${amount}` : eventId,
  );
  const shop = Object.groupBy(lastOfEach(goodOf("shop"), rowOf), ({ kind }) => kind);
  const cartEvents = lastOfEach(goodOf("carts"), ({ eventId }) => eventId);
  const counted = cartEvents.filter(({ type }) => type === "stock.counted");
  const snapshots = requests
    .filter(({ source }) => source === "stock")
    .map(({ body, states }) => ({
      ...JSON.parse(body),
      isDismissed: states.at(-1).snapshot.status === "dismissed",
    }));
  const purchaseTables = expectedTables(purchaseEvents);

  return {
    items: items.map((item) => ({
      ...item,
      ends: endsOf(item, good, facts),
      /** The codes with which it may be rejected on the way, while it has this content. */
      codesOf: (content) => codesOf(content, item, facts),
    })),
    tables: {
      ...purchaseTables,
      readings: readings.map(({ deviceId, at, value, label = null }) => ({
        deviceId,
        at,
        value,
        label,
      })),
      wallets: [...Map.groupBy(credits, ({ wallet }) => wallet)].map(([id, ofWallet]) => ({
        id,
        balance: ofWallet.reduce((sum, { amount }) => sum + amount, 0),
      })),
      orders: (shop.order ?? []).map(({ id, note }) => ({ id, note })),
      lines: (shop.line ?? []).map(({ id, orderId, quantity }) => ({ id, orderId, quantity })),
    },
    /** By their names in SQL. */
    relatedTables: {
      ...cartTablesOf(cartEvents.filter(({ cartId }) => cartId)),
      stock: stockOf(snapshots, counted),
    },
    /** The bodies that the destination is owed, each under a key of its own. */
    calls: [
      ...purchaseTables.entries.map(({ id, amountMinor }) => ({ purchaseId: id, amountMinor })),
      ...credits.flatMap(({ kind, eventId, wallet, amount }) =>
        kind === "reported" ? { eventId, wallet, amount } : [],
      ),
    ],
    /** The items that are neither rejected nor a duplicate. */
    firstCopies: {
      purchases: purchaseEvents.length,
      credits: credits.length,
      carts: cartEvents.length,
    },
  };
}

/** Where a line's order is sure to come from, by the time that the line runs. Undefined if not sure. */
export function assuredParentOf({ orderId }, { request, index }) {
  if (request.ordersAtReceipt.includes(orderId)) return "stored";
  const earlier = request.items.slice(0, index);
  if (earlier.some(({ sent }) => sent.kind === "order" && sent.id === orderId)) return "request";
}

/** An item with its last edit. `leftAs` is the outcome at which a discard has left it for good. */
function repaired(request, item) {
  const last = item.repairs.at(-1);
  const wasNeverRun = request.discard && item.index >= request.discard.cursor;
  return {
    ...item,
    request,
    content: last?.edit ? JSON.parse(last.edit) : item.sent,
    leftAs: wasNeverRun ? "pending" : last?.isDiscard ? last.outcome : undefined,
  };
}

/** What the items that have no flaw and were not discarded mean for each other. */
function factsOf(sound) {
  const contents = sound.map(({ content }) => content);
  const credits = sound.filter(({ request }) => request.source === "credits");
  const rivals = Map.groupBy(credits, ({ content }) => content.eventId);
  const wasApplied = ({ runs }) => runs.some(({ outcome }) => outcome === "applied");
  return {
    /** By event id, its one content that takes effect. */
    winners: new Map(
      [...rivals].map(([id, all]) => [id, (all.find(wasApplied) ?? all[0]).content]),
    ),
    orders: new Set(contents.flatMap(({ kind, id }) => (kind === "order" ? id : []))),
    /** Those whose creation or deletion comes, which ends the wait of a change. */
    purchases: new Set(
      contents.flatMap(({ type, purchaseId }) =>
        type === "purchase.created" || type === "purchase.deleted" ? purchaseId : [],
      ),
    ),
  };
}

/** The code with which an item is rejected whatever else is sent, if there is one. */
function flawOf({ value, amount, quantity }): string | undefined {
  if (typeof value === "string") return "invalid";
  if (amount < 0 || amount > WALLET_LIMIT || quantity < 1) return "constraint";
}

/** The code with which an item is rejected because of what else was sent, or was not. */
function clashOf(content, { winners, orders, purchases }): string | undefined {
  const winner = winners.get(content.eventId);
  if (winner && JSON.stringify(winner) !== JSON.stringify(content)) return "conflict";
  if (content.kind === "line" && !orders.has(content.orderId)) return "constraint";
  if (content.purchaseId && !purchases.has(content.purchaseId)) return "wait_expired";
}

function codesOf(content, item, facts): string[] {
  return [
    flawOf(content),
    clashOf(content, facts),
    content.kind === "refund" && "handler_error",
    (content.type === "purchase.status_changed" || content.cartId) && "wait_expired",
    content.kind === "line" && !assuredParentOf(content, item) && "constraint",
  ].filter(Boolean);
}

/** The outcomes, or codes of rejection, at which an item may end. "done" is any that took effect. */
function endsOf(item, good, facts): string[] {
  const { content, leftAs, repairs } = item;
  if (leftAs) return [leftAs === "rejected" ? repairs.at(-1).code : leftAs];
  const codes = [flawOf(content), clashOf(content, facts)].filter(Boolean);
  if (codes.length === 0) return ["done"];
  // A stale write is never tried, so it cannot break a CHECK.
  const mayBeStale =
    content.kind === "line" &&
    good.some((other) => rowOf(other.content) === rowOf(content) && other.place > item.place);
  return mayBeStale ? [...codes, "done"] : codes;
}

function rowOf({ kind, id }): string {
  return `${kind} ${id}`;
}

function lastOfEach(items, keyOf) {
  return [...new Map(items.map((item) => [keyOf(item), item])).values()];
}
