import type { SOURCES } from "./app.ts";
import { WALLET_LIMIT } from "./model.ts";
import type { Random } from "./random.ts";

export interface Post {
  source: (typeof SOURCES)[number];
  items: object[];
  /** The fields beside a snapshot's items. */
  envelope?: object;
  isCsv?: boolean;
  /** Its JSON is padded, so that it goes to the bucket. */
  isLarge?: boolean;
  /** How far it trails its wave, or the post before it. */
  delayMs?: number;
  idempotencyKey?: string;
  /** Its sender asks for the receipt this long after the 202. */
  pollsAfterMs?: number;
}

/** It is stored before the storm, so its lines never lack their parent. */
export const FIRST_ORDER = { kind: "order", id: "o0", note: "first" };

/** Posts, in waves that each arrive at once. Keys are few, so that the posts of a wave collide. */
export function wavesOf(random: Random, racing: Post[]): Post[][] {
  const waves: Post[][] = random.some(2, 3, () => []);
  const add = (wave: Post[], post: Post) =>
    wave.push({ ...post, idempotencyKey: random.chance(0.5) ? random.uuid() : undefined });

  const hasOrphans = random.chance(0.6);
  for (const wave of waves) {
    for (const items of random.some(0, 2, () => shopRecords(random, hasOrphans))) {
      add(wave, { source: "shop", items });
    }
    for (const items of random.some(1, 3, () => random.some(1, 7, () => reading(random)))) {
      add(wave, { source: "readings", items, isCsv: random.chance(0.3) });
    }
  }
  const events = {
    purchases: random.some(1, 3, (number) => purchaseHistory(random, `p${number}`)).flat(),
    credits: random.some(3, 9, (number) => credit(random, `c${number}`)),
  };
  for (const [source, all] of Object.entries(events)) {
    const left = random.shuffled(all);
    while (left.length > 0) {
      const items = left.splice(0, random.int(1, 5));
      const wave = random.pick(waves);
      add(wave, { source, items });
      if (random.chance(0.4)) continue;
      // A redelivery, in other company. Most come while the first copy is still being worked on.
      const copies = random.shuffled([...items, random.pick(all)]);
      add(random.chance(0.7) ? wave : random.pick(waves), { source, items: copies });
    }
  }
  for (const items of random.some(0, 2, () => rivalsOf(random, events.credits))) {
    if (items.length > 0) add(random.pick(waves), { source: "credits", items });
  }
  if (random.chance(0.5)) add(random.pick(waves), { source: "credits", items: topUps(random) });
  if (random.chance(0.3)) add(random.pick(waves), { source: "credits", items: reports(random) });
  const busiest = random.pick(waves);
  for (const post of racing) add(busiest, post);
  return waves;
}

/** What a post may have besides, where there is a bucket. */
export function forBucket(random: Random, post: Post): Post {
  return {
    ...post,
    isLarge: random.chance(0.2),
    pollsAfterMs: random.chance(0.3) ? random.int(0, random.pick([500, 8000])) : undefined,
  };
}

/** One sender's posts, which overwrite each other. Some repeat an earlier one, or reuse its key. */
export function postsInTurn(random: Random): Post[] {
  const posts: Post[] = [];
  for (let left = random.int(3, 5); left > 0; left--) {
    const items = random.some(1, 3, () => reading(random));
    const idempotencyKey = random.chance(0.7) ? random.uuid() : undefined;
    const fresh = forBucket(random, { source: "readings", items, idempotencyKey });
    const keyed = posts.filter((post) => post.idempotencyKey);
    const earlier = keyed.length > 0 ? random.pick(keyed) : fresh;
    const reuse = { ...fresh, idempotencyKey: earlier.idempotencyKey };
    const delayMs = random.int(1, random.pick([50, 3000]));
    posts.push({ ...random.pick([fresh, fresh, earlier, reuse]), delayMs });
  }
  return posts;
}

export function largeReadings(random: Random): Post {
  return { source: "readings", items: random.some(1, 3, () => reading(random)), isLarge: true };
}

