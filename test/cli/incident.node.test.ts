import { expect, onTestFinished, test } from "vitest";
import { bundle } from "../support/bundle.ts";
import { ndjson, startProject } from "../support/cli.ts";

const PURCHASES = 900;
const PAID = 100;
const PATIENTLY = { timeout: 60_000, interval: 100 };

const events = Array.from({ length: PURCHASES }, (_, number) => {
  const purchase = { purchaseId: number, customerId: number % 10, amountMinor: 250 };
  const common = { ...purchase, schemaVersion: 2 };
  const created = { ...common, eventId: `c${number}`, type: "purchase.created", sequence: 1 };
  const paid = { ...common, eventId: `p${number}`, type: "purchase.status_changed", sequence: 2 };
  return number < PAID ? [created, { ...paid, status: "paid" }] : [created];
}).flat();

test("a bad deploy is noticed, found, repaired and proved right, and no effect doubles", async () => {
  const project = await startProject("test/cli/wrong-schema-worker.ts");
  onTestFinished(project.stop);
  const { worker, receiver, run, json, write, rows, fireCron } = project;
  const callsTo = (path: string) => receiver.calls.filter((call) => call.path === path);
  const alerts = () => callsTo("/alerts").map(({ body }) => body.alert);
  const alert = { rule: "dead_letters", subject: { kind: "source", name: "purchases" } };
  write("events.ndjson", ndjson(events));

  // A wrong schema rejects every event, and an alert arrives.
  const sent = await json("send events.ndjson -s purchases");
  expect(sent).toMatchObject({ code: 2, counts: { received: 1000, rejected: 1000 } });
  await fireCron();
  await expect.poll(alerts, PATIENTLY).toMatchObject([{ ...alert, state: "firing" }]);
  expect(await run("status")).toMatchObject({
    code: 2,
    stdout: expect.stringMatching(/1 FIRING.*dead_letters +purchases .* Source purchases has/s),
  });

  // The cause shows as one group, and a dry run shows that a retry would not help yet.
  const dead = await json("dead");
  expect(dead).toMatchObject({
    code: 2,
    groups: [{ name: "purchases", count: 1000, cause: expect.stringContaining("/currency") }],
  });
  const retry = `replay retry --group ${dead.groups[0].group}`;
  expect(await json(`${retry} --dry-run`)).toMatchObject({
    code: 2,
    preview: { items: 1000, sample: { outcomes: { applied: 0 } } },
  });

  // The schema is fixed. The retry does not start unasked, and then applies every event.
  await worker.deploy(await bundle("src/index.ts"));
  const unasked = await run(`${retry} -r fixed`);
  expect(unasked).toMatchObject({ code: 1, stderr: expect.stringContaining("pass --yes") });
  expect(await rows("SELECT * FROM sluice_replays")).toEqual([]);
  expect(await json(`${retry} -r fixed --yes`)).toMatchObject({
    code: 0,
    replay: { status: "finished", actor: "operator", outcomes: { applied: 1000, rejected: 0 } },
  });

  // Reconcile is clean, each payment is booked once, and the recovery alert arrives.
  expect(await json("reconcile events.ndjson -s purchases --table purchases")).toMatchObject({
    code: 0,
    clean: true,
    counts: { items: 1000 },
  });
  const deliveries = () => rows("SELECT status, count(*) AS n FROM sluice_deliveries GROUP BY 1");
  await fireCron();
  await expect.poll(deliveries, PATIENTLY).toEqual([{ status: "delivered", n: PAID + 2 }]);
  expect(alerts()).toMatchObject(["firing", "recovered"].map((state) => ({ ...alert, state })));
  expect(new Set(callsTo("/accounting").map(({ key }) => key)).size).toBe(PAID);
  expect((await run("status")).code).toBe(0);
  const books = async () => ({
    balances: await rows("SELECT points FROM bonus_balances ORDER BY customer_id"),
    entries: await rows("SELECT * FROM accounting_entries ORDER BY purchase_id"),
    purchases: await rows("SELECT * FROM purchases ORDER BY id"),
    deliveries: await deliveries(),
    calls: receiver.calls.length,
  });
  const before = await books();
  expect(before).toMatchObject({ balances: Array(10).fill({ points: 20 }), calls: PAID + 2 });
  expect(before.entries).toHaveLength(PAID);

  // Rebuilding everything refills the rows, changes no balance and makes no call.
  await worker.sql("UPDATE purchases SET amount_minor = 0");
  expect(await json("replay rebuild -r refill --yes")).toMatchObject({
    code: 0,
    replay: { status: "finished", done: { items: 1000 } },
  });
  expect((await run("replays")).stdout).toMatch(/rebuild +finished .*\n.* retry +finished/);
  await fireCron();
  expect(await books()).toEqual(before);
});
