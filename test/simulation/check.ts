import { accountedFor, actualTables } from "../support/purchase-model.ts";
import { isBad, modelOf, rejectionOf } from "./model.ts";
import { testimonyOf } from "./witness.ts";
import { INJECTED_ERROR, type World } from "./world.ts";

/** Throws at the first promise that a world at rest has broken. */
export async function check(world: World): Promise<void> {
  const { requests, stamps } = await testimonyOf(world.sluice);
  const model = modelOf(requests);
  checkNothingThrew(world);
  checkAccepted(world.posts, requests);
  checkStamps(stamps);
  await checkTables(world.sluice, model);
  checkCalls(world.calls, model);
  for (const request of requests) checkRejections(request);
  for (const request of requests) await checkReceipt(world, request);
  checkFirstCopies(world, requests, model);

  const died = requests.filter(({ states }) => states.some(({ status }) => status === "dead"));
  const expired = requests.filter((r) => r.rejections.some(({ code }) => code === "wait_expired"));
  Object.assign(world.tally, {
    requests: requests.length,
    "requests that died": died.length,
    "requests whose wait ran out": expired.length,
  });
}

/** Sluice logs an error and carries on, so a retry would hide a bug that only throws at times. */
function checkNothingThrew({ errors, sluice }: World): void {
  if (errors.length > 0) throw errors[0];
  const failures = sluice.logs.filter(
    ({ event, reason }) => event.endsWith("_failed") && !INJECTED_ERROR.includes(reason),
  );
  demandEqual("Errors that no fault explains", failures, []);
}

/** The model takes what was stored, in that order. This ties both to what senders did and saw. */
function checkAccepted(posts, requests): void {
  const placeOf = ({ accepted }) => requests.findIndex((r) => r.requestId === accepted.requestId);
  for (const post of posts) {
    const stored = requests[placeOf(post)];
    demandEqual(`The payload of ${post.accepted.requestId}`, stored?.body, post.body);
    const earlier = posts.filter(({ accepted }) => accepted.at < post.sentAt);
    const isInOrder = earlier.every((other) => placeOf(other) < placeOf(post));
    demand(isInOrder, `${stored.requestId} is ahead of a request that was accepted before it.`);
  }
  for (const { requestId, source, body } of requests) {
    const wasSent = posts.some((post) => post.source === source && post.body === body);
    demand(wasSent, `Nobody sent ${requestId}.`);
  }
}

function checkStamps(stamps): void {
  for (const [row, notes] of stamps) {
    const fall = notes.findIndex(({ stamp }, at) => at > 0 && !(stamp >= notes[at - 1].stamp));
    demand(fall < 0, `The stamp of ${row} fell: ${notes[fall - 1]?.stamp}, ${notes[fall]?.stamp}`);
  }
}

async function checkTables(sluice, model): Promise<void> {
  const tables = {
    ...(await actualTables(sluice)),
    readings: await sluice.sql("SELECT device_id deviceId, at, value, label FROM readings"),
    wallets: await sluice.sql("SELECT id, balance FROM wallets"),
  };
  for (const [name, rows] of Object.entries(model.tables)) {
    demandEqual(`The table ${name}`, inAnyOrder(tables[name]), inAnyOrder(rows));
  }
}

/** A receiver that drops the repeats of a key has acted exactly once on all that it was owed. */
function checkCalls(calls, model): void {
  const actedOn = [...Map.groupBy(calls, ({ key }) => key)].map(([key, copies]) => {
    demand(new Set(copies.map(({ body }) => body)).size === 1, `The bytes of ${key} changed.`);
    return copies.some(({ acted }) => acted) ? JSON.parse(copies[0].body) : null;
  });
  demandEqual("The calls acted on", inAnyOrder(actedOn), inAnyOrder(model.calls));
}

/** The final retry would cover up a good item that took the blame for a bad one, or for an outage. */
function checkRejections({ requestId, items, rejections }): void {
  for (const { itemIndex, code } of rejections) {
    demandEqual(
      `Item ${itemIndex} of ${requestId} was rejected`,
      code,
      rejectionOf(items[itemIndex]),
    );
  }
}

async function checkReceipt(world: World, { requestId, items, states }): Promise<void> {
  for (const { cursor, counts } of states) {
    const addsUp =
      accountedFor({ counts }) === cursor && Object.values(counts).every((n) => n >= 0);
    demand(addsUp, `${requestId} once had ${JSON.stringify(counts)} for ${cursor} items.`);
  }
  const bad = items.flatMap((item, index) => (isBad(item) ? index : []));
  const status = bad.length === 0 ? "succeeded" : bad.length < items.length ? "partial" : "failed";
  const last = states.at(-1);
  demandEqual(`The end of ${requestId}`, [last?.status, last?.cursor], [status, items.length]);

  const response = await world.sluice.adminFetch(`/v1/requests/${requestId}`);
  if (response.status === 404 && world.settings.retention && status === "succeeded") {
    return world.count("receipts pruned");
  }
  demand(response.ok, `The receipt of ${requestId} is a ${response.status}.`);
  const receipt = await response.json();
  const { received, rejected, waiting, pending } = receipt.counts;
  demandEqual(
    `The receipt of ${requestId}`,
    [receipt.status, received, accountedFor(receipt), rejected, waiting + pending],
    [status, items.length, items.length, bad.length, 0],
  );
  const blamed = receipt.errors.map(({ index }) => index);
  demandEqual(`The errors of ${requestId}`, blamed, bad);
}

/** Of the copies of an event, exactly one is not a duplicate. None is a duplicate of itself. */
function checkFirstCopies({ settings }: World, requests, model): void {
  for (const [name, expected] of Object.entries(model.firstCopies)) {
    const counted = requests
      .filter(({ source }) => source === name)
      .map(({ states }) => states.at(-1).counts)
      .reduce(
        (sum, { applied = 0, unchanged = 0, stale = 0 }) => sum + applied + unchanged + stale,
        0,
      );
    // The id of an event that only writes rows is pruned, and a copy then runs again, harmlessly.
    const mayRunAgain = name === "purchases" && settings.retention && counted > expected;
    if (!mayRunAgain) demandEqual(`The ${name} that were not duplicates`, counted, expected);
  }
}

function inAnyOrder(rows: readonly unknown[]): unknown[] {
  return rows.toSorted((a, b) => (JSON.stringify(a) < JSON.stringify(b) ? -1 : 1));
}

function demandEqual(what: string, actual: unknown, expected: unknown): void {
  const [found, wanted] = [JSON.stringify(actual), JSON.stringify(expected)];
  demand(found === wanted, `${what}:\n  found    ${found}\n  expected ${wanted}`);
}

function demand(holds: boolean, complaint: string): void {
  if (!holds) throw new Error(complaint);
}
