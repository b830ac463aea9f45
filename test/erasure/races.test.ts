import { integer, sqliteTable, text } from "drizzle-orm/sqlite-core";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { DAY_MS, MINUTE_MS, SECOND_MS } from "../../src/base/time.ts";
import { bearer, destination, lookup, replySource, source, target } from "../../src/sluice.ts";
import { failing, holding, passThrough } from "../support/bindings.ts";
import { inserts, usesBucket, writes } from "../support/calls.ts";
import { startSluice } from "../support/harness.ts";
import { peopleApp, placesOf, startPeople } from "../support/people.ts";
import { ANN, download, erase, finish, item, MARK, marks, REASON, start } from "./erasing.ts";

const IN_BUCKET = { pad: "x".repeat(70_000) };

const show = (sluice, erasureId) => sluice.admin(`/v1/admin/erasures/${erasureId}`);
const pause = (sluice, name) =>
  sluice.admin("/v1/admin/pause", { kind: "source", name, ...REASON });
const resume = (sluice, name) =>
  sluice.admin("/v1/admin/resume", { kind: "source", name, ...REASON });

/** Starts an erasure, and holds its message back until the result is called. */
async function startHeld(sluice) {
  const erasureId = await start(sluice);
  const messages = sluice.queues.take();
  return async () => {
    await sluice.consume(messages);
    return finish(sluice, erasureId);
  };
}

const members = sqliteTable("members", {
  person: text("person").primaryKey(),
  card: text("card").unique(),
  stamp: text("stamp"),
});
const visits = sqliteTable("visits", {
  id: integer("id").primaryKey(),
  person: text("person"),
  note: text("note"),
  stamp: text("stamp"),
});
const letters = sqliteTable("letters", {
  id: integer("id").primaryKey(),
  person: text("person").notNull(),
  note: text("note"),
  stamp: text("stamp"),
});
const cases = sqliteTable("cases", {
  id: integer("id").primaryKey(),
  person: text("person"),
  note: text("note"),
  stamp: text("stamp"),
});
const caseRows = target(cases, {
  key: ["id"],
  version: "integer",
  merge: "columns",
  subject: "person",
  erase: ["note"],
});
const memberRows = target(members, { key: ["person"] });
const visitRows = target(visits, { key: ["id"], subject: "person", erase: ["note"] });
const letterRows = target(letters, { key: ["id"], subject: "person", erase: ["person", "note"] });

/** Its subjects come by other ways than a field of the item that sets the subject's column. */
async function startClub() {
  const common = {
    auth: bearer("INGEST_TOKEN"),
    schema: z.any(),
    targets: [memberRows, visitRows, letterRows, caseRows],
  };
  const answers = replySource({
    schema: z.any(),
    subject: "body.person",
    targets: [],
    handle: () => [],
  });
  const crm = destination({ url: "CRM_URL", unsigned: true, replies: answers });
  const sources = {
    desk: source({
      ...common,
      handle: ({ id, person, card, note }) =>
        person
          ? [memberRows.upsert({ person, card })]
          : [visitRows.upsert({ id, note, person: lookup(members, { card }, "person") })],
    }),
    post: source({
      ...common,
      subject: "person",
      handle: ({ id, person, note, isReply }) => [
        isReply ? letterRows.update({ id, note }) : letterRows.upsert({ id, person, note }),
      ],
    }),
    changes: source({
      ...common,
      handle: ({ version, ...row }) => [caseRows.upsert(row, { version })],
    }),
    devices: source({
      ...common,
      subject: { header: "x-person" },
      handle: ({ id }) => [visitRows.upsert({ id })],
    }),
    calls: source({
      ...common,
      subject: "person",
      event: { id: "id" },
      handle: ({ person }) => [crm.send({ person })],
    }),
    answers,
  };
  const sluice = await startSluice(
    { sources, destinations: { crm } },
    {
      secrets: { CRM_URL: "https://crm.test" },
      tables: [
        "CREATE TABLE members (person text PRIMARY KEY, card text UNIQUE, stamp text)",
        "CREATE TABLE visits (id integer PRIMARY KEY, person text, note text, stamp text)",
        "CREATE TABLE cases (id integer PRIMARY KEY, person text, note text, stamp text)",
        "CREATE TABLE letters (id integer PRIMARY KEY, person text NOT NULL, note text, stamp text)",
      ],
    },
  );
  sluice.outbound = async (request) => Response.json(await request.json());
  return sluice;
}

