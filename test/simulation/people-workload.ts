import type { Random } from "./random.ts";
import type { Post } from "./workload.ts";

/** Each is also the marker of its subject's data, so none is part of any other text. */
export const SUBJECTS = ["Ann_", "Bob_", "Cy_"];

/** Posts for each wave. Most mix subjects, and some events come again in other company. */
export function peopleTrafficOf(random: Random, waveCount: number): Post[][] {
  const waves: Post[][] = Array.from({ length: waveCount }, () => []);
  const add = (wave: Post[], source: Post["source"], items: object[]) =>
    wave.push({ source, items, idempotencyKey: random.chance(0.5) ? random.uuid() : undefined });

  let names = 0;
  const personal = (person = random.pick(SUBJECTS)) => ({ person, name: `${person}${++names}_` });
  for (const wave of waves) {
    add(
      wave,
      "patrons",
      random.some(1, 4, () => personal()),
    );
  }
  const events = random
    .some(4, 8, (number) => {
      const person = random.pick(SUBJECTS);
      const first = random.pick(["issued", "mailed", "mailed"]);
      const types = [first, ...random.pick([[], ["paid"], ["paid"], ["garbled"]])];
      const invoice = `i${number}`;
      return types.map((type) => ({
        eventId: `${invoice}-${type}`,
        type,
        invoice,
        ...personal(person),
      }));
    })
    .flat();
  const left = random.shuffled(events);
  while (left.length > 0) {
    const items = left.splice(0, random.int(1, 5));
    add(random.pick(waves), "dues", items);
    if (random.chance(0.4)) add(random.pick(waves), "dues", [random.pick(events), ...items]);
  }
  return waves;
}
