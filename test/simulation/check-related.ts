import { RELATED_SOURCES } from "./app.ts";
import { demand, demandEqual, inAnyOrder } from "./demand.ts";
import type { World } from "./world.ts";

/** What must hold for the sources of cart-app.ts. */
export async function checkRelated(world: World, { requests, stockAdded }, model): Promise<void> {
  if (!requests.some(({ source }) => RELATED_SOURCES.includes(source))) return;
  for (const [name, expected] of Object.entries(model.relatedTables)) {
    const rows = (await world.sluice.sql(`SELECT * FROM ${name}`)).map(({ stamp, ...row }) => row);
    demandEqual(`The table ${name}`, inAnyOrder(rows), inAnyOrder(expected));
  }
  checkWaits(model.items.filter(({ sent }) => sent.cartId));
  const snapshots = requests.filter(({ source }) => source === "stock");
  for (const request of snapshots) checkSnapshot(world, request);
  demandEqual(
    "The rows that snapshots count as deleted",
    snapshots.reduce((sum, { states }) => sum + states.at(-1).snapshot.deleted, 0),
    stockAdded - model.relatedTables.stock.length,
  );
}

/**
 * The sweep would cover up a missed wake-up, minutes later. Stock is left out: its lookup gives a
 * key, and an item whose key turns up between its two reads waits for the next turn.
 */
function checkWaits(items): void {
  const waits = items.flatMap(({ runs }) => runs).filter(({ outcome }) => outcome === "waiting");
  for (const { requestId, index, waitsFor, goods } of waits) {
    const [table, , [sku]] = JSON.parse(waitsFor);
    const wasThere = table === "goods" && goods.includes(sku);
    demand(!wasThere, `Item ${index} of ${requestId} began to wait for ${sku}, which was there.`);
  }
}

/** The model takes the dismissals that were stored. This ties them to what operators asked. */
function checkSnapshot({ verdicts }: World, { requestId, states, items }): void {
  const { status } = states.at(-1).snapshot;
  const wasAsked = (verdict: string) =>
    verdicts.some((one) => one.requestId === requestId && one.verdict === verdict);
  const ends = [
    "superseded",
    (items.length > 0 || wasAsked("confirm")) && "done",
    wasAsked("dismiss") && "dismissed",
  ];
  demand(ends.includes(status), `The snapshot of ${requestId} ended as ${status}.`);
}