describe("an erasure is not finished while a copy is left in", () => {
  test("the call of an item that ran, and was blanked, ahead of the search", async () => {
    const sluice = await startPeople();
    sluice.crmStatus = () => 400;
    await sluice.send("events", [item(ANN, "called")]);
    const queued = sluice.queues.take();
    const goOn = await startHeld(sluice);
    await sluice.consume(queued);
    await sluice.drain();
    expect(await goOn()).toMatchObject({ status: "finished", counts: { cancelledDeliveries: 1 } });
    expect(await marks(sluice)).toEqual([]);
  });

  test("a reply that came after the search, and names its own subject", async () => {
    const sluice = await startClub();
    await pause(sluice, "calls");
    await pause(sluice, "answers");
    await sluice.send("calls", [{ id: 1, person: ANN }]);
    const erasureId = await start(sluice);
    await sluice.drain();
    await resume(sluice, "calls");
    await sluice.runFor(4 * SECOND_MS, SECOND_MS);
    expect(await show(sluice, erasureId)).toMatchObject({
      status: "running",
      waitsFor: expect.stringContaining("theirs can run: answers"),
    });
    await resume(sluice, "answers");
    await finish(sluice, erasureId);
    expect(await placesOf(sluice, MARK)).toEqual([]);
  });

  test("the header that names the subject, once the payload is pruned", async () => {
    const sluice = await startClub();
    await sluice.ingest("devices", [{ id: 1 }, { id: 2 }], { "x-person": ANN });
    await sluice.ingest("devices", [{ id: 3 }], { "x-person": "bob" });
    await sluice.runFor(15 * DAY_MS, 15 * DAY_MS);
    expect((await erase(sluice)).counts).toMatchObject({ wholeRequests: 1 });
    expect(await placesOf(sluice, MARK)).toEqual([]);
    expect(await placesOf(sluice, "bob")).toHaveLength(1);
  });

  test("the cause of a retry that began after it", async () => {
    const sluice = await startPeople();
    await sluice.ingest("events", [item(ANN, "thrown", { name: MARK })]);
    const goOn = await startHeld(sluice);
    sluice.advance(SECOND_MS);
    const [{ cause }] = (await sluice.admin("/v1/admin/dead-letters")).groups;
    await sluice.admin("/v1/admin/replays", { mode: "retry", cause, ...REASON });
    await sluice.drain();
    await goOn();
    expect(await marks(sluice)).toEqual([]);
  });

  test("the error of a rebuild from before the source named subjects", async () => {
    const sluice = await startPeople({ switches: { hasSubject: false } });
    await sluice.ingest("events", [item(ANN, "billed")]);
    await sluice.ingest("events", [item("bob", "billed", { name: "Bob" })]);
    sluice.deploy(peopleApp({ switches: { hasSubject: false, throws: true } }));
    await sluice.admin("/v1/admin/replays", { mode: "rebuild", ...REASON });
    await sluice.drain();
    sluice.deploy(peopleApp());
    await erase(sluice);
    expect(await marks(sluice)).toEqual([]);
    expect(await placesOf(sluice, "Nobody is called Bob")).toHaveLength(1);
  });
});

