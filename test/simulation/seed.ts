import {
  cancelReplays,
  deploy,
  discardAll,
  discardGroup,
  endHolds,
  pauseBriefly,
  replay,
  resendDeadDeliveries,
  resubmitSome,
  resumeAll,
  sweep,
} from "./actors.ts";
import { TWO_DATABASES } from "./app.ts";
import { check } from "./check.ts";
import { checkBucket } from "./check-bucket.ts";
import { checkPeople } from "./check-people.ts";
import { HOUR, MINUTE, SECOND } from "./clock.ts";
import { awaitStragglers, retryDeadLetters, settle } from "./converge.ts";
import {
  checkDeadLetterCounts,
  releaseDeadLetterCounts,
  storeDeadLetterCounts,
} from "./dead-letter-counts.ts";
import { demandEqual } from "./demand.ts";
import { scheduleErasure } from "./erasures.ts";
import { NO_FAULTS, stormOf } from "./faults.ts";
import { scheduleOutages, spoolForHours } from "./outages.ts";
import { peopleTrafficOf } from "./people-workload.ts";
import { Random } from "./random.ts";
import { relatedTrafficOf } from "./related-workload.ts";
import { send } from "./senders.ts";
import { admitTenants, checkTenants, scheduleTenants } from "./tenants.ts";
import { FIRST_ORDER, forBucket, type Post, wavesOf } from "./workload.ts";
import { World } from "./world.ts";

/** Longer than a request's retries take, so that one of the first wave can die in it. */
const STORM = HOUR;

/** So short that payloads, receipts and event ids go while their copies are still arriving. */
const SHORT_RETENTION = { payloadDays: MINUTE / (24 * HOUR), historyDays: MINUTE / (12 * HOUR) };

/** A receipt must outlast its request's time in the spool, or the next drain takes it for new. */
const SHORT_RETENTION_WITH_BUCKET = { ...SHORT_RETENTION, historyDays: (2 * STORM) / (24 * HOUR) };

/**
 * One run: traffic in a storm of faults, then calm, a retry of dead letters, and the checks.
 * An even seed has a bucket, and every third has people, of whom some are erased. Two in
 * five have two databases, and tenants in both.
 */
export function runSeed(seed: number) {
  const random = new Random(seed);
  const hasBucket = seed % 2 === 0;
  const hasPeople = seed % 3 === 0;
  const hasTenants = seed % 5 >= 3;
  const shortRetention = hasBucket ? SHORT_RETENTION_WITH_BUCKET : SHORT_RETENTION;
  const world = new World(
    random,
    {
      processing: {
        chunkItems: random.pick([2, 3, 5, 500, 500]),
        pauseMs: random.pick([0, 0, 50]),
      },
      retention: random.chance(0.35) ? shortRetention : undefined,
      ...(hasTenants && TWO_DATABASES),
    },
    { hasBucket },
  );
  return world.run(async () => {
    if (random.chance(0.7)) await storeDeadLetterCounts(world);
    const { first, racing } = relatedTrafficOf(random);
    await send(world, { source: "shop", items: [FIRST_ORDER] });
    for (const post of first) await send(world, post);
    await world.clock.sleep(SECOND);
    const keys = hasTenants && (await admitTenants(world));
    if (hasBucket && random.chance(0.2)) await spoolForHours(world);

    world.faults = stormOf(random, { hasBucket });
    const waves = wavesOf(random, racing);
    const [latePosts = [], ...ofPeople] = hasPeople
      ? peopleTrafficOf(random, waves.length + 1)
      : [];
    const starts = scheduleTraffic(world, waves, ofPeople);
    if (keys) scheduleTenants(world, keys, starts);
    await world.clock.sleep(STORM);

    world.log("the faults stop");
    world.faults = NO_FAULTS;
    await resumeAll(world);
    await settle(world);
    // Every erasure has finished, so these must run, and then be blanked unasked.
    for (const post of latePosts) await send(world, post);
    await awaitStragglers(world);
    if (random.chance(0.4)) await discardGroup(world);
    await checkDeadLetterCounts(world);
    await deploy(world);
    await retryDeadLetters(world);
    await check(world);
    if (hasTenants) await checkTenants(world);
    if (!world.settings.retention && random.chance(0.2)) await repairByRebuild(world);
    await checkDeadLetterCounts(world);
    if (random.chance(0.2)) await giveUp(world);
    if (hasBucket) await checkBucket(world);
    if (hasPeople) await checkPeople(world);
    await releaseDeadLetterCounts(world);
  });
}

/** Returns when each wave starts. */
function scheduleTraffic(world: World, waves: Post[][], ofPeople: Post[][]): number[] {
  const { random } = world;
  const erasingWave = random.int(0, waves.length - 1);
  const interruptions = [
    () => sweep(world),
    () => Promise.all([sweep(world), sweep(world)]),
    () => replay(world, "retry"),
    () => replay(world, "rebuild"),
    () => resendDeadDeliveries(world),
    () =>
      Promise.all([
        replay(world, "rebuild"),
        world.clock.sleep(random.int(0, 600)).then(() => cancelReplays(world)),
      ]),
    () => pauseBriefly(world),
    () => deploy(world),
  ];
  const repairs = [
    () => resubmitSome(world),
    () => resubmitSome(world),
    () => discardGroup(world),
    () => Promise.all([resubmitSome(world), discardGroup(world)]),
    () => Promise.all([replay(world, "retry"), random.pick([resubmitSome, discardGroup])(world)]),
  ];
  return waves.map((own, number) => {
    const wave = [...own, ...(ofPeople[number] ?? [])];
    const start = number === 0 ? 0 : random.int(0, random.pick([2 * MINUTE, 45 * MINUTE]));
    const spread = random.pick([20, 300, 2 * SECOND]);
    for (const post of world.bucket ? wave.map((one) => forBucket(random, one)) : wave) {
      world.spawn(start + random.int(0, spread) + (post.delayMs ?? 0), () => send(world, post));
    }
    // In the thick of the wave, as its leases run out, and at any time. Cron may skip any minute.
    world.spawn(start + random.int(0, spread + 500), random.pick(interruptions));
    world.spawn(start + MINUTE + random.int(0, 3 * SECOND), random.pick(interruptions));
    world.spawn(start + random.int(0, 10 * MINUTE), () => sweep(world));
    world.spawn(
      start + random.int(0, random.pick([3 * SECOND, 14 * MINUTE])),
      random.pick(repairs),
    );
    world.spawn(start + random.int(0, random.pick([3 * SECOND, MINUTE])), () => endHolds(world));
    scheduleOutages(world, start, spread);
    if (ofPeople.length > 0 && (number === erasingWave || random.chance(0.25))) {
      scheduleErasure(world, start, spread);
    }
    return start;
  });
}

/** Otherwise a discard that did nothing at all would pass. */
async function giveUp(world: World): Promise<void> {
  await discardAll(world);
  demandEqual("The dead letters left by discarding all", await checkDeadLetterCounts(world), 0);
}

/** Otherwise a rebuild that did nothing at all would pass. */
async function repairByRebuild(world: World): Promise<void> {
  await world.sluice.sql("UPDATE readings SET value = -1");
  await world.sluice.sql("UPDATE purchases SET status = 'damaged'");
  await replay(world, "rebuild");
  await settle(world);
  await check(world);
}
