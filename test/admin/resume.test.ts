import { expect, test } from "vitest";
import { HOUR_MS, MINUTE_MS } from "../../src/base/time.ts";
import { startSluice } from "../support/harness.ts";
import { REASON } from "../support/operator.ts";
import { INGEST } from "../support/queues.ts";
import { reading } from "../support/samples.ts";

const SOURCE = { ...REASON, kind: "source", name: "readings" };

/** Copies of one queued request, with no message in the queue. */
async function startWithBacklog(count: number, { dueInMs = 6 * HOUR_MS, paused = true } = {}) {
  const sluice = await startSluice();
  await sluice.send("readings", reading());
  sluice.queues.take();
  await sluice.sql(`
    WITH RECURSIVE numbers (n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM numbers WHERE n < ${count})
    INSERT INTO sluice_requests (id, source, received_at, item_count, size_bytes, layout, headers)
    SELECT 'copy' || n, source, received_at - n / 7, item_count, size_bytes, layout, headers
    FROM numbers, sluice_requests`);
  await sluice.sql(`
    INSERT INTO sluice_payloads (request_seq, part, text)
    SELECT seq, part, text FROM sluice_requests, sluice_payloads WHERE seq > 1`);
  await sluice.sql("UPDATE sluice_requests SET due_at = ?", sluice.now + dueInMs);
  if (paused) await sluice.admin("/v1/admin/pause", SOURCE);
  return sluice;
}

/** Empties the queue. It consumes the messages for backlogs, and returns the ids in the others. */
async function followBacklog(sluice, { copies = 1, costs = [] } = {}) {
  const ids = [];
  while (sluice.queues.messages.length > 0) {
    for (const message of sluice.queues.messages.splice(0)) {
      if (message.body.kind === "request") {
        ids.push(message.body.id);
        continue;
      }
      const consumers = Array.from({ length: copies }, () => () => sluice.consume([message]));
      costs.push(await sluice.measure(() => Promise.all(consumers.map((run) => run()))));
    }
  }
  return ids;
}

const unfinished = async (sluice) =>
  (await sluice.sql("SELECT count(*) AS n FROM sluice_requests WHERE status <> 'succeeded'"))[0].n;

test("a resume drains a backlog with no cron", async () => {
  const sluice = await startWithBacklog(2100);
  await sluice.admin("/v1/admin/resume", SOURCE);
  await sluice.drain();
  expect(await unfinished(sluice)).toBe(0);
  expect(await sluice.sql("SELECT 1 FROM sluice_backlogs")).toEqual([]);
});

test("each request is sent once, in steps that do not grow with the backlog", async () => {
  const sluice = await startWithBacklog(20_000);
  const costs = [await sluice.measure(() => sluice.admin("/v1/admin/resume", SOURCE))];
  const ids = await followBacklog(sluice, { costs });

  expect([ids.length, new Set(ids).size, costs.length]).toEqual([20_000, 20_000, 20]);
  for (const { calls, rowsRead, rowsWritten } of costs) {
    expect(calls).toBeLessThanOrEqual(4);
    expect(rowsRead).toBeLessThan(15_000);
    expect(rowsWritten).toBeLessThan(2100);
  }
});

test("a repeated message sends no page twice", async () => {
  const sluice = await startWithBacklog(3500);
  await sluice.admin("/v1/admin/resume", SOURCE);
  expect(await followBacklog(sluice, { copies: 3 })).toHaveLength(3500);
});

test("the sweep replaces the message for the next page if it is lost", async () => {
  const sluice = await startWithBacklog(3500);
  await sluice.admin("/v1/admin/resume", SOURCE);
  sluice.queues.messages = [];
  sluice.advance(MINUTE_MS);
  await sluice.tick();
  expect(new Set(await followBacklog(sluice)).size).toBe(3500);
});

test("a second pause stops it, and the next resume starts over", async () => {
  const sluice = await startWithBacklog(3500);
  await sluice.admin("/v1/admin/resume", SOURCE);
  await sluice.admin("/v1/admin/pause", SOURCE);
  sluice.advance(MINUTE_MS);
  await sluice.tick();
  expect(await followBacklog(sluice)).toHaveLength(1000);

  await sluice.admin("/v1/admin/resume", SOURCE);
  expect(await followBacklog(sluice)).toHaveLength(3500);
});

test("a resume does not bring a retry forward, and the sweep sends it on time", async () => {
  const sluice = await startWithBacklog(2);
  const notBefore = sluice.now + 5 * MINUTE_MS;
  await sluice.sql(`UPDATE sluice_requests SET status = 'retrying', not_before = ${notBefore}`);
  await sluice.admin("/v1/admin/resume", SOURCE);
  expect(sluice.queues.messages).toEqual([]);
  await sluice.runFor(5 * MINUTE_MS);
  expect(await unfinished(sluice)).toBe(0);
});

test("one tick replaces all the messages that an outage lost", async () => {
  const sluice = await startWithBacklog(5000, { dueInMs: 0, paused: false });
  await sluice.tick();
  expect(new Set(await followBacklog(sluice)).size).toBe(5000);
});

test("but only a page of them while the queue holds any", async () => {
  const sluice = await startWithBacklog(5000, { dueInMs: 0, paused: false });
  sluice.queues.push(INGEST, { v: 1, kind: "request", id: "copy2", generation: 0 });
  await sluice.tick();
  expect(await followBacklog(sluice)).toHaveLength(2001);
});
