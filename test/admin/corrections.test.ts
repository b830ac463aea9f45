import { describe, expect, test } from "vitest";
import { z } from "zod";
import { DAY_MS, HOUR_MS, MINUTE_MS } from "../../src/base/time.ts";
import { target } from "../../src/sluice.ts";
import { failing, holding } from "../support/bindings.ts";
import { inserts } from "../support/calls.ts";
import { ADMIN_TOKEN, startSluice } from "../support/harness.ts";
import {
  deadLetterGroups,
  REASON,
  refusal,
  replay,
  sendToDie,
  startReplay,
} from "../support/operator.ts";
import { SIGNING_SECRET, startOrders, status } from "../support/orders.ts";
import { changed, created, deleted, reading } from "../support/samples.ts";
import { startThings, things, thingsApp } from "../support/things.ts";

const BAD = reading(1, { value: "n/a" });
const edit = (item) => ({ ...REASON, edit: JSON.stringify(item) });
const itemPath = ({ requestId }, index) => `/v1/admin/requests/${requestId}/items/${index}`;
const readingValues = async (sluice) =>
  (await sluice.sql("SELECT value FROM readings ORDER BY at")).map(({ value }) => value);
const passRetention = (sluice) => sluice.runFor(15 * DAY_MS, 15 * DAY_MS);

describe("every change", () => {
  /** One of everything that can be corrected. */
  async function startIncident() {
    const secrets = { ACCOUNTING_URL: "https://books.test/", ACCOUNTING_SECRET: SIGNING_SECRET };
    const sluice = await startSluice(undefined, { secrets });
    sluice.outbound = async () => status(400);
    const paid = ["p1", "p2", "p3"].flatMap((id) => [created(id), changed(id, 2, "paid")]);
    const { deliveries } = await sluice.ingest("purchases", paid);
    const keys = deliveries.map(({ key }) => key);
    const partial = await sluice.ingest("readings", [BAD, BAD, BAD]);
    const dead = await sendToDie(sluice, "readings", reading());
    const { replayId } = await (await startReplay(sluice, { mode: "rebuild" }))();
    const [{ kind, name, cause }] = await deadLetterGroups(sluice, "?kind=item");
    const changes = [
      ["resubmit", `${itemPath(partial, 0)}/resubmit`, edit(reading(1))],
      ["discard", `${itemPath(partial, 1)}/discard`],
      ["discard", "/v1/admin/dead-letters/discard", { kind, name, cause }],
      ["discard", `/v1/admin/requests/${dead}/discard`],
      ["resend", `/v1/admin/deliveries/${keys[0]}/resend`],
      ["mark_delivered", `/v1/admin/deliveries/${keys[1]}/mark-delivered`],
      ["discard", `/v1/admin/deliveries/${keys[2]}/discard`],
      ["reset_stamp", "/v1/admin/rows/reset-stamp", { table: "purchases", key: "p1" }],
      ["pause", "/v1/admin/pause", { kind: "source", name: "readings" }],
      ["resume", "/v1/admin/resume", { kind: "source", name: "readings" }],
      ["cancel_replay", `/v1/admin/replays/${replayId}/cancel`],
      ["replay", "/v1/admin/replays", { mode: "retry" }],
    ];
    return { sluice, changes };
  }

  test("is refused without a reason, and with one is in the audit log with who and when", async () => {
    const { sluice, changes } = await startIncident();
    for (const [action, path, body] of changes) {
      for (const reason of [undefined, " \n"]) {
        const written = sluice.usage.rowsWritten;
        const response = await sluice.adminFetch(path, { ...body, reason });
        expect([response.status, sluice.usage.rowsWritten], path).toEqual([400, written]);
        expect((await response.json()).detail).toMatch(/^reason: /);
      }
      sluice.advance(1000);
      await sluice.admin(path, { ...body, reason: `For ${path}`, actor: "on-call" });
      const at = new Date(sluice.now).toISOString();
      expect((await sluice.admin("/v1/admin/audit?limit=1")).entries).toMatchObject([
        { action, at, actor: "on-call", reason: `For ${path}` },
      ]);
    }
  });

  test("is not made if its audit row cannot be written", async () => {
    const { sluice, changes } = await startIncident();
    const tables = ["requests", "items", "deliveries", "pauses", "replays"].map(
      (t) => `sluice_${t}`,
    );
    const everything = () =>
      Promise.all([...tables, "purchases"].map((name) => sluice.sql(`SELECT * FROM ${name}`)));
    for (const [, path, body] of changes) {
      const before = await everything();
      await sluice.sql("ALTER TABLE sluice_audit RENAME TO away");
      expect(await refusal(sluice, path, { ...body, ...REASON })).toBe("503 unavailable");
      await sluice.sql("ALTER TABLE away RENAME TO sluice_audit");
      expect(await everything(), path).toEqual(before);
      await sluice.admin(path, { ...body, ...REASON });
      expect(await everything(), path).not.toEqual(before);
    }
  });

  test("that loses a race leaves no audit row", async () => {
    const sluice = await startSluice();
    const receipt = await sluice.ingest("readings", BAD);
    const hold = holding(inserts("sluice_audit"));
    sluice.intercept = hold.intercept;
    const discarding = refusal(sluice, `${itemPath(receipt, 0)}/discard`, REASON);
    await hold.reached;
    await sluice.admin(`${itemPath(receipt, 0)}/resubmit`, edit(reading(1)));
    await sluice.drain();
    hold.release();

    expect(await discarding).toBe("409 conflict");
    expect((await sluice.admin("/v1/admin/audit")).entries).toMatchObject([{ action: "resubmit" }]);
  });

  test("that commits and then throws points to the audit log, and is carried through", async () => {
    const sluice = await startSluice();
    const receipt = await sluice.ingest("readings", BAD);
    sluice.intercept = failing(inserts("sluice_audit"), { when: "after" });
    const response = await sluice.adminFetch(`${itemPath(receipt, 0)}/resubmit`, edit(reading(1)));

    expect(await response.json()).toMatchObject({
      status: 503,
      detail: expect.stringMatching(/audit log/),
    });
    expect((await sluice.admin("/v1/admin/audit")).entries).toMatchObject([{ action: "resubmit" }]);
    await sluice.runFor(MINUTE_MS);
    expect((await sluice.receipt(receipt.requestId)).status).toBe("succeeded");
  });

  test("keeps a cause that quotes the payload out of the audit log", async () => {
    const sluice = await startThings(
      thingsApp(({ email }) => {
        throw new Error(`No account for ${email}`);
      }),
    );
    await sluice.ingest("things", { email: "private@example.com" });
    const [{ kind, name, cause }] = await deadLetterGroups(sluice);
    await replay(sluice, { mode: "retry", cause });
    await sluice.admin("/v1/admin/dead-letters/discard", { ...REASON, kind, name, cause });
    const { entries } = await sluice.admin("/v1/admin/audit");

    expect(cause).toMatch(/private/);
    expect(JSON.stringify([entries, sluice.logs])).not.toMatch(/private/);
    expect(entries[0].details).toMatchObject({ kind, cause: "handler_error", count: 1 });
  });

  test("may come as curl -d sends it", async () => {
    const sluice = await startSluice();
    const post = (body) =>
      sluice.fetch("/v1/admin/pause", {
        method: "POST",
        headers: {
          authorization: `Bearer ${ADMIN_TOKEN}`,
          "content-type": "application/x-www-form-urlencoded",
        },
        body,
      });

    const body = JSON.stringify({ ...REASON, kind: "source", name: "Readings" });
    expect(await (await post(`\uFEFF${body}\r\n`)).json()).toMatchObject({ paused: true });
    for (const broken of ["{", undefined]) expect((await post(broken)).status).toBe(400);
  });
});

