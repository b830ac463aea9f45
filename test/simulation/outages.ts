/** The spells in which D1 or the bucket is away, and what goes on in them. */
import { deploy, sweep } from "./actors.ts";
import { HOUR, MINUTE, SECOND } from "./clock.ts";
import { send, sendInTurn } from "./senders.ts";
import type { Spell } from "./spells.ts";
import { largeReadings, postsInTurn } from "./workload.ts";
import type { World } from "./world.ts";

/** An object of this age is deleted, if no request has it. */
const ORPHAN_AGE = 2 * HOUR;

/** Spells in the thick of a wave. With a bucket, a sender posts all through them. */
export function scheduleOutages(world: World, start: number, spread: number): void {
  const { random } = world;
  const from = start + random.int(0, spread + 300);
  const away = (part: Spell["part"], kind: Spell["kind"], at: number) => {
    const ms = random.int(SECOND, random.pick([5 * SECOND, 40 * SECOND, 5 * MINUTE]));
    world.spawn(at, async () => beginSpell(world, part, kind, ms));
    if (ms > MINUTE) world.spawn(at + MINUTE, () => sweep(world));
    return ms;
  };
  if (!world.bucket) {
    if (random.chance(0.3)) away("database", "stalls", from);
    return;
  }
  const anyKind = () => random.pick(["stalls", "refuses"] as const);
  if (random.chance(0.25)) away("bucket", anyKind(), from + random.pick([0, 3 * SECOND]));
  if (!random.chance(0.6)) return;
  const ms = away("database", anyKind(), from);
  if (random.chance(0.3)) {
    world.spawn(from + random.int(0, ms), () => {
      world.count("deploys in an outage");
      return deploy(world);
    });
  }
  // Most start shortly before its end, so that their later posts reach D1 ahead of the earlier.
  const posts = postsInTurn(random);
  const leadMs = random.int(0, random.pick([ms, 4 * SECOND, 4 * SECOND]));
  world.spawn(from + Math.max(ms - leadMs, 0), () => sendInTurn(world, posts));
}

/** A large request stays spooled for so long that its payload could pass for an orphan. */
export async function spoolForHours(world: World): Promise<void> {
  const ms = ORPHAN_AGE + 10 * MINUTE;
  beginSpell(world, "intake", "refuses", ms);
  await send(world, largeReadings(world.random));
  await world.clock.sleep(ms - MINUTE);
  await sweep(world);
  await world.clock.sleep(MINUTE);
}

function beginSpell(world: World, part: Spell["part"], kind: Spell["kind"], ms: number): void {
  const isOneOfTwo = part === "database" && world.settings.databases;
  const database = isOneOfTwo ? world.random.pick(["DB", "DB_2", undefined]) : undefined;
  world.log(`THE ${database ?? part} ${kind} for ${ms / SECOND} s`.toUpperCase());
  world.count(`spells in which the ${part} ${kind}`);
  world.spells.begin({ part, kind, database, until: world.sluice.now + ms });
}
