import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { ndjson, startProject } from "../support/cli.ts";
import { TOKEN } from "../support/local-worker.ts";

const { worker, receiver, run, json, launch, write, rows, stop } = await startProject();
afterAll(stop);

const PATIENTLY = { timeout: 30_000, interval: 100 };
const AT = "2026-03-01T10:00:00Z";

async function call(path: string, body?: unknown, more = {}) {
  const response = await fetch(new URL(path, worker.url), {
    method: body ? "POST" : "GET",
    headers: { authorization: `Bearer ${TOKEN}`, "content-type": "application/json", ...more },
    body: typeof body === "object" ? JSON.stringify(body) : body,
  });
  return response.json();
}

const accept = async (source: string, body: unknown) =>
  (await call(`/v1/ingest/${source}`, body)).requestId;

const finish = (requestId: string) =>
  call(`/v1/requests/${requestId}`, undefined, { prefer: "wait=30" });

const ingest = async (source: string, body: unknown) => finish(await accept(source, body));

function payment(purchaseId: string) {
  const common = { purchaseId, customerId: "c", amountMinor: 500, schemaVersion: 2 };
  const paid = { type: "purchase.status_changed", status: "paid" };
  return [
    { ...common, eventId: `${purchaseId}-1`, sequence: 1, type: "purchase.created" },
    { ...common, eventId: `${purchaseId}-2`, sequence: 2, ...paid },
  ];
}

test("preview shows each line's rows and calls, and writes nothing", async () => {
  write("trial.ndjson", ndjson([...payment("trial"), { type: "purchase.created" }]));

  const { code, stdout } = await run("preview trial.ndjson -s purchases");

  expect(code).toBe(2);
  expect(stdout).toMatch(/^ +0 +1 +applied +upsert purchases id=trial: .*status="new"/m);
  expect(stdout).toContain('send to accounting: {"purchaseId":"trial","amountMinor":500}');
  expect(stdout).toContain("Would be 2 applied, 1 rejected.");
  expect(await rows("SELECT * FROM purchases WHERE id = 'trial'")).toEqual([]);
});

test("a rejected item is found, downloaded, edited and resubmitted", async () => {
  const body = `[ {"deviceId": 9007199254740993, "at": "${AT}", "value": "21,5"} ]`;
  const { requestId } = await ingest("readings", body);

  const [found, receipt, payload, item] = await Promise.all([
    run("requests -s readings --status failed --from 1h"),
    run(`requests ${requestId}`),
    run(`payload ${requestId}`),
    run(`payload ${requestId} 0`),
  ]);
  expect(found.stdout).toMatch(new RegExp(`${requestId} +readings +failed +1 rejected`));
  expect(receipt).toMatchObject({
    code: 2,
    stdout: expect.stringMatching(/^0 +invalid +\/value/m),
  });
  expect(payload.stdout).toBe(body);

  write("item.json", item.stdout.replace('"21,5"', "21.5"));
  write("broken.json", '{\n  "value": 21,5\n}');
  const [tried, unchanged, broken] = await Promise.all([
    run(`resubmit ${requestId} 0 -f item.json --dry-run`),
    run(`resubmit ${requestId} 0 --dry-run`),
    run(`resubmit ${requestId} 0 -f broken.json -r comma`),
  ]);
  expect(tried.stdout).toMatch(/^As edited, it would be applied.*\nupsert readings .*value=21.5/);
  expect([tried.code, unchanged.code, broken.code]).toEqual([0, 2, 1]);
  expect(broken.stderr).toContain("line 2, column 15");
  expect((await run(`resubmit ${requestId} 0 -f item.json -r comma`)).code).toBe(0);

  const key = `readings device_id=9007199254740993 at=${AT}`;
  const row = await run(`row ${key}`);
  expect(row.stdout).toMatch(new RegExp(`value=21.5[^]*${requestId}`));
  expect((await run(`reset-stamp ${key} -r frozen`)).code).toBe(0);
  expect(await rows("SELECT stamp FROM readings WHERE value = 21.5")).toEqual([{ stamp: null }]);
});

