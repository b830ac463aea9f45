import { describe, expect, test } from "vitest";
import { DAY_MS, MINUTE_MS, SECOND_MS } from "../../src/base/time.ts";
import { target } from "../../src/sluice.ts";
import { failing, holding, passThrough } from "../support/bindings.ts";
import { inserts, usesBucket, writes } from "../support/calls.ts";
import { startSluice } from "../support/harness.ts";
import { everythingStored, peopleApp, placesOf, startPeople } from "../support/people.ts";
import { things } from "../support/things.ts";
import {
  ANN,
  BLANK,
  download,
  erase,
  finish,
  item,
  MARK,
  marks,
  ndjson,
  REASON,
  start,
  type,
} from "./erasing.ts";

const csv = (list) =>
  [Object.keys(list[0]), ...list.map(Object.values)]
    .map((cells) => `${cells.join(";")}\r\n`)
    .join("");

const textOf = async (sluice, id, index) =>
  (await sluice.admin(`/v1/admin/requests/${id}/items/${index}`)).text;

/** Requests in every format, each with Bob's items on both sides of Ann's, or hers alone. */
function everyFormat() {
  const mixed = (kind = "billed") => [
    item("bob", kind),
    item(ANN, kind),
    item("bob", kind),
    item(ANN, "joined"),
  ];
  const padded = (count) =>
    Array.from({ length: count }, (_, at) =>
      item(at % 97 === 5 ? ANN : "bob", "unwanted", { pad: "é".repeat(4000) }),
    );
  const entry = (person) => ({
    person,
    contact: `${person} street`,
    changes: [item(person, "billed"), item(person, "joined")],
  });
  const form = (fields) => String(new URLSearchParams(fields));
  const part = (name, value, file = "") =>
    `--b\r\nContent-Disposition: form-data; name="${name}"${file}\r\n\r\n${value}\r\n`;
  const multipart = type("multipart/form-data; boundary=b");
  const cloud = (person) => ({
    specversion: "1.0",
    id: item(person, "").eventId,
    source: person,
    type: person,
    subject: person,
    data: item(person, "billed"),
  });
  const hers = { "x-note": MARK };
  return [
    ["events", JSON.stringify(mixed(), null, 2)],
    ["events", JSON.stringify({ sent: "by all", list: mixed("called") })],
    [
      "events",
      JSON.stringify({ sent: MARK, list: [item(ANN, "called"), item(ANN, "moved")] }),
      hers,
    ],
    ["events", JSON.stringify(item(ANN, "billed")), hers],
    ["events", ndjson(mixed()), type("application/x-ndjson")],
    [
      "events",
      mixed()
        .map((one) => JSON.stringify(one, null, 1))
        .join(""),
    ],
    ["events", `A title\r\n${csv(mixed())}`, type("text/csv")],
    [
      "events",
      form(item(ANN, "billed")),
      { ...hers, ...type("application/x-www-form-urlencoded") },
    ],
    [
      "events",
      form({ payload: JSON.stringify(mixed()) }),
      type("application/x-www-form-urlencoded"),
    ],
    [
      "events",
      `${part("note", "for all")}${part("f", csv(mixed()), '; filename="a.csv"')}--b--\r\n`,
      multipart,
    ],
    [
      "events",
      `${Object.entries(item(ANN, "billed"))
        .map((field) => part(...field))
        .join("")}--b--\r\n`,
      multipart,
    ],
    ["records", JSON.stringify([item("bob", ""), item(ANN, ""), item("cy", "")])],
    ["nested", JSON.stringify({ object: "page", entry: [entry("bob"), entry(ANN), entry("bob")] })],
    [
      "headed",
      `${ndjson([item(ANN, "billed"), item(ANN, "joined")])}{broken ${MARK}\n`,
      { "x-person": ANN, ...type("application/x-ndjson") },
    ],
    ["headed", "[]", { "x-person": ANN, ...hers }],
    [
      "cloud",
      JSON.stringify([cloud("bob"), cloud(ANN), cloud("bob")]),
      type("application/cloudevents-batch+json"),
    ],
    // In the bucket: one block, then several of each kind, then hers alone.
    ["events", ndjson(padded(20)), type("application/x-ndjson")],
    ["events", JSON.stringify({ before: 1, list: padded(300), after: 2 }, null, 1)],
    ["events", csv(padded(600)), type("text/csv")],
    [
      "events",
      JSON.stringify({ sent: MARK, list: [item(ANN, "billed", { pad: "x".repeat(70_000) })] }),
    ],
  ];
}

