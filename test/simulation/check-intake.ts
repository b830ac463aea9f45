/** The model takes what was stored, in that order. This ties both to what senders did and saw. */
import { BUCKET_CALL_MS } from "./bucket-witness.ts";
import { demand, demandEqual } from "./demand.ts";
import type { World } from "./world.ts";

/** A write that reaches D1 goes to the end, unless a request there is this much newer. */
const OVERTAKING_MS = 500;

export async function checkIntake(world: World, testimony): Promise<void> {
  const { posted: requests, aliases } = testimony;
  const placeOf = (id: string) =>
    requests.findIndex(({ requestId }) => requestId === (aliases.get(id) ?? id));
  for (const post of world.posts) checkAnswer(post, requests, placeOf);
  checkNoneTooMany(world.posts, requests);
  checkSendersOrder(world.posts, placeOf);
  checkKeys(world.posts, testimony);
  if (!world.bucket) return;
  checkOrderOfReceipt(world, requests);
  for (const { askedFor, receipt } of world.receiptsSeen) {
    const { requestId, items } = requests[placeOf(askedFor)];
    demandEqual(
      `The receipt that was polled for ${askedFor}`,
      [receipt.requestId, receipt.counts.received],
      [receipt.isSpooled ? askedFor : requestId, items.length],
    );
  }
  for (const alias of aliases.keys()) await checkAlias(world, alias, requests[placeOf(alias)]);
}

function checkAnswer(post, requests, placeOf): void {
  const { requestId } = post.answer;
  if (!requestId) {
    const isTaken = requests.some((one) => hasKeyOf(post)(one) && one.body !== post.body);
    demand(isTaken, `The key ${post.idempotencyKey} got a 422, and no other body has it.`);
    return;
  }
  const stored = requests[placeOf(requestId)];
  demand(stored, `${requestId} was handed out, and leads to no request.`);
  demand(stored.body === post.body, `${requestId} has another payload: ${stored.body.trimEnd()}`);
}

/** Each try makes one request at most, however late its write lands and however often it is drained. */
function checkNoneTooMany(posts, requests): void {
  for (const [at, request] of requests.entries()) {
    const { requestId, source, body, receivedAt } = request;
    const isLike = (other) => other.source === source && other.body === body;
    const own = posts.filter(isLike).filter(({ sentAt }) => Math.floor(sentAt) <= receivedAt);
    demand(own.length > 0, `Nobody sent ${requestId}.`);
    const isOnlyOne = requests.findIndex((other) => other.requestId === requestId) === at;
    demand(isOnlyOne, `The payload of ${requestId} was stored twice.`);
    const tries = posts.filter(isLike).reduce((sum, post) => sum + post.tries, 0);
    const stored = requests.filter(isLike).length;
    demand(stored <= tries, `${tries} tries made ${stored} requests, such as ${requestId}.`);
  }
}

/** Posts that share a key and a body are one request, whose place may be that of any of them. */
function checkSendersOrder(posts, placeOf): void {
  const accepted = posts.filter(({ answer }) => answer.requestId);
  const spans = accepted.map((post) => {
    const copies = posts.filter((one) => one === post || isRepeatOf(post)(one));
    return {
      requestId: post.answer.requestId,
      from: Math.min(...copies.map(({ sentAt }) => sentAt)),
      to: Math.max(...copies.map(({ answer }) => answer.at)),
    };
  });
  for (const { requestId, from } of spans) {
    const passed = spans.find(
      (one) => one.to < from && placeOf(one.requestId) > placeOf(requestId),
    );
    demand(!passed, `${requestId} is ahead of ${passed?.requestId}, which was answered before it.`);
  }
}

/** One that a healthy bucket took at once has no write of its own, which could go to the end. */
function checkOrderOfReceipt({ bucket }: World, requests): void {
  for (const [at, { requestId, receivedAt }] of requests.entries()) {
    const wasOnlySpooled =
      bucket.spooledAt.get(requestId) === receivedAt &&
      bucket.wasHealthy(receivedAt, receivedAt + BUCKET_CALL_MS);
    const marginMs = wasOnlySpooled ? 0 : OVERTAKING_MS;
    const newer = requests.slice(0, at).find((other) => other.receivedAt > receivedAt + marginMs);
    demand(!newer, `${requestId} is behind ${newer?.requestId}, which was received after it.`);
  }
}

/** One request holds a key. Any other that came with it has another body, and is dead until a retry. */
function checkKeys(posts, { posted: requests, firstRetryAt }): void {
  for (const post of posts.filter(({ idempotencyKey }) => idempotencyKey)) {
    const holders = requests.filter(hasKeyOf(post));
    demandEqual(`The requests with the key ${post.idempotencyKey}`, holders.length, 1);
    const stored = requests.find(({ requestId }) => requestId === post.answer.requestId);
    if (!stored || stored === holders[0]) continue;
    demand(stored.isReuse, `${stored.requestId} reused a key, and was not a dead letter.`);
    demand(stored.body !== holders[0].body, `${stored.requestId} is dead, but only a repeat.`);
  }
  for (const { requestId, states } of requests.filter(({ isReuse }) => isReuse)) {
    const revival = states.find(({ status }) => status !== "dead");
    demand(!revival || revival.at > firstRetryAt, `${requestId} reused a key, and ran unasked.`);
  }
}

async function checkAlias(world: World, alias: string, { requestId }): Promise<void> {
  const idsAt = async (id: string) => {
    const response = await world.sluice.adminFetch(`/v1/requests/${id}`);
    return [response.status, (await response.json()).requestId];
  };
  demandEqual(`The receipt of the repeat ${alias}`, await idsAt(alias), await idsAt(requestId));
}

const hasKeyOf = (post) => (other) =>
  !!post.idempotencyKey &&
  other.idempotencyKey === post.idempotencyKey &&
  other.source === post.source;

const isRepeatOf = (post) => (other) => hasKeyOf(post)(other) && other.body === post.body;
