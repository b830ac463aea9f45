import { INGEST_TOKEN } from "../support/harness.ts";
import { bodyOf } from "./bodies.ts";
import { SECOND } from "./clock.ts";
import { demand } from "./demand.ts";
import type { Post } from "./workload.ts";
import type { World } from "./world.ts";

const SENDER_TIMEOUT = 10 * SECOND;

/** With a healthy bucket, an answer takes no longer, whatever D1 does. */
const PROMPT = 2.5 * SECOND;

/** A post as its sender saw it. */
export interface SentPost extends Post {
  body: string;
  sentAt: number;
  tries: number;
  /** Its 202, which has the id, or its 422. */
  answer?: { at: number; requestId?: string };
}

/** Posts until it has a 202, as a sender of webhooks does, or is told that its key is taken. */
export async function send(world: World, post: Post): Promise<void> {
  const { sluice, clock } = world;
  const { source, idempotencyKey } = post;
  const headers = idempotencyKey ? { "idempotency-key": idempotencyKey } : {};
  const sent: SentPost = { ...post, body: bodyOf(post), sentAt: sluice.now, tries: 0 };
  world.posts.push(sent);
  for (let pauseMs = SECOND; ; pauseMs *= 2) {
    world.log(`post ${source} ${idempotencyKey ?? "with no key"} ${sent.body.trimEnd()}`);
    sent.tries += 1;
    const startedAt = sluice.now;
    const isInStall = world.spells.isStalling(startedAt);
    // A new isolate must read the directory, for which no bucket stands in.
    const { placedSources } = world;
    const isPlaced = !world.settings.databases || placedSources.has(source);
    const init = { method: "POST", headers, body: sent.body };
    const response = await ask(world, `/v1/ingest/${source}`, init);
    const isAnswered = response?.status === 202 || response?.status === 422;
    if (isPlaced && world.bucket?.wasHealthy(startedAt, startedAt + PROMPT)) {
      const tookMs = sluice.now - startedAt;
      const complaint = `With a healthy bucket, a post got ${response?.status} after ${tookMs} ms.`;
      demand(isAnswered && tookMs <= PROMPT, complaint);
      if (isInStall) world.count("posts answered promptly in a database stall");
    }
    if (isAnswered) {
      placedSources.add(source);
      const { requestId } = await response.json();
      sent.answer = { at: sluice.now, requestId };
      world.log(`${response.status} ${requestId ?? ""}`);
      if (requestId && post.pollsAfterMs !== undefined) {
        world.spawn(post.pollsAfterMs, () => poll(world, requestId));
      }
      return;
    }
    demand(!response || response.status === 503, `A post got ${response?.status}.`);
    if (world.bucket && response) world.count("posts that neither D1 nor the bucket took");
    await clock.sleep(pauseMs);
  }
}

/** Sends each post only once it has the answer to the last, so their order is beyond doubt. */
export async function sendInTurn(world: World, posts: readonly Post[]): Promise<void> {
  for (const post of posts) {
    await world.clock.sleep(post.delayMs);
    await send(world, post);
  }
}

/** Asks for a receipt. An outage may keep it back, unless only a healthy bucket has the request. */
async function poll(world: World, requestId: string): Promise<void> {
  const { sluice, bucket } = world;
  const startedAt = sluice.now;
  const response = await ask(world, `/v1/requests/${requestId}`);
  world.log(`receipt of ${requestId}: ${response?.status}`);
  if (response?.ok) {
    const receipt = await response.json();
    world.receiptsSeen.push({ askedFor: requestId, receipt });
    return world.count(`receipts polled ${receipt.isSpooled ? "while spooled" : "from D1"}`);
  }
  const complaint = `In mid-run, the receipt of ${requestId} was a ${response?.status}.`;
  demand(!response || response.status === 503, complaint);
  const isSpooled = (await world.spooledKeys()).some((key) => key.endsWith(requestId));
  const inDatabase = await sluice.sql(
    "SELECT 1 FROM sluice_requests WHERE id = ?1 UNION SELECT 1 FROM sluice_aliases WHERE id = ?1",
    requestId,
  );
  const isHeld = isSpooled && inDatabase.length === 0;
  demand(!(isHeld && bucket.wasHealthy(startedAt, sluice.now)), complaint);
}

/** The answer does not wait for what the Worker does afterwards. Undefined if none comes in time. */
export function ask(
  world: World,
  path: string,
  init: RequestInit = {},
): Promise<Response | undefined> {
  const { worker, env } = world.sluice;
  const headers = { authorization: `Bearer ${INGEST_TOKEN}`, ...init.headers };
  const request = new Request(`https://sluice.test${path}`, { ...init, headers });
  const waitUntil = (work) => work.catch((error) => world.errors.push(error));
  return world.clock.within(SENDER_TIMEOUT, worker.fetch(request, env, { waitUntil }));
}
