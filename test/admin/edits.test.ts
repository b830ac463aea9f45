import { describe, expect, test } from "vitest";
import { z } from "zod";
import { indentJson, isSameJson } from "../../src/base/json.ts";
import { bearer, destination, replySource, source } from "../../src/sluice.ts";
import { holding } from "../support/bindings.ts";
import { inserts } from "../support/calls.ts";
import { INGEST_TOKEN, startSluice } from "../support/harness.ts";
import { deadLetterGroups, REASON, refusal, replay, some } from "../support/operator.ts";
import { changed, created } from "../support/samples.ts";

const MENDED = created("p1");
const BROKEN = created("p1", { amountMinor: "n/a" });

async function withRejected(body = [BROKEN]) {
  const sluice = await startSluice();
  const { requestId } = await sluice.ingest("purchases", body);
  const path = `/v1/admin/requests/${requestId}/items/0`;
  const bodyOf = (edit, more) => ({
    ...REASON,
    edit: typeof edit === "object" ? JSON.stringify(edit) : edit,
    ...more,
  });
  const resubmit = (edit, more = {}) => sluice.admin(`${path}/resubmit`, bodyOf(edit, more));
  const refused = (edit, more = {}) => refusal(sluice, `${path}/resubmit`, bodyOf(edit, more));
  const run = async (edit) => {
    await resubmit(edit);
    await sluice.drain();
    return sluice.admin(path);
  };
  return { sluice, requestId, path, resubmit, refused, run };
}

describe("an edit", () => {
  test.each([
    ["type", { ...MENDED, type: "purchase.craeted" }, "its type is none of purchase.created,"],
    ["key", changed("p7", 2, "paid"), "needs a row of purchases"],
  ])("with a mistyped %s stays a dead letter, and can be edited again", async (_, typo, cause) => {
    const { sluice, resubmit, run } = await withRejected();
    const error = { code: "edit_without_effect", message: expect.stringContaining(cause) };

    const { preview } = await resubmit(typo, { dryRun: true });
    expect(preview).toMatchObject({ outcome: "rejected", error });
    expect(await run(typo)).toMatchObject({ outcome: "rejected", error });
    const retry = await sluice.admin("/v1/admin/replays", { mode: "retry", dryRun: true });
    expect(retry.preview.sample.errors).toMatchObject([error]);
    expect(some((await replay(sluice, { mode: "retry" })).outcomes)).toEqual({ rejected: 1 });
    expect(await deadLetterGroups(sluice)).toMatchObject([{ count: 1 }]);
    expect(await run(MENDED)).toMatchObject({ outcome: "applied" });
    expect(await deadLetterGroups(sluice)).toEqual([]);
  });

  test.each([
    ["duplicate", MENDED],
    ["stale", created("p1", { eventId: "newer", sequence: 2 })],
  ])("that is %s closes its item, as its dry run foretells", async (outcome, meanwhile) => {
    const { sluice, resubmit, run } = await withRejected();
    await sluice.ingest("purchases", meanwhile);

    expect((await resubmit(MENDED, { dryRun: true })).preview).toMatchObject({ outcome, rows: [] });
    expect(await run(MENDED)).toMatchObject({ outcome });
    expect(await deadLetterGroups(sluice)).toEqual([]);
  });

  test("is tried by a dry run that needs no reason, and writes and sends nothing", async () => {
    const { sluice, resubmit, refused } = await withRejected();
    let answer = null;
    const usage = await sluice.measure(async () => {
      answer = await resubmit(MENDED, { dryRun: true, reason: undefined });
    });

    expect([usage.rowsWritten, sluice.queues.messages]).toEqual([0, []]);
    expect(answer).toMatchObject({
      status: "failed",
      preview: { outcome: "applied", isEdited: true, rows: [{ table: "purchases" }] },
    });
    expect(await refused(MENDED, { reason: undefined })).toBe("400 invalid_request");
  });

  test("is called one in the audit log only if it changes the value that runs", async () => {
    const { sluice, run } = await withRejected();
    const other = { ...BROKEN, amountMinor: "still not" };
    const spaced = (item) => JSON.stringify(item, null, 2).replaceAll("\n", "\r\n");
    const stored = [];
    for (const edit of [spaced(BROKEN), other, spaced(other), undefined, BROKEN]) {
      stored.push((await run(edit)).edit !== null);
    }

    const { entries } = await sluice.admin("/v1/admin/audit");
    const edited = entries.toReversed().map(({ details }) => details.isEdited);
    expect(edited).toEqual([false, true, false, false, true]);
    expect(stored).toEqual([false, true, true, true, false]);
  });

  test("that is not JSON is refused with the line and column as it was typed", async () => {
    const { sluice, path } = await withRejected();
    const edit = '\r\n{\r\n  "a": 1,\r\n  }';
    const response = await sluice.adminFetch(`${path}/resubmit`, { ...REASON, edit });

    expect((await response.json()).detail).toMatch(/line 4, column 3: a trailing comma/);
  });

  test.each([
    ["discard", REASON],
    ["resubmit", { ...REASON, edit: '{"theirs":1}' }],
  ])("with `ifRevision` yields to a %s, even one that lands as it commits", async (verb, body) => {
    const { sluice, path, resubmit, refused } = await withRejected();
    const ifRevision = (await sluice.admin(path)).revision;
    const hold = holding(inserts("sluice_audit"));
    sluice.intercept = hold.intercept;
    const racing = refused(MENDED, { ifRevision });
    await hold.reached;
    await sluice.admin(`${path}/${verb}`, body);
    const theirs = await sluice.admin(path);
    hold.release();

    expect(await racing).toBe("409 conflict");
    expect(await refused(MENDED, { ifRevision })).toBe("409 conflict");
    expect(await sluice.admin(path)).toEqual(theirs);
    await resubmit(MENDED, { ifRevision: theirs.revision });
    expect(await sluice.admin(path)).toMatchObject({ isDue: true, discardedAt: null });
  });
});