describe("an erasure", () => {
  test("leaves the marker nowhere, in every format and state, amid traffic and a rebuild", async () => {
    const sluice = await startPeople();
    const send = (list) => sluice.send("events", list);
    const ingest = (list) => sluice.ingest("events", list);
    const admin = (path, body = {}) => sluice.admin(`/v1/admin/${path}`, { ...REASON, ...body });

    // So old that only the trace and a delivery are left of it.
    await ingest([item(ANN, "called"), item("bob", "called")]);
    await sluice.runFor(15 * DAY_MS, 15 * DAY_MS);
    const formats = [];
    for (const [source, body, headers] of everyFormat()) {
      const { requestId, counts } = await sluice.ingest(source, body, headers);
      formats.push({ requestId, counts, text: await download(sluice, requestId) });
    }
    // Ignored, invalid, thrown, duplicate, conflicting, waiting, edited and discarded.
    const first = item(ANN, "billed");
    const odd = await ingest([
      item(ANN, MARK),
      item(ANN, "billed", { name: { [MARK]: 1 } }),
      item(ANN, "thrown"),
      first,
      first,
      { ...first, name: `${MARK} again` },
      item(ANN, "paid"),
      item("bob", "paid"),
      item("bob", "thrown"),
      item(ANN, "thrown"),
      item(ANN, "thrown"),
    ]);
    await admin(`requests/${odd.requestId}/items/9/resubmit`, {
      edit: JSON.stringify(item(ANN, "billed")),
    });
    await admin(`requests/${odd.requestId}/items/10/discard`);
    await sluice.drain();
    // A retry by its cause, and a rebuild that failed on every item.
    const { groups } = await sluice.admin("/v1/admin/dead-letters");
    await admin("replays", {
      mode: "retry",
      cause: groups.find(({ cause }) => cause.startsWith("handler")).cause,
    });
    await sluice.runFor(2 * SECOND_MS, SECOND_MS);
    sluice.deploy(peopleApp({ switches: { throws: true, hasSubject: true } }));
    await admin("replays", { mode: "rebuild", requestIds: [formats[0].requestId] });
    await sluice.drain();
    sluice.deploy(peopleApp());
    // Deliveries that are dead, blocked behind that, and retrying.
    sluice.crmStatus = (body) => (body.includes("dead") ? 400 : body.includes("later") ? 500 : 200);
    await ingest([
      item(ANN, "called", { name: `${MARK} dead` }),
      item(ANN, "called", { name: `${MARK} dead` }),
    ]);
    await ingest([
      item("bob", "called"),
      item(ANN, "called", { name: `${MARK} later` }),
      item("bob", "called", { name: "bob later" }),
    ]);
    // A dead request, one that is queued, and one that is held in the bucket.
    const dead = await send([item(ANN, "joined"), item("bob", "joined")]);
    await sluice.sql(
      "UPDATE sluice_requests SET status = 'dead', revision = 1, due_at = NULL, finished_at = 1 WHERE id = ?",
      dead,
    );
    const queuedBill = item(ANN, "called");
    await send([queuedBill, item("bob", "billed")]);
    sluice.intercept = failing(inserts("sluice_requests"), { times: 3 });
    await send([item(ANN, "billed"), item("bob", "billed")]);
    expect(await sluice.objects("sluice/spool")).toHaveLength(1);
    sluice.deploy(peopleApp());

    const before = await everythingStored(sluice);
    const planted = Object.keys(before).filter((place) =>
      before[place].some((row) => row.includes(MARK)),
    );
    expect(planted.filter((place) => !place.includes("/")).sort()).toEqual([
      "addresses",
      "bills",
      "points",
      "profiles",
      ...["deliveries", "events", "items", "payloads", "replays", "requests", "writers"].map(
        (name) => `sluice_${name}`,
      ),
    ]);
    const { preview } = await sluice.admin("/v1/admin/erasures", { subject: ANN, dryRun: true });
    expect(await everythingStored(sluice)).toEqual(before);
    expect(preview).toMatchObject({ isLowerBound: false, runningItems: 1, cancelledDeliveries: 3 });

    const callsBefore = sluice.crmCalls.length;
    await admin("replays", { mode: "rebuild" });
    const erasureId = await start(sluice, { subject: ANN });
    // Two consumers at a time, with more of Ann's and of others' coming in between.
    for (let round = 0; round < 6; round++) {
      await send([item(ANN, "billed"), item(ANN, "joined"), item("dan", "billed")]);
      const messages = sluice.queues.take();
      await Promise.all(
        [0, 1].map((half) => sluice.consume(messages.filter((_, at) => at % 2 === half))),
      );
    }
    const erasure = await finish(sluice, erasureId);
    await sluice.runFor(10 * SECOND_MS, 5 * SECOND_MS);

    expect(await marks(sluice)).toEqual([]);
    expect(erasure).toMatchObject({
      status: "finished",
      error: null,
      searched: { unreadableItems: 0, unsearchableItems: 0 },
    });
    expect(erasure.counts).toMatchObject({
      rowsDeleted: 3,
      edits: 1,
      cancelledDeliveries: 3,
      discardedItems: preview.discardedItems,
    });
    for (const count of Object.values(erasure.counts)) expect(count).toBeGreaterThan(0);

    // Every row that was only Bob's is as it was.
    const after = await everythingStored(sluice);
    for (const table of [
      "profiles",
      "bills",
      "points",
      "sluice_items",
      "sluice_events",
      "sluice_deliveries",
    ]) {
      // The sweep notes its looks at his waiting item, and his own call is tried again.
      const his = (rows) =>
        rows
          .filter((row) => row.includes("bob") && !row.includes("bob later"))
          .map((row) => row.replace(/"checked_at":\d+/, ""));
      const now = new Set(his(after[table]));
      expect(his(before[table]).filter((row) => !now.has(row))).toEqual([]);
    }
    // So is all the text around Ann's items in a payload that others share.
    for (const { requestId, counts, text } of formats) {
      expect((await sluice.receipt(requestId)).counts).toEqual(counts);
      const now = await download(sluice, requestId);
      if (!text.includes("bob")) expect(now).toBe(BLANK);
      let at = 0;
      for (const piece of now.split(BLANK).filter((piece) => piece !== ",")) {
        at = text.indexOf(piece, at);
        expect(at).toBeGreaterThanOrEqual(0);
      }
      expect(now.split("bob").length).toBe(text.split("bob").length);
    }
    const [, , , , , , inCsv, , , , , , nested, , , , , list, file] = formats.map(
      ({ requestId }) => requestId,
    );
    for (const [id, index] of [
      [inCsv, 1],
      [nested, 3],
      [list, 199],
      [file, 587],
    ]) {
      expect(await textOf(sluice, id, index)).toBe(BLANK);
      expect(JSON.parse(await textOf(sluice, id, index + 1))).toMatchObject({ person: "bob" });
    }

    // What was under way ran, and its call went whole. What was stuck never goes.
    expect(
      await sluice.sql("SELECT name, crm_id FROM bills WHERE id = ?", queuedBill.bill),
    ).toEqual([{ name: "", crm_id: null }]);
    sluice.crmStatus = undefined;
    await sluice.runFor(6 * MINUTE_MS, 3 * MINUTE_MS);
    expect(sluice.crmCalls.slice(callsBefore)).toEqual([
      { path: `/people/${queuedBill.name}`, body: JSON.stringify({ name: queuedBill.name }) },
      { path: "/people/bob%20later", body: '{"name":"bob later"}' },
    ]);
    const { status, counts } = await sluice.receipt(odd.requestId);
    expect({ status, waiting: counts.waiting, received: counts.received }).toEqual({
      status: "waiting",
      waiting: 1,
      received: 11,
    });

    // Neither a retry nor a rebuild brings anything back, and Bob's dead letters still run.
    await admin("replays", { mode: "retry", includeIgnored: false });
    await sluice.runFor(4 * SECOND_MS, SECOND_MS);
    const { replay } = await admin("replays", { mode: "rebuild" });
    await sluice.drain();
    expect((await sluice.admin(`/v1/admin/replays/${replay.replayId}`)).errors).toEqual([]);
    expect((await sluice.receipt(dead)).counts).toMatchObject({ applied: 1, rejected: 1 });
    expect(await marks(sluice)).toEqual([]);
  });

  test("a consumer that read before it began commits nothing of the subject's", async () => {
    for (const source of ["events", "records"]) {
      const sluice = await startPeople();
      // Plain records that keep being new are written with no read.
      await sluice.ingest(source, [item("bob", "joined")]);
      await Promise.all([
        sluice.send(source, [item(ANN, "joined")]),
        sluice.send(source, [item("cy", "joined")]),
      ]);
      const commit = holding(writes("profiles"));
      sluice.intercept = commit.intercept;
      const consuming = sluice.consume();
      await commit.reached;
      const erasureId = await start(sluice);
      await sluice.drain();
      commit.release();
      await consuming;
      expect((await finish(sluice, erasureId)).status).toBe("finished");
      expect(await marks(sluice)).toEqual([]);
      expect(await sluice.sql("SELECT person FROM profiles")).toEqual([
        { person: "bob" },
        { person: "cy" },
      ]);
    }
  });

  test("ends the same, and counts the same, if a step takes effect and then fails", async () => {
    const steps = [
      writes("bills"),
      writes("sluice_payloads"),
      inserts("sluice_to_blank"),
      usesBucket(),
    ];
    const isStep = (call) => steps.some((matches) => matches(call));
    const run = async (failsAt: number) => {
      const sluice = await startPeople();
      await sluice.ingest("events", [
        item(ANN, "called"),
        item("bob", "billed", { pad: "x".repeat(70_000) }),
        item(ANN, "paid"),
      ]);
      const erasureId = await start(sluice);
      let calls = 0;
      sluice.intercept = failing((call) => isStep(call) && calls++ === failsAt, { when: "after" });
      for (let seconds = 0; seconds < 3; seconds++) {
        await sluice.drain();
        sluice.advance(SECOND_MS);
      }
      sluice.intercept = passThrough;
      await sluice.runFor(2 * MINUTE_MS, 2 * MINUTE_MS);
      const { status, counts } = await finish(sluice, erasureId);
      return {
        calls,
        end: {
          status,
          counts,
          marks: await marks(sluice),
          objects: (await sluice.objects()).length,
        },
      };
    };
    const { calls, end } = await run(-1);
    expect(end).toMatchObject({ status: "finished", marks: [], objects: 1 });
    for (let at = 0; at < calls; at++) {
      expect((await run(at)).end, `call ${at}`).toEqual(end);
    }
  });

  test("says what it waits for, and is not finished before that", async () => {
    const sluice = await startPeople();
    const source = { kind: "source", name: "events", ...REASON };
    await sluice.admin("/v1/admin/pause", source);
    await sluice.send("events", [item(ANN, "billed")]);
    const erasureId = await start(sluice);
    await sluice.runFor(2 * MINUTE_MS);
    expect(await sluice.admin(`/v1/admin/erasures/${erasureId}`)).toMatchObject({
      status: "running",
      waitsFor: expect.stringContaining("Resume these sources, so that theirs can run: events"),
    });
    expect(
      (await sluice.adminFetch("/v1/admin/erasures/lift", { subject: ANN, ...REASON })).status,
    ).toBe(409);
    await sluice.admin("/v1/admin/resume", source);
    expect((await finish(sluice, erasureId)).status).toBe("finished");
    expect(await marks(sluice)).toEqual([]);
  });

  test("fails, and says why, if a constraint keeps a row, and erases the rest", async () => {
    const sluice = await startPeople();
    await sluice.ingest("events", [item(ANN, "joined")]);
    await sluice.sql("CREATE TABLE theirs (person text REFERENCES profiles (person))");
    await sluice.sql("INSERT INTO theirs VALUES (?)", ANN);
    expect(await erase(sluice)).toMatchObject({
      status: "failed",
      error: expect.stringMatching(/profiles.*FOREIGN KEY/),
    });
    expect((await marks(sluice)).map((place) => place.split(":")[0]).sort()).toEqual([
      "profiles",
      "theirs",
    ]);
    await sluice.sql("DROP TABLE theirs");
    expect(await erase(sluice)).toMatchObject({
      status: "finished",
      counts: { rowsDeleted: 1, traces: 0 },
    });
  });

  test("takes many subjects in one pass, over several pages of rows and of items", async () => {
    const sluice = await startPeople({}, { hasBucket: false });
    const records = Array.from({ length: 10_500 }, (_, at) => ({ person: at, type: "" }));
    const { requestId } = await sluice.ingest("records", records);
    const subjects = [0, "999", 5499, 10_499];
    const { counts, searched } = await erase(sluice, { subjects });
    expect({ ...counts, ...searched }).toMatchObject({
      rowsDeleted: 4,
      itemsInDatabase: 4,
      requests: 1,
      items: 10_500,
    });
    const left = records.map((one) =>
      subjects.map(Number).includes(one.person) ? JSON.parse(BLANK) : one,
    );
    expect(await download(sluice, requestId)).toBe(JSON.stringify(left));
  });

  test("counts what it cannot search, and leaves it", async () => {
    const sluice = await startPeople({ switches: { hasSubject: false } });
    await sluice.ingest("events", [item(ANN, "called")]);
    await sluice.runFor(15 * DAY_MS, 15 * DAY_MS);
    // Before the source named subjects too, but its payload is there, and leads to its reply.
    await sluice.ingest(
      "events",
      `${ndjson([item(ANN, "called", { name: "recent" })])}{broken\n`,
      type("application/x-ndjson"),
    );
    sluice.deploy(peopleApp());
    expect((await erase(sluice)).searched).toMatchObject({
      unreadableItems: 1,
      unsearchableItems: 1,
    });
    expect(await placesOf(sluice, "recent")).toEqual([]);
  });

  test("keeps only a hash, in the audit log and the Worker's log too, by which it can be repeated", async () => {
    const sluice = await startPeople();
    await sluice.admin("/v1/admin/erasures", { subject: ANN, reason: `${ANN} asked.` });
    const { hashes } = sluice.logs.find(({ event }) => event === "erasure_started");
    expect((await sluice.admin("/v1/admin/audit")).entries).toMatchObject([
      { reason: "[subject] asked.", details: { hashes } },
    ]);
    expect(JSON.stringify(sluice.logs)).not.toContain(MARK);

    const restored = await startPeople();
    await restored.ingest("events", [item(ANN, "joined")]);
    await erase(restored, { hashes });
    expect(await marks(restored)).toEqual([]);
  });
});

