/** An operator who erases subjects, and what must hold as soon as Sluice says that it has. */
import { type CallMatcher, inserts, updates } from "../support/calls.ts";
import { everythingStored } from "../support/people.ts";
import { replay } from "./actors.ts";
import { SECOND } from "./clock.ts";
import { demand, demandEqual } from "./demand.ts";
import { SUBJECTS } from "./people-workload.ts";
import type { World } from "./world.ts";

/** A step of an erasure, or a blanking that it counts. The sweep's claim has no guard. */
export const commitsErasure: CallMatcher = (call) =>
  updates("sluice_erasures")(call) && inserts("sluice_guard")(call);

/** Mostly in the thick of a wave, and often beside a rebuild. The last subject is never erased. */
export function scheduleErasure(world: World, start: number, spread: number): void {
  const { random } = world;
  const at = start + random.int(0, spread + random.pick([500, 500, 90 * SECOND]));
  const subjects = random.shuffled(SUBJECTS.slice(0, -1)).slice(0, random.pick([1, 1, 2]));
  world.spawn(at, () => erase(world, subjects));
  if (random.chance(0.5)) world.spawn(at + random.int(0, 200), () => replay(world, "rebuild"));
}

/** Asks until it is confirmed, so a lost answer makes a second erasure. */
async function erase(world: World, subjects: string[]): Promise<void> {
  const { sluice, clock } = world;
  world.erasures.push({ subjects });
  for (let pauseMs = SECOND; ; pauseMs *= 2) {
    world.log(`operator: erase ${subjects}`);
    const askedAt = sluice.now;
    const asking = sluice.adminFetch("/v1/admin/erasures", { subjects, reason: "simulation" });
    const response = await clock.within(10 * SECOND, asking);
    if (response?.ok) return watch(world, (await response.json()).erasure, subjects, askedAt);
    demand(!response || response.status === 503, `An erasure got ${response?.status}.`);
    await clock.sleep(pauseMs);
  }
}

/** Checks the erasure right after the commit that ends it, before any later work can cover for it. */
async function watch(world: World, { erasureId }, subjects, askedAt: number): Promise<void> {
  for (;;) {
    const nextStep = world.nextCommit(commitsErasure);
    const [{ status }] = await world.sluice.sql(
      "SELECT status FROM sluice_erasures WHERE id = ?",
      erasureId,
    );
    if (status !== "running") {
      demandEqual(`The end of the erasure of ${subjects}`, status, "finished");
      break;
    }
    await nextStep;
  }
  world.count("erasures checked as they finished");
  // An object that a failed call left behind stays until it is pruned as an orphan.
  const mayHaveOrphans = !world.bucket?.wasHealthy(0, world.sluice.now);
  const places = await placesOfAny(world, namesSentBefore(world, subjects, askedAt));
  demandEqual(
    `What was left as the erasure of ${subjects} finished`,
    places.filter((place) => !(mayHaveOrphans && place.startsWith("sluice/"))),
    [],
  );
}

/** Those of which no copy can come later: from a sender, an abandoned try, or an operator's edit. */
function namesSentBefore({ posts, resubmits }: World, subjects, time: number): string[] {
  const mayComeLater = [
    ...posts.filter(({ answer, tries }) => !(answer?.at < time && tries === 1)).map((p) => p.body),
    ...resubmits.map(({ edit }) => edit),
  ].join();
  return posts
    .flatMap(({ items }) => items.filter(({ person }) => subjects.includes(person)))
    .map(({ name }) => name)
    .filter((name) => !mayComeLater.includes(name));
}

/** The rows and objects that hold one of these texts. A row of dues keeps its subject's column. */
export async function placesOfAny(world: World, texts: readonly string[]): Promise<string[]> {
  const { witness_notes: _, dues, ...stored } = await world.inspect(everythingStored);
  stored.dues = dues.map((row) => row.replace(/"person":"\w+"/, ""));
  return Object.entries(stored).flatMap(([place, rows]) =>
    rows
      .filter((row) => texts.some((text) => row.includes(text)))
      .map((row) => `${place}: ${row.trimEnd()}`),
  );
}