test("JSON is indented and compared without touching a value", () => {
  const text = String.raw`{"b":[0.1234567890123456789012,1e400,-0,1.50,{ },[]],"2":"\u00e9 \",:{\\","b":null}`;
  const indented = indentJson(text);

  expect(indented).toMatch(/^{\n {2}"b": \[\n {4}0\.1234567890123456789012,\n {4}1e400,\n/);
  expect(indented.replace(/\n */g, "").replaceAll('": ', '":')).toBe(text.replace("{ }", "{}"));
  expect(isSameJson('{"a":1e400,"b":"é"}', '{ "b": "\\u00e9",\r\n"a": 1e400 }')).toBe(true);
  for (const other of ["0.10000000000000000001", "0.10", '"0.1"', '"number 0.1"']) {
    expect(isSameJson("0.1", other), other).toBe(false);
  }
});

describe("a receipt", () => {
  test("tells its sender of repairs, but not who made them or what an edit says", async () => {
    const { sluice, requestId, run } = await withRejected(Array(4).fill(BROKEN));
    const items = `/v1/admin/requests/${requestId}/items`;
    await run({ ...BROKEN, note: "between us" });
    await sluice.admin(`${items}/1/discard`, { ...REASON, actor: "between us" });
    await sluice.admin(`${items}/2/resubmit`, REASON);
    const headers = { authorization: `Bearer ${INGEST_TOKEN}` };
    const text = await (await sluice.fetch(`/v1/requests/${requestId}`, { headers })).text();

    expect(JSON.parse(text).errors.map(({ code, pointer, message, ...rest }) => rest)).toEqual([
      { index: 0, isEdited: true },
      { index: 1, isDiscarded: true },
      { index: 2, isDue: true },
      { index: 3 },
    ]);
    expect(text).not.toContain("between us");
  });

  function startCaller() {
    const answers = replySource({ schema: z.any(), handle: () => [] });
    const api = destination({ url: "API_URL", unsigned: true, replies: answers });
    const events = source({
      auth: bearer("INGEST_TOKEN"),
      schema: z.any(),
      event: { id: "id" },
      handle: ({ calls }) =>
        Array.from({ length: calls }, (_, n) => api.send({}, { name: `n${n}` })),
    });
    const app = { sources: { events, answers }, destinations: { api } };
    return startSluice(app, { secrets: { API_URL: "https://api.test/" } });
  }

  test("leads to all of its deliveries, even past a page that ends within an item", async () => {
    const sluice = await startCaller();
    await sluice.admin("/v1/admin/pause", { ...REASON, kind: "destination", name: "api" });
    const body = Array.from({ length: 34 }, (_, id) => ({ id, calls: 3 }));
    const first = await sluice.ingest("events", body);
    const rest = await sluice.receipt(
      `${first.requestId}?deliveriesAfter=${first.nextDeliveriesAfter}`,
    );

    expect([first.deliveries.length, rest.nextDeliveriesAfter]).toEqual([100, undefined]);
    expect(new Set([...first.deliveries, ...rest.deliveries].map(({ key }) => key)).size).toBe(102);
    expect(rest.deliveries).toHaveLength(2);
  });

  test("of a reply names the delivery that it answers", async () => {
    const sluice = await startCaller();
    sluice.outbound = async () => Response.json({});
    const receipt = await sluice.ingest("events", { id: 1, calls: 1 });
    const [{ key, reply }] = receipt.deliveries;

    expect((await sluice.receipt(reply.requestId)).replyTo).toEqual({ key });
    expect(receipt).not.toHaveProperty("replyTo");
  });
});
