import { once } from "node:events";
import { gzipSync } from "node:zlib";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { ndjson, serve, startProject } from "../support/cli.ts";
import { TOKEN } from "../support/local-worker.ts";
import { product } from "../support/shop.ts";

const { worker, run, json, launch, write, rows, stop } = await startProject();
afterAll(stop);

function readings(deviceId: string, count: number) {
  const at = (minute: number) => new Date(minute * 60_000).toISOString();
  return Array.from({ length: count }, (_, value) => ({ deviceId, at: at(value), value }));
}

const totalsOf = async (deviceId: string) =>
  (
    await rows(
      `SELECT count(*) AS count, sum(value) AS sum FROM readings WHERE device_id = '${deviceId}'`,
    )
  )[0];

const requestCount = async () => (await rows("SELECT count(*) AS n FROM sluice_requests"))[0].n;

/** Stands before the Worker, and spoils each ingest call as `faultOf` says. */
async function faultyLine(faultOf: (call: number) => number | "cut" | undefined) {
  const keys = [];
  const line = await serve(async ({ url, method, headers: given }, body, response) => {
    const { "content-length": _, ...headers } = given;
    const fault = method === "POST" && faultOf(keys.push(headers["idempotency-key"]));
    if (typeof fault === "number") return response.writeHead(fault, { "retry-after": "1" }).end();
    const answer = await fetch(new URL(url, worker.url), { method, headers, body: body || null });
    const text = await answer.text();
    if (fault === "cut") return response.destroy();
    const replayed = answer.headers.get("idempotent-replayed");
    response.writeHead(answer.status, replayed ? { "idempotent-replayed": replayed } : {});
    response.end(text);
  });
  onTestFinished(line.stop);
  return { flags: `--url ${line.url} --env-file .dev.vars`, keys };
}

test("a large file goes in several requests, its last line wins, and a rerun doubles nothing", async () => {
  const items = readings("large", 6500);
  write("large.ndjson", ndjson([...items, { ...items[0], value: 0.5 }]));

  const first = await json("send large.ndjson -s readings");

  expect(first).toMatchObject({ code: 0, errors: [], counts: { received: 6501, pending: 0 } });
  expect(first.counts.applied + first.counts.stale).toBe(6501);
  expect(first.requests.map(({ lastLine }) => lastLine)).toEqual([2000, 4000, 6000, 6501]);
  expect(await totalsOf("large")).toEqual({ count: 6500, sum: (6499 * 6500) / 2 + 0.5 });

  const before = await requestCount();
  const again = await run("send large.ndjson -s readings");
  expect(again.code).toBe(0);
  expect(again.stdout).toContain("6,501 items for readings, in 4 requests");
  expect(again.stdout).toContain("4 of 4 requests had been accepted before");
  expect(await requestCount()).toBe(before);
});

test("a file that comes back after another applies nothing, until --again", async () => {
  const [reading] = readings("back", 1);
  write("a.ndjson", ndjson([{ ...reading, value: 1 }]));
  write("b.ndjson", ndjson([{ ...reading, value: 2 }]));
  await run("send a.ndjson -s readings");
  await run("send b.ndjson -s readings");

  const { stdout } = await run("send a.ndjson -s readings");
  expect(stdout).toMatch(/Nothing was sent anew.*--again/s);
  expect(stdout).not.toMatch(/applied/i);
  // A repeat is known as one even when this run had to try twice.
  const { flags } = await faultyLine((call) => (call === 1 ? "cut" : undefined));
  const repeat = await json(`send a.ndjson -s readings ${flags}`);
  expect(repeat.counts).toMatchObject({ received: 1, applied: 0, alreadySent: 1 });
  expect((await totalsOf("back")).sum).toBe(2);

  const again = await json("send a.ndjson -s readings --again");
  expect(again.counts).toMatchObject({ applied: 1, alreadySent: 0 });
  expect((await totalsOf("back")).sum).toBe(1);
});

test("a 503 and a lost answer are retried under the same key", async () => {
  const { flags, keys } = await faultyLine((call) => ({ 1: 503, 3: "cut" })[call]);
  write("retried.ndjson", ndjson(readings("retried", 2001)));
  const before = await requestCount();

  const sum = await json(`send retried.ndjson -s readings ${flags}`);

  expect(sum).toMatchObject({ code: 0, counts: { received: 2001, applied: 2001 } });
  expect(keys).toEqual([keys[0], keys[0], keys[2], keys[2]]);
  expect(await requestCount()).toBe(before + 2);
});