describe("after an erasure", () => {
  async function afterErasure() {
    const sluice = await startPeople();
    const [joined, called] = [item(ANN, "joined"), item(ANN, "called")];
    await sluice.ingest("events", [joined, called]);
    await erase(sluice);
    return { sluice, joined, called };
  }

  test("a late copy is a duplicate, other content a conflict, and neither stays", async () => {
    const { sluice, joined, called } = await afterErasure();
    const receipt = await sluice.ingest("events", [joined, called, { ...called, name: MARK }]);
    expect(receipt.counts).toMatchObject({ duplicate: 2, rejected: 1 });
    expect(sluice.crmCalls).toHaveLength(1);
    expect(await marks(sluice)).toEqual([]);
    // The operator still learns of the rejection.
    expect((await sluice.admin("/v1/admin/dead-letters")).groups).toMatchObject([{ count: 1 }]);
  });

  test("a later item runs, but fills no erased column and makes no erased row", async () => {
    const { sluice, called } = await afterErasure();
    const later = [
      item(ANN, "paid", { bill: called.bill }),
      item(ANN, "joined"),
      item(ANN, "moved"),
    ];
    expect((await sluice.ingest("events", later)).counts).toMatchObject({ applied: 1, stale: 2 });
    await sluice.ingest("renames", [
      { type: "", bill: called.bill, name: "from a source with no subjects" },
    ]);
    expect(await sluice.sql("SELECT name, paid FROM bills")).toEqual([{ name: "", paid: 1 }]);
    expect(await marks(sluice)).toEqual([]);
    expect((await sluice.ingest("events", later)).counts.duplicate).toBe(3);
  });

  test("a later item keeps its text while it waits, and its call until that is delivered", async () => {
    const { sluice } = await afterErasure();
    const [paid, billed] = [item(ANN, "paid", { bill: "b" }), item(ANN, "called", { bill: "b" })];
    await sluice.ingest("events", [paid]);
    await sluice.runFor(MINUTE_MS);
    sluice.crmStatus = () => 500;
    await sluice.ingest("events", [billed]);
    expect((await marks(sluice)).map((place) => place.split(":")[0])).toEqual([
      "sluice_deliveries",
    ]);
    sluice.crmStatus = undefined;
    await sluice.runFor(6 * MINUTE_MS, 3 * MINUTE_MS);
    expect(sluice.crmCalls.at(-1).body).toBe(JSON.stringify({ name: billed.name }));
    expect(await sluice.sql("SELECT paid FROM bills WHERE id = 'b'")).toEqual([{ paid: 1 }]);
    expect(await marks(sluice)).toEqual([]);
    expect(await sluice.sql("SELECT * FROM sluice_to_blank")).toEqual([]);
  });

  test("its delivery cannot be resent", async () => {
    const { sluice } = await afterErasure();
    const [{ key, erasedAt }] = (await sluice.admin("/v1/admin/deliveries")).deliveries;
    expect(erasedAt).toBeDefined();
    expect((await sluice.adminFetch(`/v1/admin/deliveries/${key}/resend`, REASON)).status).toBe(
      409,
    );
  });

  test("a lift lets new data in, while an erased event's repeat is still a duplicate", async () => {
    const { sluice, joined } = await afterErasure();
    const lift = () => sluice.admin("/v1/admin/erasures/lift", { subject: ANN, ...REASON });
    expect([await lift(), await lift()]).toEqual([{ lifted: 1 }, { lifted: 0 }]);
    const again = item(ANN, "joined");
    expect((await sluice.ingest("events", [joined, again])).counts).toMatchObject({
      duplicate: 1,
      applied: 1,
    });
    expect(await sluice.sql("SELECT name, sum FROM profiles JOIN points USING (person)")).toEqual([
      { name: again.name, sum: 1 },
    ]);
  });
});