describe("resubmit", () => {
  test("runs the edit in the item's place, keeps the payload, and a rebuild uses the edit", async () => {
    const sluice = await startSluice();
    const receipt = await sluice.ingest("readings", [BAD, reading(2, { value: "n/a" })]);
    await sluice.ingest("readings", reading(2, { value: 20 }));
    await sluice.admin(`${itemPath(receipt, 0)}/resubmit`, edit(reading(1, { value: 10 })));
    await sluice.admin(`${itemPath(receipt, 1)}/resubmit`, edit(reading(2, { value: 99 })));
    await sluice.drain();

    expect(await sluice.receipt(receipt.requestId)).toMatchObject({
      status: "succeeded",
      counts: { applied: 1, stale: 1, rejected: 0 },
    });
    expect(await sluice.admin(itemPath(receipt, 0))).toMatchObject({
      text: JSON.stringify(BAD),
      edit: JSON.stringify(reading(1, { value: 10 })),
      outcome: "applied",
    });
    await sluice.sql("DELETE FROM readings");
    await replay(sluice, { mode: "rebuild" });
    expect(await readingValues(sluice)).toEqual([10, 20]);
  });

  test("mends a broken line, and keeps every digit", async () => {
    const rows = target(things, { key: ["k"] });
    const sluice = await startThings(thingsApp(({ k }) => rows.upsert({ k: String(k) })));
    const headers = { "content-type": "application/x-ndjson" };
    const receipt = await sluice.ingest("things", '{"k":1}\n{"k":9007199254740993\n', headers);
    const text = '\uFEFF{\r\n  "k": 9007199254740993\r\n}\r\n';
    await sluice.admin(`${itemPath(receipt, 1)}/resubmit`, { ...REASON, edit: text });
    await sluice.drain();

    expect(await sluice.sql("SELECT k FROM things")).toEqual([
      { k: "1" },
      { k: "9007199254740993" },
    ]);
  });

  test("an edited event takes effect once, whichever form its sender sends again", async () => {
    const sluice = await startSluice();
    const mended = changed("p1", 2, "paid");
    const broken = { ...mended, amountMinor: "n/a" };
    const receipt = await sluice.ingest("purchases", [created("p1"), broken]);
    await sluice.admin(`${itemPath(receipt, 1)}/resubmit`, edit(mended));
    await sluice.drain();
    const balances = await sluice.sql("SELECT * FROM bonus_balances");

    expect(await sluice.ingest("purchases", [mended, broken])).toMatchObject({
      counts: { duplicate: 1, rejected: 1 },
      errors: [{ index: 1, code: "conflict" }],
    });
    expect(balances).toHaveLength(1);
    expect(await sluice.sql("SELECT * FROM bonus_balances")).toEqual(balances);
  });

  test("refuses broken JSON, an item that took effect, and a pruned payload", async () => {
    const sluice = await startSluice();
    const receipt = await sluice.ingest("readings", [reading(), BAD]);
    const resubmit = (index, body) => refusal(sluice, `${itemPath(receipt, index)}/resubmit`, body);

    expect(await resubmit(1, { ...REASON, edit: "{" })).toBe("400 invalid_json");
    expect(await resubmit(0, edit(reading()))).toBe("409 conflict");
    await sluice.admin(`${itemPath(receipt, 1)}/discard`, REASON);
    await passRetention(sluice);
    expect(await resubmit(1, edit(reading()))).toBe("410 payload_pruned");
    expect((await sluice.receipt(receipt.requestId)).status).toBe("partial");
  });
});

