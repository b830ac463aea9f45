import { sweep } from "./actors.ts";
import { HOUR } from "./clock.ts";
import { demand, demandEqual } from "./demand.ts";
import { testimonyOf } from "./witness.ts";
import type { World } from "./world.ts";

/** An object that became an orphan after the scan had passed it is found this much later. */
const RESCAN_PAUSE = 24 * HOUR;

/** Once orphans have had their time, the bucket holds the payloads that are retained, and no more. */
export async function checkBucket(world: World): Promise<void> {
  const { sluice } = world;
  demandEqual("The spool", await world.spooledKeys(), []);
  await world.clock.sleep(RESCAN_PAUSE);
  // The first ends the scan that is under way, and the second starts over.
  await sweep(world);
  await sweep(world);
  const pruned = sluice.logs.reduce((sum, { orphans = 0 }) => sum + orphans, 0);
  world.tally["orphans pruned"] = pruned;

  const retained = await sluice.sql(`
    SELECT id, objects FROM sluice_requests
    LEFT JOIN sluice_payloads ON request_seq = seq
    WHERE NOT payload_pruned
    ORDER BY seq`);
  const keys = retained.flatMap(({ objects }) => world.bucket.keysOf(objects ?? "[]"));
  const stored = (await sluice.objects()).filter((key) => !key.includes("/revoked"));
  demandEqual("The objects in the bucket", stored, keys.toSorted());

  for (const { requestId, body } of (await testimonyOf(world)).requests) {
    if (!retained.some(({ id }) => id === requestId)) continue;
    const response = await sluice.adminFetch(`/v1/admin/requests/${requestId}/payload`);
    demand((await response.text()) === body, `The payload of ${requestId} does not read as sent.`);
  }
}
