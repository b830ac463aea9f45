import { afterAll, expect, test } from "vitest";
import { ndjson, startProject } from "../support/cli.ts";

const { run, json, write, rows, stop } = await startProject();
afterAll(stop);

const saved = (orderId: string, customerId: string) => ({
  type: "order.saved",
  eventId: `e${orderId}`,
  orderId,
  customerId,
  version: 1,
  email: `${customerId}@example.com`,
  status: "new",
  lines: [],
});

const emails = async () => (await rows("SELECT email FROM orders ORDER BY id")).map((r) => r.email);

test("erase asks first, says what it erased and what it left, and can be lifted and repeated", async () => {
  write("orders.ndjson", ndjson([saved("1", "ann"), saved("2", "bob")]));
  await run("send orders.ndjson -s orders");
  const [unasked, misspelt, nobody] = await Promise.all([
    run("erase ann -r test"),
    run("erase Ann --dry-run"),
    run("lift-erasure bob -r test"),
  ]);
  expect(unasked).toMatchObject({ code: 1, stderr: expect.stringContaining("pass --yes") });
  expect(unasked.stdout).toContain("empty email in 1 row of orders");
  expect(misspelt.stdout).toContain("Nothing was found");
  expect(nobody.code).toBe(2);
  expect(await emails()).toEqual(["ann@example.com", "bob@example.com"]);

  const done = await run("erase -r test --yes --file", write("people.txt", "ann \r\n\r\n"));
  expect(done.code).toBe(0);
  expect(done.stdout).toMatch(/Rows with columns emptied +1\n.*Stuck deliveries cancelled +1/s);
  expect(await emails()).toEqual([null, "bob@example.com"]);

  const [hash] = /\b[\da-f]{32}\b/.exec(done.stdout);
  const [lifted] = await Promise.all([
    json(`lift-erasure --hashes ${hash} -r test`),
    run("send -s orders", write("broken.ndjson", `${ndjson([saved("3", "bob")])}{"customerId":\n`)),
  ]);
  expect(lifted).toEqual({ code: 0, lifted: 1 });
  const repeated = await run(`erase --hashes ${hash} -r test --yes`);
  expect(repeated).toMatchObject({ code: 2, stdout: expect.stringContaining("1 item too broken") });
});