test("a send that is stopped half-way says where, and the same command finishes it", async () => {
  const { flags } = await faultyLine((call) => (call === 2 ? 403 : undefined));
  write("halted.ndjson", ndjson(readings("halted", 2001)));

  const halted = await run(`send halted.ndjson -s readings ${flags}`);
  expect(halted).toMatchObject({ code: 1, stderr: expect.stringContaining("at line 2001") });

  const sum = await json(`send halted.ndjson -s readings ${flags}`);
  expect(sum).toMatchObject({ code: 0, counts: { received: 2001, applied: 1, alreadySent: 2000 } });
  expect(sum.requests.map(({ alreadySent }) => alreadySent)).toEqual([true, false]);
});

test("a JSON document is split inside its envelope, and big integers stay exact", async () => {
  const records = [...readings("document", 2000), ...readings("BIG", 1)];
  const document = JSON.stringify({ batch: 7, records }, null, 2);
  write("document.json", document.replace('"BIG"', "9007199254740993"));

  const sum = await json("send document.json -s readings");

  expect(sum).toMatchObject({ code: 0, counts: { received: 2001, applied: 2001 } });
  expect(sum.requests).toHaveLength(2);
  expect((await totalsOf("9007199254740993")).count).toBe(1);
});

test("bad lines are named as an editor counts them, and hold up no others", async () => {
  const [good, bad, last] = readings("mixed", 3);
  const lines = [good, "", { ...bad, value: "high" }, '{"cut', last].map((line) =>
    typeof line === "string" ? line : JSON.stringify(line),
  );
  write("mixed.txt", `\uFEFF${lines.join("\r\n")}`);

  const { code, stdout } = await run("send mixed.txt -s Readings");

  expect(code).toBe(2);
  expect(stdout).toMatch(/^3 +invalid +\/value /m);
  expect(stdout).toMatch(/^4 +invalid_json /m);
  expect(await totalsOf("mixed")).toEqual({ count: 2, sum: 2 });
});

test("work that is stored but not finished exits with 3, also from standard input", async () => {
  const early = { eventId: "early", type: "purchase.status_changed", schemaVersion: 2 };
  const purchase = { purchaseId: 1, sequence: 2, customerId: 1, amountMinor: 1, status: "sent" };
  const child = launch("send - -s purchases --wait 0");
  child.stdin.end(ndjson([{ ...early, ...purchase }]));

  expect(await once(child, "close")).toEqual([3, null]);
  expect(await rows("SELECT 1 FROM sluice_requests WHERE source = 'purchases'")).toHaveLength(1);
});

test("a file or a source that cannot work is refused before anything is sent", async () => {
  const text = ndjson(readings("refused", 3000));
  write("latin.ndjson", Buffer.from(`${text}{"deviceId":"café"}`, "latin1"));
  const before = await requestCount();

  const refusals = {
    "send latin.ndjson -s readings": "is not UTF-8",
    [`send ${write("empty.ndjson", "\n")} -s readings`]: "has no items",
    "send latin.ndjson -s reading": "has: readings, purchases, github",
    "send latin.ndjson -s github": "provider has signed",
  };
  for (const [command, cause] of Object.entries(refusals)) {
    expect(await run(command)).toMatchObject({ code: 1, stderr: expect.stringContaining(cause) });
  }
  expect(await requestCount()).toBe(before);
});

test("the local server's tokens go to no other server", async () => {
  const seen = [];
  const other = await serve(({ headers }, _body, response) =>
    response.end(`${seen.push(headers)}`),
  );
  onTestFinished(other.stop);

  const refused = await run(`send - -s readings --url ${other.url}`);

  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining("No admin token") });
  expect(seen).toEqual([]);
});