test("a retry says that it waits for a pause, and a receipt tells of repairs", async () => {
  const { requestId } = await ingest("readings", Array(2).fill({ deviceId: "held" }));
  const source = { kind: "source", name: "readings", reason: "x" };
  const discard = (index) =>
    call(`/v1/admin/requests/${requestId}/items/${index}/discard`, { reason: "x" });
  await call("/v1/admin/pause", source);
  await discard(1);

  const retry = await run(`replay retry --request ${requestId} -r again --yes`);
  const receipt = await run(`requests ${requestId}`);
  await discard(0);
  await call("/v1/admin/resume", source);

  const [{ scope }] = await rows("SELECT scope FROM sluice_replays WHERE reason = 'again'");
  expect(JSON.parse(scope), "It passed the confirmation").toHaveProperty("previewedAt");
  expect(retry.code).toBe(3);
  expect(retry.stdout).toMatch(/running, waits until readings is resumed.*0 of 1 item/s);
  expect(receipt.stdout).toMatch(/^0 .* queued .*\n1 .* discarded /m);
});

test("a group is listed across pages, and discarded only with a reason and consent", async () => {
  const items = Array(130).fill({ deviceId: "clockless", at: null, value: 1 });
  const { requestId } = await ingest("readings", items);
  const groups = async () =>
    (await call("/v1/admin/dead-letters")).groups.filter(({ cause }) => cause.includes("/at"));
  const { group } = (await json("dead -s readings")).groups[0];

  const [listed, unexplained, unasked] = await Promise.all([
    json(`dead ${group} --limit 0`),
    run(`discard -g ${group} --yes`),
    run(`discard -g ${group} -r junk`),
    run(`discard --request ${requestId} --item 0 -r junk`),
  ]);
  expect(listed.deadLetters.slice(-129).map(({ index }) => index)).toEqual(
    [...items.keys()].slice(1),
  );
  expect(unexplained).toMatchObject({ code: 1, stderr: expect.stringContaining("--reason") });
  expect(unasked).toMatchObject({ code: 1, stderr: expect.stringContaining("--yes") });
  expect(await groups()).toMatchObject([{ count: 129 }]);

  expect(await json(`discard -g ${group} -r junk --yes`)).toEqual({ code: 0, discarded: 129 });
  expect(await groups()).toEqual([]);
});

test("deliveries are marked delivered, resent under their key, or discarded", async () => {
  receiver.status = 400;
  const { deliveries } = await ingest("purchases", [...payment("a"), ...payment("b")]);
  const [marked, resent] = deliveries.map(({ key }) => key);
  const statuses = async () =>
    (await call("/v1/admin/deliveries")).deliveries.map(({ status }) => status);
  await expect.poll(statuses, PATIENTLY).toEqual(["dead", "dead"]);
  receiver.status = 200;
  receiver.calls.length = 0;

  const [list, one, dead] = await Promise.all([
    run("deliveries -d accounting --status dead"),
    run(`deliveries ${marked}`),
    json("dead -d accounting"),
  ]);
  expect(list.stdout).toMatch(new RegExp(`${resent} +accounting +dead +HTTP 400`));
  expect(one.stdout).toContain('{"purchaseId":"a","amountMinor":500}');
  expect((await run(`mark-delivered ${marked} -r booked`)).code).toBe(0);
  const resend = await json(`resend -g ${dead.groups[0].group} -r mended --yes`);

  expect(resend).toEqual({ code: 0, resent: 1, hasMore: false });
  await expect.poll(statuses, PATIENTLY).toEqual(["delivered", "delivered"]);
  expect(receiver.calls.map(({ key }) => key)).toEqual([resent]);

  expect((await run("pause -d accounting -r checking")).code).toBe(0);
  expect((await run(`resend ${resent} -r lost`)).code).toBe(0);
  expect((await run(`discard --delivery ${resent} -r found`)).code).toBe(0);
  expect((await run("resume -d accounting -r checked")).code).toBe(0);
  expect((await statuses()).sort()).toEqual(["delivered", "discarded"]);
  expect(receiver.calls).toHaveLength(1);
});

