import { describe, expect, test } from "vitest";
import { z } from "zod";
import { HOUR_MS, SECOND_MS } from "../../src/base/time.ts";
import { target } from "../../src/sluice.ts";
import { failing, holding } from "../support/bindings.ts";
import { inserts } from "../support/calls.ts";
import { REASON, refusal, replay, sendToDie, some, startReplay } from "../support/operator.ts";
import { startThings, things, thingsApp } from "../support/things.ts";

const REPLAYS = "/v1/admin/replays";
const RETRY = { mode: "retry" };
const REBUILD = { mode: "rebuild" };
const SOURCE = { ...REASON, kind: "source", name: "things" };

const rows = target(things, { key: ["k"] });
const storing = (factor = 1) => thingsApp(({ k }) => rows.upsert({ k, a: factor }));
const refuseAll = thingsApp(() => [], { schema: z.never() });
const items = (keys) => [...keys].map((k) => ({ k }));
const keysOf = async (sluice, a = 1) =>
  (await sluice.sql("SELECT k FROM things WHERE a = ? ORDER BY k", a)).map(({ k }) => k).join("");

/** The scope with the confirmation of its dry run. */
async function preview(sluice, scope) {
  const { confirmation } = await sluice.admin(REPLAYS, { ...scope, dryRun: true });
  return { ...scope, ...REASON, confirmation };
}

async function withRejected(keys) {
  const sluice = await startThings(refuseAll);
  const { requestId } = await sluice.ingest("things", items(keys));
  return { sluice, requestId };
}

/** Leaves a request that was accepted first, and has not run, beside one that has. */
async function withStraggler(app) {
  const sluice = await startThings(app);
  await sluice.send("things", items("xyz"));
  const late = sluice.queues.take();
  await sluice.ingest("things", items("ab"));
  return { sluice, runStraggler: () => sluice.consume(late) };
}

describe("a confirmation", () => {
  test("leaves out what was posted after its preview", async () => {
    const { sluice } = await withRejected("ab");
    const confirmed = await preview(sluice, RETRY);
    await sluice.ingest("things", items("xyz"));
    sluice.deploy(storing());

    expect((await replay(sluice, confirmed)).total.items).toBe(2);
    expect(await keysOf(sluice)).toBe("ab");
  });

  test.each([
    ["rejected", RETRY, refuseAll],
    ["applied", REBUILD, storing()],
  ])("leaves out what was accepted before its preview and %s after it", async (_, scope, app) => {
    const { sluice, runStraggler } = await withStraggler(app);
    const confirmed = await preview(sluice, scope);
    sluice.advance(1);
    await runStraggler();
    sluice.deploy(storing(2));

    expect((await replay(sluice, confirmed)).done.items).toBe(2);
    expect(await keysOf(sluice, 2)).toBe("ab");
  });

  test("leaves out a request that died after its preview", async () => {
    const sluice = await startThings(storing());
    await sendToDie(sluice, "things", items("x"));
    await sendToDie(sluice, "things", items("a"));
    const confirmed = await preview(sluice, RETRY);
    await sluice.sql("UPDATE sluice_requests SET finished_at = ? WHERE seq = 1", sluice.now + 1);

    await replay(sluice, confirmed);
    expect(await keysOf(sluice)).toBe("a");
  });

  test("of a rebuild shows all the items of a request that is under way", async () => {
    const sluice = await startThings({ ...storing(), processing: { chunkItems: 1 } });
    await sluice.send("things", items("abc"));
    const hold = holding(inserts("things"), { skip: 1 });
    sluice.intercept = hold.intercept;
    const consumer = sluice.consume();
    await hold.reached;
    const { preview, confirmation } = await sluice.admin(REPLAYS, { ...REBUILD, dryRun: true });
    hold.release();
    await consumer;

    const { done } = await replay(sluice, { ...REBUILD, confirmation });
    expect([preview.items, done.items]).toEqual([3, 3]);
  });

  test("is refused if the clock cannot tell what its preview showed from what came after", async () => {
    const { sluice, runStraggler } = await withStraggler(refuseAll);
    const confirmed = await preview(sluice, RETRY);
    await runStraggler();

    expect(await refusal(sluice, REPLAYS, confirmed)).toBe("409 conflict");
  });

  test("is refused with other filters, or once nothing of it is left", async () => {
    const { sluice, requestId } = await withRejected("a");
    const confirmed = await preview(sluice, RETRY);
    await sluice.admin(`/v1/admin/requests/${requestId}/items/0/discard`, REASON);

    for (const slip of [REBUILD, { confirmation: "mine" }]) {
      expect(await refusal(sluice, REPLAYS, { ...confirmed, ...slip })).toBe("400 invalid_request");
    }
    expect(await refusal(sluice, REPLAYS, confirmed)).toBe("409 conflict");
    expect((await sluice.admin(REPLAYS)).replays).toEqual([]);
  });

  test("starts one replay, although its repeat overtakes it", async () => {
    const { sluice } = await withRejected("a");
    const confirmed = await preview(sluice, REBUILD);
    const hold = holding(inserts("sluice_replays"));
    sluice.intercept = hold.intercept;
    const slow = sluice.admin(REPLAYS, confirmed);
    await hold.reached;
    const { replayId } = (await sluice.admin(REPLAYS, confirmed)).replay;
    hold.release();

    expect(await slow).toMatchObject({ isRepeat: true, replay: { replayId } });
    expect((await sluice.admin(REPLAYS)).replays).toHaveLength(1);
    expect((await sluice.admin("/v1/admin/audit")).entries).toHaveLength(1);
  });

  test("can be repeated after a write that committed and threw, and then runs at once", async () => {
    const { sluice } = await withRejected("a");
    sluice.deploy(storing());
    const confirmed = await preview(sluice, RETRY);
    sluice.intercept = failing(inserts("sluice_replays"), { when: "after" });

    expect(await refusal(sluice, REPLAYS, confirmed)).toBe("503 unavailable");
    await replay(sluice, confirmed);
    expect(await sluice.admin(REPLAYS, confirmed)).toMatchObject({
      isRepeat: true,
      replay: { status: "finished", done: { items: 1 } },
    });
    expect((await sluice.admin(REPLAYS)).replays).toHaveLength(1);
  });
});