describe("discard", () => {
  test("hands a dead request to retention, and no retry runs it", async () => {
    const sluice = await startSluice();
    const kept = await sendToDie(sluice, "readings", reading(1));
    const path = `/v1/admin/requests/${await sendToDie(sluice, "readings", reading(2))}`;
    await sluice.admin(`${path}/discard`, REASON);

    expect(await refusal(sluice, `${path}/discard`, REASON)).toBe("409 conflict");
    const { preview } = await sluice.admin("/v1/admin/replays", { mode: "retry", dryRun: true });
    expect(preview.requests).toBe(1);
    await passRetention(sluice);
    expect(await refusal(sluice, `${path}/payload`)).toBe("410 payload_pruned");
    await replay(sluice, { mode: "retry" });
    expect(await readingValues(sluice)).toEqual([1]);
    expect(await refusal(sluice, `/v1/admin/requests/${kept}/discard`, REASON)).toBe(
      "409 conflict",
    );
  });

  test("takes a whole group, in several transactions, and no other", async () => {
    const sluice = await startThings(thingsApp(() => [], { schema: z.object({ k: z.string() }) }));
    await sluice.ingest("things", [...Array(2600).fill({}), { k: 1 }]);
    const [{ kind, name, cause }] = await deadLetterGroups(sluice);
    const group = { ...REASON, kind, name, cause };

    expect(await sluice.admin("/v1/admin/dead-letters/discard", group)).toEqual({
      discarded: 2600,
      hasMore: false,
    });
    expect(await deadLetterGroups(sluice)).toMatchObject([{ count: 1 }]);
    expect((await replay(sluice, { mode: "retry" })).done.items).toBe(1);
  });

  test("of a group spares the items that were resubmitted and have yet to run", async () => {
    const sluice = await startSluice();
    const receipt = await sluice.ingest("readings", [BAD, BAD, BAD]);
    const [{ kind, name, cause }] = await deadLetterGroups(sluice);
    const resubmit = (index) =>
      sluice.admin(`${itemPath(receipt, index)}/resubmit`, edit(reading(index, { value: index })));
    await resubmit(0);
    const hold = holding(inserts("sluice_audit"));
    sluice.intercept = hold.intercept;
    const group = { ...REASON, kind, name, cause };
    const discarding = sluice.admin("/v1/admin/dead-letters/discard", group);
    await hold.reached;
    await resubmit(1);
    hold.release();

    expect(await discarding).toEqual({ discarded: 1, queued: 2, hasMore: false });
    await sluice.drain();
    expect(await readingValues(sluice)).toEqual([0, 1]);
    expect(await deadLetterGroups(sluice)).toEqual([]);
  });

  test("of a group that loses every race ends, and says that more is left", async () => {
    const orders = await startOrders();
    const { sluice } = orders;
    orders.answer = () => status(422);
    await orders.place(2);
    await sluice.drain();
    const [{ kind, name, cause }] = await deadLetterGroups(sluice);
    sluice.intercept = async (call, proceed) => {
      if (inserts("sluice_audit")(call)) {
        await sluice.sql("UPDATE sluice_deliveries SET generation = generation + 1 WHERE seq = 2");
      }
      return proceed();
    };
    const group = { ...REASON, kind, name, cause };
    const answer = await sluice.admin("/v1/admin/dead-letters/discard", group);
    expect(answer).toEqual({ discarded: 0, hasMore: true });
    expect(await orders.statuses()).toEqual({ dead: 2 });
  });

  test("takes a group of deliveries or of requests too", async () => {
    const orders = await startOrders();
    orders.answer = () => status(422);
    await orders.place(3);
    await orders.sluice.drain();
    const sluice = orders.sluice;
    const discardLargest = async (from) => {
      const [{ kind, name, cause }] = await deadLetterGroups(from);
      await from.admin("/v1/admin/dead-letters/discard", { ...REASON, kind, name, cause });
      expect(await deadLetterGroups(from)).toEqual([]);
    };
    await discardLargest(sluice);
    expect(await orders.statuses()).toEqual({ discarded: 3 });

    const example = await startSluice();
    await sendToDie(example, "readings", reading());
    await discardLargest(example);
  });
});

