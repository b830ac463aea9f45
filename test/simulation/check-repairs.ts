import { demand } from "./demand.ts";
import type { World } from "./world.ts";

/** The model takes the edits and discards that were stored. This ties them to what operators asked. */
export function checkRepairs(world: World, requests, discardedCalls): void {
  for (const request of requests) {
    checkResubmits(world, request);
    checkDiscards(world, request);
  }
  for (const { key, statusBefore } of discardedCalls) {
    const wasAsked = world.discards.some(({ kind }) => kind === "delivery");
    demand(wasAsked && statusBefore === "dead", `The ${statusBefore} ${key} was discarded.`);
  }
}

function checkResubmits({ resubmits }: World, { requestId, items }): void {
  for (const { index, sent, repairs } of items) {
    const name = `item ${index} of ${requestId}`;
    const asked = resubmits.filter((one) => one.requestId === requestId && one.index === index);
    const stored = repairs.filter(({ isDiscard }) => !isDiscard);
    for (const { edit } of stored) {
      const wasAsked = asked.some((one) => edit === null || one.edit === edit);
      demand(wasAsked, `Nobody resubmitted ${name} as ${edit}.`);
    }
    for (const { edit } of asked.filter(({ isConfirmed }) => isConfirmed)) {
      // An edit that equals what was sent is stored as none.
      const expected = edit === JSON.stringify(sent) ? null : edit;
      const wasStored = stored.some((one) => edit === undefined || one.edit === expected);
      demand(wasStored, `The resubmit of ${name} as ${edit} was confirmed, and not stored.`);
    }
  }
}

function checkDiscards({ discards }: World, { requestId, source, discard, items }): void {
  const groups = discards.filter(({ name }) => name === source);
  if (discard) {
    const wasAsked = groups.some(({ kind }) => kind === "request");
    demand(wasAsked, `Nobody discarded ${requestId}.`);
    return;
  }
  const discarded = items.flatMap(({ repairs }) => repairs).filter(({ isDiscard }) => isDiscard);
  for (const { index, cause, wasDue } of discarded) {
    const wasAsked = groups.some((group) => group.kind === "item" && group.cause === cause);
    demand(wasAsked, `Nobody discarded item ${index} of ${requestId}.`);
    demand(!wasDue, `Item ${index} of ${requestId} was discarded while it was due to run again.`);
  }
}
