import { accountedFor } from "../support/purchase-model.ts";
import { demand, demandEqual } from "./demand.ts";
import type { World } from "./world.ts";

/** Each item ends as the model says, and its request's receipt tells the same. */
export async function checkReceipts(world: World, model): Promise<void> {
  for (const item of model.items) checkItem(item);
  for (const [request, items] of Map.groupBy(model.items, ({ request }) => request)) {
    checkCountsAddUp(request);
    await checkReceipt(world, request, items);
  }
}

/** Every run counts: the final retry would cover up a good item that took the blame for a bad one. */
function checkItem({ request, index, sent, runs, codesOf, ends }): void {
  const name = `Item ${index} of ${request.requestId}`;
  for (const { outcome, code, message, edit } of runs) {
    if (outcome !== "rejected") continue;
    const content = edit ? JSON.parse(edit) : sent;
    const complaint = `${name}, ${JSON.stringify(content)}, was rejected as ${code}: ${message}`;
    demand(codesOf(content).includes(code), complaint);
  }
  const end = endOf({ request, index, runs });
  demand(ends.includes(end), `${name} ended as ${end}, and not as ${ends.join(" or ")}.`);
}

function endOf({ request, index, runs }): string {
  if (index >= (request.states.at(-1)?.cursor ?? 0)) return "pending";
  const { outcome, code } = runs.at(-1) ?? {};
  if (outcome === "rejected") return code;
  return outcome === "waiting" || outcome === "ignored" ? outcome : "done";
}

export function checkCountsAddUp({ requestId, states }): void {
  for (const { cursor, counts } of states) {
    const addsUp =
      accountedFor({ counts }) === cursor && Object.values(counts).every((n) => n >= 0);
    demand(addsUp, `${requestId} once had ${JSON.stringify(counts)} for ${cursor} items.`);
  }
}

async function checkReceipt(world: World, { requestId, states, discard }, items): Promise<void> {
  const rejected = items.filter(({ runs }) => runs.at(-1)?.outcome === "rejected");
  const unfinished = items.filter(({ leftAs }) => leftAs === "waiting" || leftAs === "pending");
  const status = discard ? "dead" : statusOf(rejected.length, items.length);
  demandEqual(`The end of ${requestId}`, states.at(-1)?.status, status);

  const response = await world.sluice.adminFetch(`/v1/requests/${requestId}`);
  const mayBePruned = world.settings.retention && rejected.every(({ leftAs }) => leftAs);
  if (response.status === 404 && mayBePruned) return world.count("receipts pruned");
  demand(response.ok, `The receipt of ${requestId} is a ${response.status}.`);
  const receipt = await response.json();
  const { counts } = receipt;
  demandEqual(
    `The receipt of ${requestId}`,
    [receipt.status, counts.received, accountedFor(receipt)],
    [status, items.length, items.length],
  );
  demandEqual(
    `The rejected and unfinished items of ${requestId}`,
    [counts.rejected, counts.waiting + counts.pending],
    [rejected.length, unfinished.length],
  );
  const indexes = (list) => list.map(({ index }) => index);
  demandEqual(`The errors of ${requestId}`, indexes(receipt.errors), indexes(rejected));
}

function statusOf(rejected: number, received: number): string {
  if (rejected === 0) return "succeeded";
  return rejected < received ? "partial" : "failed";
}