describe("a delivery", () => {
  test("is resent with its key and bytes, or marked delivered with no call", async () => {
    const orders = await startOrders();
    const { sluice, calls } = orders;
    orders.answer = () => status(400);
    await orders.place(2);
    await sluice.drain();
    orders.answer = () => status(200);
    const [first, second] = calls;
    await sluice.admin(`/v1/admin/deliveries/${first.key}/resend`, REASON);
    await sluice.admin(`/v1/admin/deliveries/${second.key}/mark-delivered`, REASON);
    await sluice.drain();

    expect(calls.slice(2)).toMatchObject([{ key: first.key, body: first.body }]);
    expect(await orders.statuses()).toEqual({ delivered: 2 });
    expect(await refusal(sluice, `/v1/admin/deliveries/${first.key}/discard`, REASON)).toBe(
      "409 conflict",
    );
    expect(await refusal(sluice, "/v1/admin/deliveries/nope/resend", REASON)).toBe("404 not_found");
  });
});

describe("reset-stamp", () => {
  const RESET = "/v1/admin/rows/reset-stamp";

  test.each([
    ["stamp", created("p1", { sequence: 999_999 })],
    ["tombstone", deleted("p1", 999_999)],
  ])("frees a row that a %s has frozen, and no other", async (mark, freezing) => {
    const sluice = await startSluice();
    await sluice.ingest("purchases", [freezing, created("p2", { sequence: 999_999 })]);
    const row = { ...REASON, table: "purchases", key: "id=p1" };
    const { cleared } = await sluice.admin(RESET, row);
    expect(await refusal(sluice, RESET, row)).toMatch(/conflict|not_found/);
    const fresh = ["p1", "p2"].map((id) => created(id, { eventId: `new-${id}`, amountMinor: 1 }));

    expect(cleared[0][mark]).toMatch(/999999/);
    expect((await sluice.ingest("purchases", fresh)).counts).toMatchObject({
      applied: 1,
      stale: 1,
    });
    expect((await sluice.admin("/v1/admin/audit")).entries[0].details).toMatchObject({ cleared });
  });
});

describe("pause", () => {
  test("of a source keeps its intake going, and uses up no attempt", async () => {
    const sluice = await startSluice();
    const subject = { ...REASON, kind: "source", name: "readings" };
    await sluice.admin("/v1/admin/pause", subject);
    const { requestId } = await sluice.ingest("readings", reading());
    await sluice.runFor(6 * HOUR_MS, HOUR_MS);

    expect(await sluice.receipt(requestId)).toMatchObject({ status: "queued", attempts: [] });
    expect((await sluice.ingest("purchases", created("p1"))).status).toBe("succeeded");
    await sluice.admin("/v1/admin/resume", subject);
    await sluice.drain();
    expect(await sluice.receipt(requestId)).toMatchObject({
      status: "succeeded",
      attempts: [{ number: 1 }],
    });
  });

  test("of a destination holds its calls until it is resumed", async () => {
    const orders = await startOrders();
    const { sluice } = orders;
    const subject = { ...REASON, kind: "destination", name: "shop" };
    await sluice.admin("/v1/admin/pause", subject);
    await orders.place(2);
    await sluice.runFor(6 * HOUR_MS, HOUR_MS);

    expect(orders.calls).toEqual([]);
    await sluice.admin("/v1/admin/resume", subject);
    await sluice.drain();
    expect([orders.calls.length, await orders.statuses()]).toEqual([2, { delivered: 2 }]);
    expect(await refusal(sluice, "/v1/admin/pause", { ...subject, name: "shoop" })).toBe(
      "404 not_found",
    );
  });
});