describe("erased data does not come back", () => {
  test("by a write of its request that lands late, and others' text stays whole", async () => {
    const sluice = await startPeople({}, { hasBucket: false });
    let landAgain: () => Promise<unknown>;
    sluice.intercept = (call, proceed) => {
      if (inserts("sluice_requests")(call)) landAgain = proceed;
      return proceed();
    };
    // It is stored in two parts, and needs only one when it is blanked.
    const { requestId } = await sluice.ingest("records", [
      item(ANN, "", { pad: "x".repeat(700_000), last: MARK }),
      item("bob", ""),
    ]);
    await erase(sluice);
    const blanked = await download(sluice, requestId);
    await landAgain();
    expect(await marks(sluice)).toEqual([]);
    expect(await download(sluice, requestId)).toBe(blanked);
  });

  test("by an edit that is allowed before the item is blanked, and saved after", async () => {
    const sluice = await startPeople();
    const { requestId } = await sluice.ingest("events", [item(ANN, "thrown")]);
    const save = holding(writes("sluice_items"));
    sluice.intercept = save.intercept;
    const editing = sluice.adminFetch(`/v1/admin/requests/${requestId}/items/0/resubmit`, {
      edit: JSON.stringify(item(ANN, "billed")),
      ...REASON,
    });
    await save.reached;
    await erase(sluice);
    save.release();
    expect((await editing).status).toBe(409);
    expect(await marks(sluice)).toEqual([]);
  });

  test("in a row whose subject is looked up, even in a row of the same chunk", async () => {
    const sluice = await startClub();
    await sluice.ingest("desk", [
      { person: ANN, card: "a" },
      { person: "bob", card: "b" },
    ]);
    await erase(sluice, { subjects: [ANN, "cy"] });
    await sluice.ingest("desk", [
      { id: 1, card: "a", note: "Ann's" },
      { id: 2, card: "b", note: "Bob's" },
    ]);
    await sluice.ingest("desk", [
      { person: "cy", card: "c" },
      { id: 3, card: "c", note: "Cy's" },
    ]);
    expect(await sluice.sql("SELECT person, note FROM visits")).toEqual([
      { person: ANN, note: null },
      { person: "bob", note: "Bob's" },
      { person: "cy", note: null },
    ]);
  });

  test("in a row whose subject column was itself emptied", async () => {
    const sluice = await startClub();
    await sluice.ingest("post", [{ id: 1, person: ANN, note: MARK }]);
    await erase(sluice);
    await sluice.ingest("post", [{ id: 1, person: ANN, note: MARK, isReply: true }]);
    expect(await placesOf(sluice, MARK)).toEqual([]);
  });

  test("in a merged row that an older write shows to be the subject's", async () => {
    const sluice = await startClub();
    await erase(sluice);
    await sluice.ingest("changes", [{ id: 1, version: 2, note: "Ann's" }]);
    await sluice.ingest("changes", [{ id: 1, version: 1, person: ANN }]);
    expect(await sluice.sql("SELECT person, note FROM cases")).toEqual([
      { person: ANN, note: null },
    ]);
  });

  test("in the object of another subject's rewrite that loses its race", async () => {
    const sluice = await startPeople();
    await sluice.ingest("records", [item(ANN, ""), item("bob", ""), item("cy", "", IN_BUCKET)]);
    const put = holding(usesBucket("put"));
    sluice.intercept = put.intercept;
    const bobs = await start(sluice, { subject: "bob" });
    const consuming = sluice.consume();
    await put.reached;
    expect((await erase(sluice)).status).toBe("finished");
    put.release();
    await consuming;
    expect(await marks(sluice)).toEqual([]);
    await finish(sluice, bobs);
    expect(await placesOf(sluice, "bob-")).toEqual([]);
    expect(await placesOf(sluice, "cy-x")).toHaveLength(1);
  });
});

test("an erased event's repeat is a duplicate even if its source no longer names subjects", async () => {
  const sluice = await startPeople();
  const joined = item(ANN, "joined");
  await sluice.ingest("events", [joined]);
  await erase(sluice);
  await sluice.admin("/v1/admin/erasures/lift", { subject: ANN, ...REASON });
  sluice.deploy(peopleApp({ switches: { hasSubject: false } }));
  const { counts } = await sluice.ingest("events", [joined, item("bob", "joined")]);
  expect(counts).toMatchObject({ duplicate: 1, applied: 1 });
});

