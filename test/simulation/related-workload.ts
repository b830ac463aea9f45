import { goodOf, historyOf, SKUS } from "../support/cart-model.ts";
import type { Random } from "./random.ts";
import type { Post } from "./workload.ts";

interface Traffic {
  /** Sent before the storm. */
  first: Post[];
  /** Sent in one wave. */
  racing: Post[];
}

/** Traffic for the sources of cart-app.ts. A seed has one kind, and enough of it to collide. */
export function relatedTrafficOf(random: Random): Traffic {
  return random.pick([cartHistory, listsAndLines, snapshots])(random);
}

const toCarts = (items: object[]): Post => ({ source: "carts", items });

const event = (type: string, cartId: string, version: number, fields = {}) => ({
  eventId: `${cartId}-${version}`,
  type,
  cartId,
  version,
  ...fields,
});

/** The goods that lines and stock look up. They never leave. */
const GOODS: Post = { source: "goods", items: SKUS.map(goodOf) };

/** One cart's history, shuffled, split and in part repeated. */
function cartHistory(random: Random): Traffic {
  const steps = [{ type: "cart.saved" }, ...random.some(6, 12, () => cartStep(random))];
  const events = historyOf("k", steps);
  const left = random.shuffled([...events, random.pick(events)]);
  const racing = [GOODS];
  while (left.length > 0) racing.push(toCarts(left.splice(0, random.int(1, 4))));
  return { first: [], racing };
}

function cartStep(random: Random) {
  const some = (...values) => random.pick([undefined, ...values]);
  const cart = { status: some("open", "paid"), note: some(null, "gift") };
  const line = (lineId: string) => ({ lineId, sku: some(...SKUS), size: some(1, 2) });
  const lineIds = random.shuffled(["1", "2", "3", "4"]);
  const lines = lineIds.slice(0, random.int(0, 2)).map(line);
  if (random.chance(0.5)) {
    return random.pick([
      { type: "lines.listed", lines },
      { type: "line.saved", ...line(lineIds[0]) },
    ]);
  }
  return random.pick([
    { type: "cart.saved", ...cart },
    { type: "cart.saved", ...cart, lines },
    { type: "cart.changed", ...cart },
    { type: "cart.deleted" },
    { type: "line.changed", ...line(lineIds[0]) },
    { type: "line.deleted", lineId: lineIds[0] },
  ]);
}

/** Each list races older writes to its scope. They share no row, and no later list covers up a slip. */
function listsAndLines(random: Random): Traffic {
  const cartIds = ["a", "b", "c"];
  const lists = cartIds.map((id) => [
    event("lines.listed", id, 5, { lines: random.some(0, 1, () => ({ lineId: "listed" })) }),
  ]);
  const writes = [2, 3, random.pick([4, 6])].map((version) =>
    cartIds.map((id) => event("line.saved", id, version, { lineId: `${version}` })),
  );
  return {
    first: [toCarts(cartIds.map((id) => event("cart.saved", id, 1)))],
    racing: [...lists, ...writes].map(toCarts),
  };
}

/** Snapshots, of which some share a version, are empty or lack much, amid writes to single rows. */
function snapshots(random: Random): Traffic {
  const snapshot = (store: string, version: number, skus: string[]): Post => ({
    source: "stock",
    envelope: { store, version },
    items: skus.map((sku) => ({ sku, units: random.int(1, 9) })),
  });
  const lists = random.some(2, 4, () =>
    snapshot(
      random.chance(0.9) ? "north" : "south",
      random.pick([2, 4, 6]),
      random.shuffled(SKUS).slice(0, random.pick([0, 1, 2, 2, 2, 2])),
    ),
  );
  const writes = SKUS.map((sku) => {
    const version = random.pick([3, 7, 7]);
    const counted = { eventId: sku, type: "stock.counted", store: "north", version, sku, units: 0 };
    // A snapshot's deletes come after its items.
    return { ...toCarts([counted]), delayMs: random.int(100, 1000) };
  });
  return { first: [GOODS, snapshot("north", 0, SKUS)], racing: [...lists, ...writes] };
}
