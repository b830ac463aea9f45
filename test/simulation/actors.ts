import { appOf } from "./app.ts";
import { MINUTE, SECOND } from "./clock.ts";
import type { Post } from "./workload.ts";
import type { World } from "./world.ts";

const SENDER_TIMEOUT = 10 * SECOND;
const REASON = "simulation";

/** Posts until it has a 202, as a sender of webhooks does. */
export async function send(world: World, post: Post): Promise<void> {
  const { source, items, idempotencyKey } = post;
  const headers = idempotencyKey ? { "idempotency-key": idempotencyKey } : {};
  const sent = { ...post, body: JSON.stringify(items), sentAt: world.sluice.now, accepted: null };
  world.posts.push(sent);
  for (let pauseMs = SECOND; ; pauseMs *= 2) {
    world.log(`post ${source} ${sent.body}`);
    const response = await world.clock.within(
      SENDER_TIMEOUT,
      world.sluice.post(source, sent.body, headers),
    );
    if (response?.status === 202) {
      sent.accepted = { ...(await response.json()), at: world.sluice.now };
      return world.log(`202 ${sent.accepted.requestId}`);
    }
    if (response && response.status !== 503) throw new Error(`A post got ${response.status}.`);
    await world.clock.sleep(pauseMs);
  }
}

export function sweep(world: World): Promise<void> {
  world.log("cron");
  return world.sluice.tick();
}

/** Fixes the handler's bug. Invocations of the old code run on beside the new. */
export async function deploy(world: World): Promise<void> {
  world.log("deploy");
  world.sluice.deploy(appOf(world.settings, { hasBug: false }));
}

export async function replay(world: World, mode: "retry" | "rebuild"): Promise<void> {
  if (await operate(world, "replays", { mode })) world.count(`replays to ${mode}`);
}

export async function resendDeadDeliveries(world: World): Promise<void> {
  const dead = await world.sluice.sql("SELECT key FROM sluice_deliveries WHERE status = 'dead'");
  for (const { key } of dead) {
    if (await operate(world, `deliveries/${key}/resend`)) world.count("dead deliveries resent");
  }
}

export async function cancelReplays(world: World): Promise<void> {
  const running = await world.sluice.sql("SELECT id FROM sluice_replays WHERE status = 'running'");
  for (const { id } of running) {
    if (await operate(world, `replays/${id}/cancel`)) world.count("replays cancelled");
  }
}

export async function pauseBriefly(world: World): Promise<void> {
  const subject = world.random.pick([
    ...["readings", "purchases", "credits"].map((name) => ({ kind: "source", name })),
    { kind: "destination", name: "accounting" },
  ]);
  if (await operate(world, "pause", subject)) world.count("pauses");
  await world.clock.sleep(world.random.int(0, world.random.pick([SECOND, 3 * MINUTE])));
  await resumeAll(world);
}

export async function resumeAll(world: World): Promise<void> {
  const paused = await world.sluice.sql("SELECT kind, name FROM sluice_pauses");
  for (const subject of paused) await operate(world, "resume", subject);
}

/** Whether it was done. An outage, or someone who came first, may refuse it. */
async function operate(world: World, path: string, fields = {}): Promise<boolean> {
  world.log(`operator: ${path} ${JSON.stringify(fields)}`);
  const response = await world.sluice.adminFetch(`/v1/admin/${path}`, {
    ...fields,
    reason: REASON,
  });
  if (response.ok || [409, 503].includes(response.status)) return response.ok;
  throw new Error(`${path} answered ${response.status}: ${await response.text()}`);
}
