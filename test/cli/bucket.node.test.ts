import { gzipSync } from "node:zlib";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { ndjson, serve, startProject } from "../support/cli.ts";
import { TOKEN } from "../support/local-worker.ts";
import { reading } from "../support/samples.ts";
import { product } from "../support/shop.ts";

const { worker, run, json, write, rows, fireCron, stop } = await startProject();
afterAll(stop);

/** 120 such items are over 10 MiB. */
const pad = "é".repeat(45_000);
const catalogue = Array.from({ length: 120 }, (_, n) => ({ ...product(`p${n}`), pad }));
const refusal = (pattern) => ({ code: 1, stdout: "", stderr: expect.stringMatching(pattern) });

test("a snapshot over 10 MiB goes as one request, and comes back whole or not at all", async () => {
  const text = ndjson(catalogue.with(100, { pad }));
  write("large.ndjson.gz", gzipSync(`\n${text}`));

  const sent = await json("send large.ndjson.gz -s products");

  expect(sent).toMatchObject({ counts: { applied: 119 }, errors: [{ line: 102 }] });
  const [{ requestId }, another] = sent.requests;
  expect(another).toBeUndefined();
  const [again, download] = await Promise.all([
    json("send large.ndjson.gz -s products"),
    run(`payload ${requestId}`),
  ]);
  expect(again.requests).toMatchObject([{ requestId, alreadySent: true }]);
  expect(download.stdout === text.trimEnd()).toBe(true);

  const bucket = await worker.miniflare.getR2Bucket("PAYLOADS");
  await bucket.delete((await bucket.list()).objects.at(-1).key);
  expect(await run(`payload ${requestId}`)).toEqual(refusal(/error: .*broke off after \d/));
});

test("so does CSV, from a sender that has only its own token", async () => {
  const table = [Object.keys(catalogue[0]), ...catalogue.map(Object.values)];
  write("large.csv", table.map((cells) => `${cells.join(";")}\r\n`).join(""));
  write("sender.vars", "");

  const sent = await json(
    `send large.csv -s products --url ${worker.url} --env-file sender.vars -H`,
    `Authorization: Bearer ${TOKEN}`,
  );

  expect(sent).toMatchObject({ code: 0, counts: { received: 120 }, requests: [{ lastLine: 121 }] });
  expect(await rows("SELECT count(*) AS n FROM products")).toEqual([{ n: 120 }]);
});

test("a file that is too large is told the limit that applies to it", async () => {
  const answer = await fetch(new URL("/v1/admin/sources", worker.url), {
    headers: { authorization: `Bearer ${TOKEN}` },
  });
  const products = (await answer.json()).sources.find(({ name }) => name === "products");
  const withLimits = async (limits) => {
    const sources = [{ ...products, limits }];
    const server = await serve((_, __, response) => response.end(JSON.stringify({ sources })));
    onTestFinished(server.stop);
    return run(`send all.ndjson --url ${server.url} --env-file .dev.vars`);
  };
  write("all.ndjson", ndjson(catalogue));
  write("all.json", JSON.stringify(catalogue));

  const refusals = await Promise.all([
    run("send all.json -s products"),
    run("reconcile all.ndjson -s products"),
    withLimits({ file: null }),
    withLimits({ file: { bytes: 20 * 2 ** 20, items: 119 } }),
  ]);

  expect(refusals).toEqual([
    refusal(/JSON may have 10 MiB.*NDJSON, which may have 100 MiB and 1,000,000 items/),
    refusal(/may have 10 MiB and 25,000 items/),
    refusal(/may have 10 MiB.*if the Worker had a bucket/),
    refusal(/may have 20 MiB and 119 items/),
  ]);
});

// Last, since the Worker goes on believing in the outage for some seconds.
test("a send while D1 is away is shown as held, and its repeat never as applied", async () => {
  write("one.ndjson", ndjson([reading(0)]));
  const [first] = (await json("send one.ndjson -s readings")).requests;
  await worker.sql(
    "CREATE TRIGGER away BEFORE INSERT ON sluice_requests BEGIN SELECT raise(ABORT, 'away'); END",
  );
  const bucket = await worker.miniflare.getR2Bucket("PAYLOADS");
  const heldIds = async () =>
    (await bucket.list({ prefix: "sluice/spool/" })).objects.map(({ key }) => key.slice(-36));

  const held = await run("send one.ndjson -s readings --wait 0");
  expect(held).toMatchObject({ code: 3, stdout: expect.stringContaining("held in the bucket") });
  const [alias] = await heldIds();
  expect((await run(`requests ${alias}`)).stdout).toMatch(/Status +queued, and held in the bucket/);
  expect((await run("status")).stdout).toMatch(/NEEDS A LOOK.*Bucket +holds 1 request, /s);
  await worker.sql("ALTER TABLE sluice_monitor RENAME TO away");
  expect(await run("status")).toMatchObject({
    code: 2,
    stdout: expect.stringMatching(/D1 DOES NOT ANSWER.*Alerts +unknown.*Bucket +holds 1 request/s),
  });
  await worker.sql("ALTER TABLE away RENAME TO sluice_monitor");

  const waiting = json("send one.ndjson -s readings");
  await expect.poll(heldIds, { timeout: 30_000 }).toHaveLength(2);
  await worker.sql("DROP TRIGGER away");
  await fireCron();

  expect(await waiting).toMatchObject({
    code: 0,
    counts: { applied: 0, alreadySent: 1 },
    requests: [{ requestId: first.requestId }],
  });
  expect(await run(`requests ${alias}`)).toMatchObject({
    stdout: expect.stringContaining(first.requestId),
    stderr: expect.stringContaining("repeated an earlier request"),
  });
});