test("naming subjects costs ingest no call and no written row", async () => {
  const costs = [];
  for (const hasSubject of [false, true]) {
    const sluice = await startPeople({ switches: { hasSubject } });
    const list = Array.from({ length: 50 }, (_, at) => item(`p${at}`, "billed"));
    const { calls, rowsWritten } = await sluice.measure(() => sluice.ingest("events", list));
    costs.push({ calls, rowsWritten });
  }
  expect(costs[1]).toEqual(costs[0]);
});

test("an erasure reads none of the ledger's other events", async () => {
  const sluice = await startPeople();
  const billed = () => item(ANN, "billed");
  await sluice.ingest("events", Array.from({ length: 10 }, billed));
  await sluice.sql(`
    WITH RECURSIVE counter (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counter WHERE n < 500)
    INSERT INTO sluice_events
      (source, event_key, fingerprint, outcome, processed_at, attempt, request_id, item_index, permanent)
    SELECT source, n || event_key, fingerprint, outcome, processed_at, attempt, 'pruned', n, 1
    FROM sluice_events, counter`);
  expect((await sluice.measure(() => erase(sluice))).rowsRead).toBeLessThan(5000);
});

test("the example erases an order's email, and still books a later refund", async () => {
  const sluice = await startSluice();
  const order = {
    type: "order.saved",
    orderId: "o1",
    customerId: "c1",
    status: "new",
    email: "ann@example.com",
    lines: [],
  };
  await sluice.ingest("orders", [{ ...order, eventId: "e1", version: 1 }]);
  await erase(sluice, { subject: "c1" });
  const refund = {
    eventId: "e2",
    type: "refund.created",
    orderId: "o1",
    customerId: "c1",
    refundId: "r1",
    amountMinor: 5,
  };
  await sluice.ingest("orders", [refund, { ...order, eventId: "e3", version: 2, status: "sent" }]);
  expect(await sluice.sql("SELECT email, status, amount_minor FROM orders, refunds")).toEqual([
    { email: null, status: "sent", amount_minor: 5 },
  ]);
  expect(await placesOf(sluice, "ann@")).toEqual([]);
});

test.each([
  [{ subject: "a" }, "needs both `subject`"],
  [{ subject: "a", erase: ["k"] }, "things.k names its row"],
  [{ subject: "who", erase: "row" }, 'no column "who"'],
])("a target with %j is refused", (options, message) => {
  expect(() => target(things, { key: ["k"], ...options })).toThrow(message);
});