test("a call that is claimed while it is being cancelled goes whole, and once", async () => {
  const sluice = await startPeople();
  const called = item(ANN, "called");
  sluice.crmStatus = () => 500;
  await sluice.ingest("events", [called]);
  sluice.crmStatus = undefined;
  const cancel = holding(writes("sluice_payloads"));
  const erasureId = await start(sluice);
  const messages = sluice.queues.take();
  sluice.advance(5 * MINUTE_MS);
  sluice.intercept = cancel.intercept;
  const consuming = sluice.consume(messages);
  await cancel.reached;
  await sluice.drain();
  cancel.release();
  await consuming;
  expect((await finish(sluice, erasureId)).counts.cancelledDeliveries).toBe(0);
  expect(sluice.crmCalls.map(({ body }) => JSON.parse(body).name)).toEqual([
    called.name,
    called.name,
  ]);
  expect(await marks(sluice)).toEqual([]);
});

describe("when a payload cannot be read", () => {
  /** These later items of Ann's have run, and each is in a request of its own. */
  async function withItemsToBlank(fieldsOfEach: object[]) {
    const sluice = await startPeople();
    await erase(sluice);
    for (const fields of fieldsOfEach)
      await sluice.send("records", [item(ANN, ""), item("bob", "", fields)]);
    sluice.intercept = failing(writes("sluice_payloads"), { times: 100 });
    await sluice.drain();
    sluice.intercept = passThrough;
    sluice.advance(MINUTE_MS);
    return sluice;
  }

  test("a payload whose object is lost holds up no other payload", async () => {
    const sluice = await withItemsToBlank([IN_BUCKET, {}]);
    await sluice.bucket.delete(await sluice.objects());
    await sluice.runFor(MINUTE_MS);
    expect(await marks(sluice)).toEqual([]);
    expect(sluice.logs.findLast(({ event }) => event === "blanking_failed").reason).toMatch(
      /of request [\da-f-]{36} .*The bucket does not have/,
    );
  });

  test("a pass stops at a failure of the bucket, and does not try every payload", async () => {
    const sluice = await withItemsToBlank(Array(2).fill({ pad: "x".repeat(1_000_000) }));
    const tried = new Set();
    sluice.intercept = async (call, proceed) => {
      if (!usesBucket("get")(call)) return proceed();
      tried.add(call.bucket.key);
      throw new Error("We encountered an internal error.");
    };
    await sluice.runFor(MINUTE_MS);
    expect(tried.size).toBe(1);
  });

  test("an erasure that cannot search a payload erases the rest, fails, and names it", async () => {
    const sluice = await startPeople();
    const { requestId } = await sluice.ingest("records", [item("bob", "", IN_BUCKET)]);
    await sluice.bucket.delete(await sluice.objects());
    await sluice.ingest("records", [item(ANN, "")]);
    expect(await erase(sluice)).toMatchObject({
      status: "failed",
      error: expect.stringContaining(requestId),
    });
    expect(await marks(sluice)).toEqual([]);
  });

  test("a payload that another erasure rewrites under the search is not taken for damaged", async () => {
    const sluice = await startPeople();
    await sluice.ingest("records", [item(ANN, ""), item("bob", ""), item("cy", "", IN_BUCKET)]);
    const anns = await start(sluice);
    const get = holding(usesBucket("get"));
    sluice.intercept = get.intercept;
    const consuming = sluice.consume();
    await get.reached;
    await erase(sluice, { subject: "bob" });
    get.release();
    await consuming;
    expect(await finish(sluice, anns)).toMatchObject({
      status: "finished",
      searched: { items: 3 },
    });
    expect(await marks(sluice)).toEqual([]);
  });
});
