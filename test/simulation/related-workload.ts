import { goodOf, historyOf, SKUS } from "../support/cart-model.ts";
import type { Random } from "./random.ts";
import type { Post } from "./workload.ts";

/** Traffic for the sources of cart-app.ts. A seed has one kind, and enough of it to collide. */
export function relatedPostsOf(random: Random): Post[] {
  return random.pick([cartPosts, cartPosts, stockPosts, tabPosts])(random);
}

/** The goods that lines and stock look up. They arrive beside those, and never leave. */
const GOODS: Post = { source: "goods", items: SKUS.map(goodOf) };

/** One cart's history, shuffled, split and in part repeated. */
function cartPosts(random: Random): Post[] {
  const steps = [{ type: "cart.saved" }, ...random.some(6, 12, () => cartStep(random))];
  const events = historyOf("k", steps);
  const left = random.shuffled([...events, random.pick(events)]);
  const posts = [GOODS];
  while (left.length > 0) posts.push({ source: "carts", items: left.splice(0, random.int(1, 3)) });
  return posts;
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

/** Snapshots, most of one store. Some share a version, and some are empty or lack much. */
function stockPosts(random: Random): Post[] {
  const snapshots = random.some(3, 5, () => ({
    source: "stock" as const,
    envelope: { store: random.chance(0.9) ? "north" : "south", version: random.int(1, 5) },
    items: SKUS.filter(() => random.chance(0.6)).map((sku) => ({ sku, units: random.int(1, 9) })),
  }));
  return [GOODS, ...snapshots];
}

/** An `insert` that may wait for its parent and be overtaken by another, and adds to its row. */
function tabPosts(random: Random): Post[] {
  const event = (type: string, eventId: string, fields = {}) => ({
    eventId,
    type,
    cartId: "t",
    version: 1,
    ...fields,
  });
  return [
    [event("tab.opened", "early")],
    [event("cart.saved", "cart"), event("tab.opened", "late")],
    ...random.some(2, 3, (n) => [event("tab.charged", `${n}`, { price: random.int(1, 99) })]),
  ].map((items) => ({ source: "carts", items }));
}
