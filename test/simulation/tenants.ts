/** Tenants that use the same ids and keys, in both databases, and what must hold for each. */
import { operate } from "./actors.ts";
import { MINUTE, SECOND } from "./clock.ts";
import { demand, demandEqual, inAnyOrder } from "./demand.ts";
import { ask } from "./senders.ts";
import { BILLER, FEES, OPENING_FEE } from "./tenant-app.ts";
import type { World } from "./world.ts";

const TENANTS = ["t1", "t2", "t3", "t4"];
const EVENTS = 6;

export interface TenantPost {
  tenant: string;
  key: string;
  events: { eventId: string; account: string; amount: number }[];
  requestId?: string;
}

/** Two have their keys before the storm, and so are in different databases. The others join in it. */
export async function admitTenants(world: World): Promise<Map<string, object>> {
  const keys = new Map();
  for (const tenant of TENANTS.slice(0, 2)) keys.set(tenant, await issueKey(world, tenant));
  return keys;
}

export function scheduleTenants(world: World, keys, starts: readonly number[]): void {
  const { random } = world;
  const anyTime = () => random.pick(starts) + random.int(0, 2 * SECOND);
  const numbers = [...Array(EVENTS).keys()];
  const batches = random.some(2, 4, () => random.shuffled(numbers).slice(0, random.int(1, 3)));
  for (const [position, tenant] of TENANTS.entries()) {
    const eventOf = (n) => ({
      eventId: `e${n}`,
      account: `a${n % 2}`,
      amount: (position + 1) * 2 ** n,
    });
    for (const [number, batch] of batches.entries()) {
      world.spawn(anyTime(), async () => {
        // Each batch of a newcomer asks for a key, so that its placement is raced for.
        const { key } = keys.get(tenant) ?? (await issueKey(world, tenant));
        await sendUntilTaken(world, { tenant, key, events: batch.map(eventOf) }, `k${number}`);
      });
    }
  }
  world.spawn(anyTime(), () => revokeAndTry(world, random.pick(TENANTS)));
  if (random.chance(0.4))
    world.spawn(anyTime(), () => pauseTenant(world, random.pick([...keys.keys()])));
}

async function issueKey(world: World, tenant: string) {
  return insist(world, "keys", { source: FEES, tenant });
}

/** Repeats an operator's call until it is confirmed. */
async function insist(world: World, path: string, fields = {}) {
  world.tenantWork += 1;
  for (let pauseMs = SECOND; ; pauseMs *= 2) {
    world.log(`operator: ${path} ${JSON.stringify(fields)}`);
    const asking = world.sluice.adminFetch(`/v1/admin/${path}`, {
      ...fields,
      reason: "simulation",
    });
    const response = await world.clock.within(20 * SECOND, asking);
    if (response?.ok) {
      world.tenantWork -= 1;
      return response.json();
    }
    demand(!response || response.status === 503, `${path} answered ${response?.status}.`);
    await world.clock.sleep(pauseMs);
  }
}

function post(world: World, { key, events }: TenantPost, idempotencyKey: string) {
  const headers = { authorization: `Bearer ${key}`, "idempotency-key": idempotencyKey };
  return ask(world, `/v1/ingest/${FEES}`, {
    method: "POST",
    headers,
    body: JSON.stringify(events),
  });
}

async function sendUntilTaken(world: World, sent: TenantPost, idempotencyKey: string) {
  world.tenantPosts.push(sent);
  for (let pauseMs = SECOND; !sent.requestId; pauseMs *= 2) {
    world.log(`${sent.tenant} posts ${idempotencyKey} ${JSON.stringify(sent.events)}`);
    const response = await post(world, sent, idempotencyKey);
    demand([202, 503, undefined].includes(response?.status), `A tenant got ${response?.status}.`);
    if (response?.ok) sent.requestId = (await response.json()).requestId;
    else await world.clock.sleep(pauseMs);
  }
  world.count("tenants' posts");
}

async function revokeAndTry(world: World, tenant: string): Promise<void> {
  const { key, keyId } = await issueKey(world, tenant);
  await insist(world, `keys/${keyId}/revoke`);
  // This isolate has seen the revocation, and a new one has not.
  world.redeploy();
  await world.clock.sleep(MINUTE);
  const events = [{ eventId: "stolen", account: "a0", amount: 7 }];
  const response = await post(world, { tenant, key, events }, "stolen");
  demand(response?.status !== 202, "A key was accepted a minute after its revocation.");
  if (response?.status === 401) world.count("revoked keys refused");
}

async function pauseTenant(world: World, tenant: string): Promise<void> {
  const subject = { kind: "source", name: FEES, tenant };
  if (await operate(world, "pause", subject)) world.count("tenants paused");
  await world.clock.sleep(world.random.int(0, 3 * MINUTE));
  await operate(world, "resume", subject);
}

export async function checkTenants(world: World): Promise<void> {
  const { sluice, tenantPosts, settings } = world;
  const byTenant = Map.groupBy(tenantPosts, ({ tenant }) => tenant);
  const events = [...byTenant].flatMap(([tenant, posts]) => {
    const distinct = new Map(
      posts.flatMap(({ events }) => events).map((one) => [one.eventId, one]),
    );
    return [...distinct.values()].map((event) => ({ tenant, ...event }));
  });
  const rows = [...Map.groupBy(events, ({ tenant, account }) => tenant + account).values()].map(
    (own) => ({
      tenant: own[0].tenant,
      account: own[0].account,
      total: own.reduce((sum, { amount }) => sum + amount, OPENING_FEE),
    }),
  );
  // A tenant that was parted from its ledger would have a row in each database.
  const stored = await world.sqlEverywhere("SELECT tenant, account, total FROM fees");
  demandEqual("The tenants' fees", inAnyOrder(stored), inAnyOrder(rows));
  const acted = world.calls.filter(({ destination, acted }) => destination === BILLER && acted);
  demandEqual(
    "The tenants' calls",
    inAnyOrder([...new Map(acted.map(({ key, body }) => [key, JSON.parse(body)])).values()]),
    inAnyOrder(events.map(({ tenant, eventId }) => ({ tenant, eventId }))),
  );
  for (const { tenant, key, requestId } of tenantPosts) {
    const statusFor = async (key) =>
      (
        await ask(world, `/v1/requests/${requestId}`, {
          headers: { authorization: `Bearer ${key}` },
        })
      ).status;
    const other = world.random.pick(tenantPosts.filter((one) => one.tenant !== tenant));
    demand((await statusFor(other.key)) !== 200, `${other.tenant} read a receipt of ${tenant}.`);
    demand(
      settings.retention || (await statusFor(key)) === 200,
      `${tenant} cannot read ${requestId}.`,
    );
  }
  const { concerns, alerts } = await sluice.admin("/v1/admin/status");
  demand(
    [...concerns, ...alerts].every(({ code, rule }) => (code ?? rule) !== "misplaced"),
    "Status finds somebody misplaced.",
  );
  world.count("runs with two databases");
}
