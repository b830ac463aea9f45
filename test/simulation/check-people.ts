/** The model of the sources that have subjects, with what erasure makes of their data. */
import { accountedFor } from "../support/purchase-model.ts";
import { sweep } from "./actors.ts";
import { ERASED_ITEM } from "./bodies.ts";
import { checkNothingThrew } from "./check.ts";
import { checkCountsAddUp } from "./check-receipts.ts";
import { MINUTE } from "./clock.ts";
import { settle } from "./converge.ts";
import { erasureCoverageOf } from "./coverage.ts";
import { demand, demandEqual, inAnyOrder } from "./demand.ts";
import { placesOfAny } from "./erasures.ts";
import { MAIL } from "./people-app.ts";
import { testimonyOf } from "./witness.ts";
import type { World } from "./world.ts";

/** The longest that a later item goes without a look, once its work is done. */
const LOOK_PAUSE = 5 * MINUTE;

export async function checkPeople(world: World): Promise<void> {
  await world.clock.sleep(LOOK_PAUSE);
  await sweep(world);
  await settle(world);
  const testimony = await testimonyOf(world);
  const requests = testimony.peopleRequests;
  const erased = world.erasures.flatMap(({ subjects }) => subjects);
  const items = requests.flatMap((request) =>
    request.items.map((item) => ({
      ...item,
      request,
      isErased: erased.includes(item.sent.person),
    })),
  );
  const events = eventsInEffect(items, testimony);

  checkNothingThrew(world);
  demandEqual(`What is left of ${erased}`, await placesOfAny(world, erased), []);
  await checkTables(world, items, events);
  checkMail(world, events, testimony);
  for (const request of requests) await checkRequest(world, request, erased);
  Object.assign(world.tally, await erasureCoverageOf(world, items, testimony));
}

/**
 * One copy of each event that must have taken effect. It is told only whether an erased subject's
 * event did, where that is open: each of its copies was stuck, and so may have been blanked.
 */
function eventsInEffect(items, { lastErasureAt }) {
  const sound = items.filter(({ sent }) => sent.eventId && sent.type !== "garbled");
  const wasStuck = ({ request, runs }) =>
    runs.some(({ outcome }) => outcome === "waiting") ||
    request.states.some(({ status, at }) => status === "dead" && at < lastErasureAt);
  const isApplied = ({ outcome }) => outcome === "applied";
  const wasApplied = ({ runs }) => runs.some(isApplied);
  return [...Map.groupBy(sound, ({ sent }) => sent.eventId).values()]
    .filter((copies) => !copies[0].isErased || !copies.every(wasStuck) || copies.some(wasApplied))
    .map((copies) => {
      // An operator may have edited a copy whose wait had run out.
      const { edit } = copies.flatMap(({ runs }) => runs).find(isApplied) ?? {};
      return { ...(edit ? JSON.parse(edit) : copies[0].sent), isErased: copies[0].isErased };
    });
}

async function checkTables({ sluice }: World, items, events): Promise<void> {
  const patrons = items.filter(({ sent, isErased }) => !sent.eventId && !isErased);
  const { paid = [], issued = [] } = Object.groupBy(events, ({ type }) =>
    type === "paid" ? "paid" : "issued",
  );
  const nameIn = (event) => (event && !event.isErased ? event.name : null);
  const expected = {
    patrons: [...new Map(patrons.map(({ sent }) => [sent.person, sent])).values()],
    dues: issued.map((event) => ({
      id: event.invoice,
      person: event.person,
      name: nameIn(event),
      payer: nameIn(paid.find(({ invoice }) => invoice === event.invoice)),
    })),
    effects: events.map(({ eventId }) => ({ id: eventId, times: 1 })),
  };
  for (const [name, rows] of Object.entries(expected)) {
    const found = (await sluice.sql(`SELECT * FROM ${name}`)).map(({ stamp, ...row }) => row);
    demandEqual(`The table ${name}`, inAnyOrder(found), inAnyOrder(rows));
  }
}

/** Each call goes whole and under one key. Only an erased subject's may be cancelled. */
function checkMail({ calls }: World, events, { discardedCalls }): void {
  const made = calls.filter(({ destination }) => destination === MAIL);
  const owed = events.filter(({ type }) => type === "mailed");
  const bodyOf = ({ eventId, name }) => JSON.stringify({ eventId, name });
  for (const { path, body } of made) {
    const isWhole = owed.some((event) => body === bodyOf(event) && path === `/${event.name}`);
    demand(isWhole, `No event is owed a call to ${path} with the body "${body}".`);
  }
  for (const event of owed) {
    const own = made.filter(({ body }) => body === bodyOf(event));
    demand(new Set(own.map(({ key }) => key)).size <= 1, `${event.eventId} was mailed twice.`);
    const wasCancelled = event.isErased && discardedCalls.some((one) => one.body === bodyOf(event));
    demand(wasCancelled || own.some(({ acted }) => acted), `${event.eventId} was never mailed.`);
  }
}

/** Its receipt adds up, and its payload is as it was sent, but for the erased subjects' items. */
async function checkRequest({ sluice, settings }: World, request, erased): Promise<void> {
  const { requestId, body, items } = request;
  checkCountsAddUp(request);
  const answer = await sluice.adminFetch(`/v1/requests/${requestId}`);
  if (answer.status === 404 && settings.retention) return;
  demand(answer.ok, `The receipt of ${requestId} is a ${answer.status}.`);
  const receipt = await answer.json();
  demandEqual(
    `The items of ${requestId} that were received, accounted for and pending`,
    [receipt.counts.received, accountedFor(receipt), receipt.counts.pending],
    [items.length, items.length, 0],
  );

  const payload = await sluice.adminFetch(`/v1/admin/requests/${requestId}/payload`);
  if (payload.status === 410 && settings.retention) return;
  const theirs = items.filter(({ sent }) => erased.includes(sent.person));
  const shared = theirs.reduce(
    (text, { sent }) => text.replace(JSON.stringify(sent), ERASED_ITEM),
    body,
  );
  const text = await payload.text();
  const isRight = text === (theirs.length < items.length ? shared : ERASED_ITEM);
  demand(isRight, `The payload of ${requestId} is ${text.trimEnd()}, and was ${body.trimEnd()}`);
}