test("a gzipped CSV file goes in several requests, and each rejection has its line in the file", async () => {
  const lines = readings("table", 4500).map(({ at, value }) => `table;${at};${value};"a\r\nb"`);
  lines[4400] = "table;ragged";
  const text = `Pumps\r\n\r\nDevice ID;At;Value;Label\r\n${lines.join("\r\n")}`;
  write("table.csv.gz", gzipSync(text));

  const sent = await json("send table.csv.gz -s readings");

  expect(sent).toMatchObject({ code: 2, counts: { received: 4500, applied: 4499 } });
  expect(sent.requests).toHaveLength(3);
  expect(sent.errors).toMatchObject([
    { line: 8804, message: expect.stringMatching(/^Line 8804 has 2 cells/) },
  ]);
  expect(await totalsOf("table")).toEqual({ count: 4499, sum: (4499 * 4500) / 2 - 4400 });
});

test("preview and reconcile read CSV, in the encoding that -H names", async () => {
  const text = "deviceId\tat\tvalue\nsøndre\t2026-03-01T10:00:00Z\t1\n";
  write("export.txt", Buffer.from(text, "latin1"));
  const latin = ["-H", "Content-Type: text/csv; charset=windows-1252"];
  const [preview, reconciled] = await Promise.all([
    json("preview export.txt -s readings", ...latin),
    json("reconcile export.txt -s readings --missing lost.tsv", ...latin),
  ]);
  expect(preview.items).toMatchObject([{ line: 2, outcome: "applied" }]);
  expect(reconciled.counts).toMatchObject({ missing: 1 });
  await json("send lost.tsv -s readings");
  expect(await totalsOf("søndre")).toEqual({ count: 1, sum: 1 });
});

test("a workbook and a missing column are each refused in one message", async () => {
  write("book.xlsx", Buffer.from("504b0304ff", "hex"));
  write("narrow.csv", "deviceId,at\na,b\nc,d\n");
  const before = await requestCount();
  const [book, narrow] = await Promise.all(
    ["book.xlsx", "narrow.csv"].map((name) => run(`send ${name} -s readings`)),
  );
  expect(book).toMatchObject({ code: 1, stderr: expect.stringContaining("Excel workbook") });
  expect(narrow).toMatchObject({ code: 1, stderr: expect.stringContaining("no column for value") });
  expect(await requestCount()).toBe(before);
});

test("send finds a token's place under a base path, splits nested lists and passes headers on", async () => {
  const nested = await startProject("test/cli/nested-worker.ts");
  onTestFinished(nested.stop);
  const entry = ["a", "b"].map((id) => ({ id, changes: readings(id, 1500) }));
  entry[1].changes[1400].value = "wrong";
  nested.write("nested.json", JSON.stringify({ entry }, null, 1));
  const send = (site) =>
    nested.json(
      `send nested.json --url ${nested.worker.url.origin}/inbox`,
      "-H",
      `X-Site: ${site}`,
    );

  await send("north");
  const sent = await send("south");

  expect(sent).toMatchObject({ counts: { applied: 2999 }, errors: [{ line: 14_511 }] });
  expect(await nested.rows("SELECT label, count(*) AS n FROM readings GROUP BY 1")).toEqual([
    { label: "south a", n: 1500 },
    { label: "south b", n: 1499 },
  ]);

  nested.write("wide.json", JSON.stringify({ entry, pad: "x".repeat(100_000) }));
  const wide = await nested.run(`send wide.json --url ${nested.worker.url.origin}/inbox`);
  expect(wide).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("text around its nested"),
  });
});

test("a snapshot goes as one request, even with only a sender's token, and a hold is decided", async () => {
  const catalogue = (count) => ndjson(Array.from({ length: count }, (_, n) => product(`p${n}`)));
  const send = (count) => json(`send ${write("all.ndjson", catalogue(count))} -s products`);
  write("sender.vars", "");

  expect((await send(2200)).requests).toMatchObject([{ snapshot: { deleted: 0 } }]);
  const asSender = await json(
    `send ${write("fewer.ndjson", catalogue(2100))} -s products --url ${worker.url} --env-file sender.vars -H`,
    `Authorization: Bearer ${TOKEN}`,
  );
  expect(asSender).toMatchObject({ code: 0, requests: [{ snapshot: { deleted: 100 } }] });

  const { code, requests } = await send(1);
  expect([code, requests[0].snapshot.status]).toEqual([2, "held"]);
  expect((await run("snapshots")).stdout).toContain("lacks 2099 of the 2100 rows");
  await run(`confirm-snapshot ${requests[0].requestId} -r meant`);
  await expect
    .poll(() => rows("SELECT id FROM products LIMIT 2"), { timeout: 30_000 })
    .toEqual([{ id: "p0" }]);
});