test("status and deliveries --blocked tell of an order key that is blocked", async () => {
  await rows(`
    INSERT INTO sluice_deliveries (key, destination, created_at, body, order_key, blocked)
    VALUES ('first', 'crm', 1, '{}', 'o1', 0), ('behind', 'crm', 1, '{}', 'o1', 1)`);

  const [status, blocked] = await Promise.all([run("status"), run("deliveries -d crm --blocked")]);

  expect(status.stdout).toMatch(/NEEDS A LOOK.*Order keys block 1 call.*^crm +not_configured/ms);
  expect(blocked.stdout).toMatch(/^crm +o1 +1 +first +queued/m);
  await rows("DELETE FROM sluice_deliveries WHERE destination = 'crm'");
});

test("a paused source waits, and tail shows each request once it has run", async () => {
  const tail = launch("tail -s readings --json");
  onTestFinished(() => void tail.kill());
  const lines = [];
  createInterface(tail.stdout).on("line", (line) => lines.push(JSON.parse(line)));
  await once(tail.stderr, "data");

  expect((await run("pause -s readings -r checking --actor on-call")).code).toBe(0);
  const requestId = await accept("readings", { deviceId: "held", at: AT, value: 1 });
  expect((await run("status")).stdout).toMatch(/^readings +paused +1 /m);
  expect((await run("resume -s readings -r checked")).code).toBe(0);

  expect((await finish(requestId)).status).toBe("succeeded");
  const sightings = () => lines.filter((line) => line.requestId === requestId);
  await expect.poll(sightings, PATIENTLY).toHaveLength(1);
  expect((await run("audit -n 2")).stdout).toMatch(
    /operator +resume +source readings +checked\n.* on-call +pause +source readings +checking/,
  );
});

test("no control character in a sender's text reaches the terminal", async () => {
  const text = "x\u001b[2J\u009b31m\r\u202Ey";
  const [created] = payment("noisy");
  const { requestId } = await ingest("purchases", { ...created, eventId: text, customerId: text });

  const [trace, row, asJson] = await Promise.all([
    run("trace noisy"),
    run("row purchases noisy"),
    run(`trace ${requestId} --json`),
  ]);

  for (const { stdout } of [trace, row, asJson]) {
    expect(stdout).toContain("x\\u001b[2J\\u009b31m");
    expect(stdout).toMatch(/^[ -~\n]+$/);
  }
  expect(JSON.parse(asJson.stdout).arrivals[0].eventId).toBe(text);
});

test("the manual names every command", async () => {
  const { stdout } = await run("--help");
  const commands = [...stdout.matchAll(/^ {2}([a-z-]{2,}) {2}/gm)].map(([, name]) => name);
  const manual = readFileSync("docs/cli.md", "utf8");

  expect(commands).toContain("replay");
  expect(commands.filter((name) => !manual.includes(`| \`${name}`) && name !== "help")).toEqual([]);
});

test("a change that did nothing says so", async () => {
  const { requestId } = await ingest("readings", { deviceId: "valueless", at: AT, value: {} });
  const { groups } = await json("dead -s readings");
  const { group } = groups.find(({ cause }) => cause.includes("/value"));
  expect((await run("resume -s readings -r again")).stdout).toContain("nothing was changed");
  await run("pause -s readings -r checking");
  onTestFinished(() => run("resume -s readings -r checked"));
  await call(`/v1/admin/requests/${requestId}/items/0/resubmit`, { reason: "again" });

  expect(await run(`discard -g ${group} -r junk --yes`)).toMatchObject({
    code: 2,
    stdout: "Discarded 0 dead letters.\n1 was left, queued to run again.\n",
  });
});

test("a receipt says that it has more deliveries, and --limit 0 lists them all", async () => {
  await call("/v1/admin/pause", { kind: "destination", name: "accounting", reason: "x" });
  const payments = Array.from({ length: 101 }, (_, at) => payment(`many-${at}`));
  const { requestId } = await ingest("purchases", payments.flat());

  const [cut, whole] = await Promise.all([
    run(`requests ${requestId}`),
    json(`requests ${requestId} --limit 0`),
  ]);

  expect(cut.stderr).toContain("There are more.");
  expect(whole.deliveries).toHaveLength(101);
});