describe("a retry's progress", () => {
  async function look(sluice, show) {
    await sluice.runFor(2 * SECOND_MS, SECOND_MS);
    const { status, done, outcomes, waitsFor } = await show();
    return [status, done.items, some(outcomes), ...waitsFor];
  }
  const PAUSED = { source: "things", code: "paused", until: null };

  test("waits for a paused source, says so, and ends as soon as that is resumed", async () => {
    const { sluice, requestId } = await withRejected("abc");
    sluice.deploy(storing());
    await sluice.admin("/v1/admin/pause", SOURCE);
    const show = await startReplay(sluice, RETRY);

    expect(await look(sluice, show)).toEqual(["running", 0, { pending: 3 }, PAUSED]);
    await sluice.admin(`/v1/admin/requests/${requestId}/items/2/discard`, REASON);
    await sluice.runFor(HOUR_MS, HOUR_MS);
    expect(await look(sluice, show)).toEqual(["running", 0, { pending: 2, skipped: 1 }, PAUSED]);
    await sluice.admin("/v1/admin/resume", SOURCE);
    expect(await look(sluice, show)).toEqual(["finished", 2, { applied: 2, skipped: 1 }]);
  });

  test("counts the other sources meanwhile, and keeps that count when it is cancelled", async () => {
    const twice = ({ sources }) => ({ sources: { ...sources, others: sources.things } });
    const sluice = await startThings(twice(refuseAll));
    await sluice.ingest("things", items("ab"));
    await sluice.ingest("others", items("x"));
    sluice.deploy(twice(storing()));
    await sluice.admin("/v1/admin/pause", SOURCE);
    const show = await startReplay(sluice, RETRY);
    const outcomes = { applied: 1, pending: 2 };

    expect(await look(sluice, show)).toEqual(["running", 1, outcomes, PAUSED]);
    await sluice.admin(`${REPLAYS}/${(await show()).replayId}/cancel`, REASON);
    expect(await look(sluice, show)).toEqual(["cancelled", 1, outcomes]);
  });

  test.each([
    ["tried now", 2, { applied: 2 }],
    ["dead", 0, { pending: 2 }],
  ])("waits for a back-off until its request is %s", async (end, done, outcomes) => {
    const { sluice, requestId } = await withRejected("ab");
    sluice.deploy(storing());
    await sluice.sql("ALTER TABLE things RENAME TO gone");
    const show = await startReplay(sluice, RETRY);
    const waiting = await look(sluice, show);

    const until = (await sluice.receipt(requestId)).nextAttemptAt;
    expect(waiting).toEqual([
      "running",
      0,
      { pending: 2 },
      { ...PAUSED, code: "backed_off", until },
    ]);
    if (end === "dead") await sluice.runFor(3 * HOUR_MS, HOUR_MS);
    await sluice.sql("ALTER TABLE gone RENAME TO things");
    await sluice.admin("/v1/admin/try-now", SOURCE);
    expect(await look(sluice, show)).toEqual(["finished", done, outcomes]);
  });
});
