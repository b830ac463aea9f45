import { afterAll, expect, test } from "vitest";
import { ndjson, startProject } from "../support/cli.ts";
import { changed, created } from "../support/samples.ts";

const { run, json, write, stop } = await startProject();
afterAll(stop);

test("trace shows what was said and the rows, and takes the ids that lists show", async () => {
  const others = Array.from({ length: 120 }, (_, n) => changed("7", n + 4, "refunded"));
  write("events.ndjson", ndjson([created("7"), ...others, changed("7", 200, "paid")]));
  await run("pause -d accounting -r test");
  await run("send events.ndjson -s purchases");

  const [requests, deliveries, sources] = await Promise.all(
    ["requests", "deliveries", "sources"].map(async (list) => (await run(list)).stdout),
  );
  const [requestId] = /\b[\da-f]{8}-[\da-f-]+/.exec(requests);
  const [key] = /\b[\da-f]{12,}\b/.exec(deliveries);
  expect(sources).toMatch(/purchases +the field schemaVersion +.*Accepted: 1, 2\./);
  expect((await run(`mark-delivered ${key} -r test`)).code).toBe(0);

  const [cut, whole, delivery, receipt] = await Promise.all([
    run(`trace ${requestId.slice(0, 8)} --limit 3`),
    run("trace 7 --limit 0"),
    run(`trace ${key.slice(0, 12)}`),
    json(`requests ${requestId}`),
  ]);
  expect(cut.stdout).toContain(requestId);
  expect(cut.stdout).toMatch(/said +\{.*"status":"refunded"/);
  expect(cut.stderr).toContain("There are more.");
  expect(whole.stdout).toMatch(/purchases id=7: .*status="paid"/);
  // Only an item of the second page names this row.
  expect(whole.stdout).toContain("bonus_balances customer_id=c1: points=25");
  expect(whole.stdout).toContain("Marked as delivered by operator at");
  expect(whole.stderr).toBe("");
  expect(delivery).toMatchObject({ code: 0, stdout: expect.stringContaining(`deliveries ${key}`) });
  expect(receipt.requestId).toBe(requestId);
});
