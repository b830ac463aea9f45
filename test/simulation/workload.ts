import type { Random } from "./random.ts";

export interface Post {
  source: "readings" | "purchases" | "credits";
  items: object[];
  idempotencyKey?: string;
}

/** Posts, in waves that each arrive at once. Keys are few, so that the posts of a wave collide. */
export function wavesOf(random: Random): Post[][] {
  const waves: Post[][] = random.some(2, 3, () => []);
  const add = (wave: Post[], post: Post) =>
    wave.push({ ...post, idempotencyKey: random.chance(0.5) ? random.uuid() : undefined });

  for (const wave of waves) {
    for (const items of random.some(1, 3, () => random.some(1, 7, () => reading(random)))) {
      add(wave, { source: "readings", items });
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
  return waves;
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
  if (random.chance(0.05)) return { eventId, kind: "plain", wallet: "empty", amount: -1 };
  const kind = random.pick(["plain", "plain", "plain", "reported", "refund", "coupon", "coupon"]);
  const amount = kind === "coupon" ? 1000 : random.int(1, 99);
  return { eventId, kind, wallet: random.pick(["v", "w", "w"]), amount };
}
