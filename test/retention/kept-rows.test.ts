import { expect, test } from "vitest";
import { DAY_MS } from "../../src/base/time.ts";
import { prune } from "../../src/retention/prune.ts";
import { START, startSluice } from "../support/harness.ts";
import { seedHistory } from "../support/history.ts";

const KEPT = 10_000;
const BEHIND = 3000;

/** Every row has the same time, which is the hardest case for a cursor. */
async function startWithOldHistory() {
  const sluice = await startSluice();
  await seedHistory(sluice, KEPT + BEHIND);
  await sluice.sql("DELETE FROM sluice_payloads");
  await sluice.sql("UPDATE sluice_requests SET payload_pruned = 1");
  sluice.now = START + 100 * DAY_MS;
  return sluice;
}

async function pruneTimes(sluice, times) {
  const costs = [];
  while (costs.length < times) costs.push(await sluice.measure(() => prune(sluice.context())));
  return costs;
}

const left = async (sluice, table) =>
  (await sluice.sql(`SELECT count(*) AS n, max(seq) AS last FROM sluice_${table}`))[0];

async function expectBoundedRound(sluice, table) {
  await pruneTimes(sluice, 6);
  expect(await left(sluice, table)).toEqual({ n: KEPT, last: KEPT });
  for (const { calls, rowsRead, rowsWritten } of await pruneTimes(sluice, 6)) {
    expect(calls).toBeLessThanOrEqual(5);
    expect(rowsRead).toBeLessThan(5000);
    expect(rowsWritten).toBeLessThanOrEqual(1);
  }
}

test("receipts behind held ones are pruned at a bounded cost, and the held ones later", async () => {
  const sluice = await startWithOldHistory();
  await sluice.sql(`UPDATE sluice_deliveries SET status = 'dead' WHERE seq <= ${KEPT}`);
  await expectBoundedRound(sluice, "requests");

  await pruneTimes(sluice, 2);
  await sluice.sql("UPDATE sluice_deliveries SET status = 'discarded'");
  await pruneTimes(sluice, 2);
  expect(await left(sluice, "requests")).toMatchObject({ n: 0 });
  expect(await sluice.sql("SELECT 1 FROM sluice_items")).toEqual([]);
});

test("so are deliveries behind old ones that finished lately", async () => {
  const sluice = await startWithOldHistory();
  await sluice.sql("DELETE FROM sluice_requests");
  await sluice.sql(`UPDATE sluice_deliveries SET finished_at = ${sluice.now} WHERE seq <= ${KEPT}`);
  await expectBoundedRound(sluice, "deliveries");

  await pruneTimes(sluice, 2);
  sluice.advance(91 * DAY_MS);
  await pruneTimes(sluice, 2);
  expect(await left(sluice, "deliveries")).toMatchObject({ n: 0 });
});
