import { endHolds, replay, resendDeadDeliveries, sweep } from "./actors.ts";
import { WAIT_MS } from "./app.ts";
import { HOUR, MINUTE, SECOND } from "./clock.ts";
import type { World } from "./world.ts";

/**
 * The pauses before the sweeps that Sluice gets to come to rest. They grow, since a message that
 * was lost again and again, or a delivery that kept failing, is not due for hours.
 */
const PAUSES = [1, 1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 512].map((minutes) => minutes * MINUTE);

/** Long enough for the work that a sweep or an operator has started. */
const WORKING_TIME = 20 * SECOND;

/** Sweeps until no work is under way. An item that waits for its row, or a blocked call, does not count. */
export async function settle(world: World): Promise<void> {
  await world.clock.sleep(WORKING_TIME);
  for (const pauseMs of PAUSES) {
    if ((await unfinishedIn(world)).length === 0) return;
    await world.clock.sleep(pauseMs);
    world.spawn(0, () => sweep(world));
    await world.clock.sleep(WORKING_TIME);
  }
  const left = await unfinishedIn(world);
  if (left.length > 0) throw new Error(`Not at rest after ${PAUSES.length} sweeps: ${left}`);
}

/** What an operator does after an incident. One retry must be enough, but for children. */
export async function retryDeadLetters(world: World): Promise<void> {
  await replay(world, "retry");
  await resendDeadDeliveries(world);
  await settle(world);
  if (await endHolds(world)) await settle(world);
  // A child may have been retried ahead of its parent, whose request was dead.
  if (await hasAny(world, "sluice_items WHERE outcome = 'rejected' AND cause LIKE '%baskets%'")) {
    await replay(world, "retry", "shop");
    await settle(world);
  }
  // The row for which an item waits never comes if its request was discarded.
  if (await hasAny(world, "sluice_requests WHERE status = 'waiting'")) {
    await world.clock.sleep(WAIT_MS);
    await sweep(world);
    await settle(world);
  }
}

/** Lets every delayed message and stalled call arrive, so that the checks see what they do. */
export async function awaitStragglers(world: World): Promise<void> {
  await world.clock.sleep(HOUR);
  // A put that lands after its caller gave up leaves a request that only the cron finds.
  if (world.bucket) await settle(world);
}

async function hasAny({ sluice }: World, rows: string): Promise<boolean> {
  return (await sluice.sql(`SELECT 1 FROM ${rows} LIMIT 1`)).length > 0;
}

async function unfinishedIn(world: World): Promise<string[]> {
  const rows = await world.sqlEverywhere(`
    SELECT 'request ' || id || ' is ' || status AS work FROM sluice_requests
    WHERE status IN ('queued', 'processing', 'retrying')
    UNION ALL
    SELECT 'delivery ' || key || ' is ' || status FROM sluice_deliveries
    WHERE status IN ('queued', 'sending', 'retrying') AND NOT blocked
    UNION ALL
    SELECT 'replay ' || id || ' is running' FROM sluice_replays
    WHERE status = 'running'
    UNION ALL
    SELECT 'erasure ' || id || ' is running' FROM sluice_erasures
    WHERE status = 'running'`);
  const isAwaited =
    world.posts.some(({ answer }) => !answer) ||
    world.tenantPosts.some(({ requestId }) => !requestId) ||
    world.tenantWork > 0;
  return [
    ...rows.map(({ work }) => work),
    ...(isAwaited ? ["a sender or an operator has no answer"] : []),
    ...(await world.spooledKeys()),
  ];
}
