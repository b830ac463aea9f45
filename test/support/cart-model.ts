/** What must come of the sources of cart-app.ts. It imports nothing of src/, and keeps no stamps. */

export const SKUS = ["x", "y", "z"];

export const goodOf = (sku: string) => ({ id: `good-${sku}`, sku });

const byVersion = (list) => list.toSorted((a, b) => a.version - b.version);

/** The tables that come of applying each of these events once, in the order of their versions. */
export function cartTablesOf(events) {
  const all = new Map();
  for (const event of byVersion(events)) apply(all, event);
  const lines = [...all].flatMap(([cartId, { lines }]) =>
    [...lines].map(([lineId, line]) => ({ cartId, lineId, ...line })),
  );
  return {
    carts: [...all].map(([id, { status, note }]) => ({ id, status, note })),
    cart_lines: lines.map(({ extras, ...line }) => line),
    extras: lines.flatMap(({ cartId, lineId, extras }) =>
      [...extras].map(([name, price]) => ({ cartId, lineId, name, price })),
    ),
  };
}

function apply(carts, event): void {
  const { type, cartId, lineId } = event;
  if (type === "cart.saved" && !carts.has(cartId)) {
    carts.set(cartId, { status: null, note: null, lines: new Map() });
  }
  const cart = carts.get(cartId);
  if (event.status !== undefined) cart.status = event.status;
  if (event.note !== undefined) cart.note = event.note;
  if (event.lines) {
    cart.lines = new Map(event.lines.map((line) => [line.lineId, changedLine(cart, line)]));
  }
  if (type === "cart.deleted") carts.delete(cartId);
  if (type === "line.saved" || type === "line.changed") {
    cart.lines.set(lineId, changedLine(cart, event));
  }
  if (type === "line.deleted") cart.lines.delete(lineId);
  if (type === "extra.saved") cart.lines.get(lineId).extras.set(event.name, event.price);
}

function changedLine(cart, { lineId, sku, size, extras }) {
  const line = cart.lines.get(lineId) ?? { goodId: null, size: null, extras: new Map() };
  if (sku !== undefined) line.goodId = goodOf(sku).id;
  if (size !== undefined) line.size = size;
  if (extras) line.extras = new Map(extras.map(({ name, price }) => [name, price]));
  return line;
}

/** `snapshots` are in the order of receipt. One that was dismissed deletes nothing, like an event. */
export function stockOf(snapshots, events = []) {
  const changes = byVersion([
    ...snapshots.map((snapshot) => ({ ...snapshot, deletes: !snapshot.isDismissed })),
    ...events.map((event) => ({ ...event, items: [event], deletes: false })),
  ]);
  return [...Map.groupBy(changes, ({ store }) => store)].flatMap(([store, own]) => {
    const unitsBySku = new Map();
    for (const { items, deletes } of own) {
      if (deletes) unitsBySku.clear();
      for (const { sku, units } of items) unitsBySku.set(sku, units);
    }
    return [...unitsBySku].map(([sku, units]) => ({ store, goodId: goodOf(sku).id, units }));
  });
}

/**
 * Numbers the steps that a shop could really take on one cart, and drops the others, such as a change
 * to a line that is not there.
 *
 * A cascade knows no versions. So once a parent has been deleted, each event that writes its
 * children writes it too, which makes that delete stale if it comes late.
 */
export function historyOf(cartId: string, steps) {
  const [events, carts, gone] = [[], new Map(), new Set()];
  const lineIds = () => [...(carts.get(cartId)?.lines.keys() ?? [])];
  for (const step of steps) {
    const { type, lineId } = step;
    const before = lineIds();
    if (type !== "cart.saved" && !carts.has(cartId)) continue;
    if (lineId && type !== "line.saved" && !before.includes(lineId)) continue;
    const version = events.length + 1;
    const writesParents = gone.has(cartId) || (type === "extra.saved" && gone.has(lineId));
    events.push({ eventId: `${cartId}-${version}`, cartId, version, writesParents, ...step });
    apply(carts, events.at(-1));
    if (type === "cart.deleted") gone.add(cartId);
    for (const id of before) if (!lineIds().includes(id)) gone.add(id);
  }
  return events;
}