/** What an operator may put in the place of a rejected item. Undefined runs it as it is. */
export function editOf(random: Random, item): object | undefined {
  if (!item || item.sluice === "erased") return undefined;
  if (item.purchaseId || item.cartId || random.chance(0.2)) return undefined;
  if (item.person) return { ...item, name: `${item.name} edited` };
  if (item.deviceId) return { ...item, value: random.pick([5, 6, "still high"]) };
  if (item.kind === "line") {
    const orderId = FIRST_ORDER.id;
    return { ...item, id: `${orderId}-${random.int(1, 2)}`, orderId, quantity: random.int(0, 9) };
  }
  // Under its own id it may be a conflict, or make one of a copy of the original.
  const eventId = random.pick([item.eventId, item.eventId, `${item.eventId}-edited`]);
  return { ...item, eventId, kind: "plain", amount: random.int(200, 201) };
}

/** With no orphans, each line has the first order for its parent, or one earlier in the list. */
function shopRecords(random: Random, hasOrphans: boolean) {
  const parents = [FIRST_ORDER.id];
  return random.some(2, 8, (position) => {
    if (position > 0 && random.chance(0.35)) {
      parents.push(`o${random.int(1, 6)}`);
      return { kind: "order", id: parents.at(-1), note: random.pick(["gift", "rush", "none"]) };
    }
    // The order o7 never comes. Any other may come later, or in another request.
    const mayBeOrphan = hasOrphans && random.chance(0.3);
    const orderId = mayBeOrphan
      ? `o${random.int(1, 7)}`
      : random.pick([parents.at(-1), ...parents]);
    const quantity = random.chance(0.1) ? 0 : random.int(1, 4);
    return { kind: "line", id: `${orderId}-${random.int(1, 2)}`, orderId, quantity };
  });
}

/** Some of the credits' ids, with other amounts. */
function rivalsOf(random: Random, credits) {
  return credits
    .filter(({ kind }) => kind !== "coupon" && random.chance(0.3))
    .map((original) => ({ ...original, amount: random.int(100, 101) }));
}

/** Adds to one row, which Sluice folds into one. Two of them break the CHECK, yet cancel out. */
function topUps(random: Random) {
  const amounts = random.some(3, 5, () => random.int(1, 99));
  const breaking = random.shuffled([2 * WALLET_LIMIT, -2 * WALLET_LIMIT]);
  if (random.chance(0.7)) amounts.splice(random.int(1, amounts.length - 1), 0, ...breaking);
  return amounts.map((amount, at) => ({ eventId: `t${at}`, kind: "plain", wallet: "w", amount }));
}

/** Credits whose calls share an order key. */
function reports(random: Random) {
  return random.some(2, 3, (n) => ({ eventId: `r${n}`, kind: "reported", wallet: "w", amount: 1 }));
}

function reading(random: Random) {
  return {
    deviceId: random.pick(["a", "b"]),
    at: `2026-03-01T0${random.int(0, 3)}:00:00+00:00`,
    // Few values, so that a row often gets the one that it has. The schema refuses the text.
    value: random.chance(0.04) ? "high" : random.int(1, 4),
    label: random.pick([undefined, null, "checked"]),
  };
}

/** Nothing follows a delete: that is a stated limit of the promise that order does not matter. */
function purchaseHistory(random: Random, purchaseId: string) {
  const details = { customerId: random.pick(["ann", "bo"]), amountMinor: random.int(50, 900) };
  const changes = random.some(1, 3, () => random.pick(["paid", "paid", "packed", "closed"]));
  return [
    { type: "purchase.created", ...details },
    ...changes.map((status) => ({ type: "purchase.status_changed", status, ...details })),
    ...(random.chance(0.3) ? [{ type: "purchase.deleted" }] : []),
  ].map((event, sequence) => ({
    eventId: `${purchaseId}-${sequence}`,
    schemaVersion: 2,
    purchaseId,
    sequence,
    ...event,
  }));
}

function credit(random: Random, eventId: string) {
  // The table's CHECK refuses this one, whenever it runs.
  if (random.chance(0.05)) return { eventId, kind: "plain", wallet: "v", amount: -WALLET_LIMIT };
  const kind = random.pick(["plain", "plain", "plain", "reported", "refund", "coupon", "coupon"]);
  const amount = kind === "coupon" ? 1000 : random.int(1, 99);
  return { eventId, kind, wallet: random.pick(["v", "w", "w"]), amount };
}
