import { DESTINATIONS, RELATED_SOURCES, REPLY_SOURCE, SOURCES } from "./app.ts";
import { itemsIn } from "./bodies.ts";
import { MINUTE, SECOND } from "./clock.ts";
import { MAIL, PEOPLE_SOURCES } from "./people-app.ts";
import { BILLER, FEES } from "./tenant-app.ts";
import { storedBodyOf } from "./witness.ts";
import { editOf } from "./workload.ts";
import type { World } from "./world.ts";

const REASON = "simulation";

export function sweep(world: World): Promise<void> {
  world.log("cron");
  return world.sluice.tick();
}

/** Fixes the handler's bug. */
export async function deploy(world: World): Promise<void> {
  world.hasBug = false;
  world.redeploy();
}

export async function replay(
  world: World,
  mode: "retry" | "rebuild",
  source?: string,
): Promise<void> {
  if (await operate(world, "replays", { mode, source })) world.count(`replays to ${mode}`);
}

export async function resendDeadDeliveries(world: World): Promise<void> {
  const dead = await world.sqlEverywhere("SELECT key FROM sluice_deliveries WHERE status = 'dead'");
  for (const { key } of dead) {
    if (await operate(world, `deliveries/${key}/resend`)) world.count("dead deliveries resent");
  }
}

/** Sends some rejected items to run again, most with an edit. A discarded one may be among them. */
export async function resubmitSome(world: World): Promise<void> {
  const { random } = world;
  const rejected = await world.sluice.sql(`
    SELECT id AS requestId, item_index AS "index", text, objects
    FROM sluice_items
    JOIN sluice_requests ON seq = request_seq
    JOIN sluice_payloads USING (request_seq)
    WHERE outcome = 'rejected' AND tenant IS NULL
    ORDER BY seq, item_index`);
  for (const { requestId, index, ...payload } of random
    .shuffled(rejected)
    .slice(0, random.int(1, 2))) {
    const edit = JSON.stringify(editOf(random, itemsIn(storedBodyOf(world, payload))[index]));
    const resubmit = { requestId, index, edit, isConfirmed: false };
    world.resubmits.push(resubmit);
    const path = `requests/${requestId}/items/${index}/resubmit`;
    // Retention may prune a discarded item at any moment.
    const refusals = world.settings.retention ? [404, 410] : [];
    resubmit.isConfirmed = await operate(world, path, { edit }, refusals);
  }
}

/** Discards one group of dead letters. Each kind is as likely, though most groups are of items. */
export async function discardGroup(world: World): Promise<void> {
  const spared = [...RELATED_SOURCES, REPLY_SOURCE, ...PEOPLE_SOURCES, MAIL, FEES, BILLER];
  const groups = (await listGroups(world)).filter(({ name }) => !spared.includes(name));
  const byKind = [...Map.groupBy(groups, ({ kind }) => kind).values()];
  if (byKind.length > 0) await discard(world, world.random.pick(world.random.pick(byKind)));
}

export async function discardAll(world: World): Promise<void> {
  for (const group of await listGroups(world)) await discard(world, group);
}

async function listGroups({ sluice }: World) {
  const response = await sluice.adminFetch("/v1/admin/dead-letters");
  if (response.status === 503) return [];
  if (!response.ok) throw new Error(`dead-letters answered ${response.status}.`);
  return (await response.json()).groups;
}

async function discard(world: World, { kind, name, cause }): Promise<void> {
  world.discards.push({ kind, name, cause });
  await operate(world, "dead-letters/discard", { kind, name, cause });
}

/** Confirms or dismisses each snapshot that is held. Returns whether there was one. */
export async function endHolds(world: World): Promise<boolean> {
  const held = await world.sluice.sql(
    "SELECT id FROM sluice_requests WHERE snapshot ->> 'status' = 'held' ORDER BY seq",
  );
  for (const { id: requestId } of held) {
    const verdict = world.random.pick(["confirm", "dismiss"]);
    world.verdicts.push({ requestId, verdict });
    await operate(world, `snapshots/${requestId}/${verdict}`);
  }
  return held.length > 0;
}

export async function cancelReplays(world: World): Promise<void> {
  const running = await world.sluice.sql("SELECT id FROM sluice_replays WHERE status = 'running'");
  for (const { id } of running) {
    if (await operate(world, `replays/${id}/cancel`)) world.count("replays cancelled");
  }
}

export async function pauseBriefly(world: World): Promise<void> {
  const subject = world.random.pick([
    ...SOURCES.map((name) => ({ kind: "source", name })),
    ...DESTINATIONS.map((name) => ({ kind: "destination", name })),
  ]);
  if (await operate(world, "pause", subject)) world.count("pauses");
  await world.clock.sleep(world.random.int(0, world.random.pick([SECOND, 3 * MINUTE])));
  await resumeAll(world);
}

export async function resumeAll(world: World): Promise<void> {
  for (const { kind, name: stored } of await world.sqlEverywhere(
    "SELECT kind, name FROM sluice_pauses",
  )) {
    const [name, tenant] = stored.split("\n").reverse();
    await operate(world, "resume", { kind, name, tenant });
  }
}

/** Whether it was done. An outage, or someone who came first, may refuse it. */
export async function operate(
  world: World,
  path: string,
  fields = {},
  refusals = [],
): Promise<boolean> {
  world.log(`operator: ${path} ${JSON.stringify(fields)}`);
  const response = await world.sluice.adminFetch(`/v1/admin/${path}`, {
    ...fields,
    reason: REASON,
  });
  if (response.ok || [409, 503, ...refusals].includes(response.status)) return response.ok;
  throw new Error(`${path} answered ${response.status}: ${await response.text()}`);
}
