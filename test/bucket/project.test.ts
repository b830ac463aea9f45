import { env } from "cloudflare:workers";
import { expect, test } from "vitest";
import { z } from "zod";
import { options } from "../../src/app/options.ts";
import { drill } from "../../src/drill/drill.ts";
import { bearer, createWorker, source } from "../../src/sluice.ts";
import { TestWorker } from "../../src/testing.ts";
import { startSluice } from "../support/harness.ts";
import { reading } from "../support/samples.ts";

const MIB = 2 ** 20;
const BODY = { bytes: 10 * MIB, items: 100_000 };
const FILE = { bytes: 100 * MIB, items: 1_000_000 };

const events = source({
  auth: bearer("INGEST_TOKEN"),
  cloudEvents: true,
  schema: z.object({}),
  handle: () => [],
});
const app = { ...options, sources: { ...options.sources, events } };

test.each([true, false])("each source's limits are told, with a bucket: %s", async (hasBucket) => {
  const sluice = await startSluice(app, { hasBucket, secrets: { GITHUB_WEBHOOK_SECRET: "s" } });
  const { sources } = await sluice.admin("/v1/admin/sources");
  const { paths } = await sluice.admin("/openapi.json");
  const toldOf = (name) => [
    sources.find((source) => source.name === name).limits,
    paths[`/v1/ingest/${name}`].post.description.match(/\d+ MiB and [\d,]+/g),
  ];
  const small = [{ body: BODY, file: null }, ["10 MiB and 100,000"]];
  const large = [{ body: BODY, file: FILE }, ["10 MiB and 100,000", "100 MiB and 1,000,000"]];
  const answerOf = async (name, body = "{}\n".padEnd(10 * MIB + 1)) =>
    (await sluice.post(name, body, { "content-type": "application/x-ndjson" })).text();

  expect(["readings", "github", "events"].map(toldOf)).toEqual([
    hasBucket ? large : small,
    small,
    small,
  ]);
  expect(await answerOf("github")).toMatch(/10 MiB.*checks a signature has this limit/);
  expect(await answerOf("events")).toMatch(/10 MiB.*takes CloudEvents has this limit/);
  if (hasBucket) return;
  expect(await answerOf("readings")).toMatch(/10 MiB.*With a bucket.*100 MiB/);
  expect(await answerOf("readings", "{}\n".repeat(100_001))).toMatch(
    /100,000 items.*With a bucket/,
  );
  expect(
    await (
      await sluice.post("readings", "a=1&".repeat(1001), {
        "content-type": "application/x-www-form-urlencoded",
      })
    ).text(),
  ).not.toContain("bucket");
});

test("the drill runs a Worker that names its bucket, and does not touch it", async () => {
  const sluice = await startSluice(options, { hasBucket: true });
  const body = JSON.stringify([reading(0)]).padEnd(70_000);
  const request = new Request("https://sluice.test", { method: "POST", body });

  const report = await drill(
    { ...options, bindings: { bucket: "FILES" } },
    { DB: env.DB, FILES: env.BUCKET },
    [{ source: "readings", request }],
  );

  expect(report).toMatchObject({ ok: true, value: { passed: true } });
  expect(await sluice.objects()).toEqual([]);
});

async function testWorkers(DB = env.DB) {
  await startSluice(options, { hasBucket: true });
  const worker = createWorker(options);
  const queue = { sendBatch() {} };
  const bindings = { DB, PAYLOADS: env.BUCKET, INGEST_QUEUE: queue, DELIVERY_QUEUE: queue };
  return () => new TestWorker(worker, { ...bindings, INGEST_TOKEN: "token" });
}

const readingOf = (value) => ({
  source: "readings",
  auth: bearer("INGEST_TOKEN"),
  body: [reading(0, { value })],
});

test("a TestWorker's write wins over that of an earlier one whose clock was moved on", async () => {
  const newTestWorker = await testWorkers();
  const first = newTestWorker();
  await first.advance(60_000);
  await first.ingest(readingOf(1));

  const { counts } = await newTestWorker().ingest(readingOf(2));

  expect(counts).toMatchObject({ applied: 1, stale: 0 });
});

test("a TestWorker runs a request to its end even if it went by way of the bucket", async () => {
  let wasSpooled = false;
  const newTestWorker = await testWorkers({
    prepare: (text) => env.DB.prepare(text),
    // D1 refuses every call until the request is in the bucket.
    async batch(statements) {
      wasSpooled ||= (await env.BUCKET.list()).objects.length > 0;
      if (!wasSpooled) throw new Error("D1_ERROR: Network connection lost.");
      return env.DB.batch(statements);
    },
  });

  expect(await newTestWorker().ingest(readingOf(1))).toMatchObject({ status: "succeeded" });
  expect(wasSpooled).toBe(true);
});
