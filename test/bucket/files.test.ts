import { gzip } from "pako";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { bearer, github, source, target } from "../../src/sluice.ts";
import { failing } from "../support/bindings.ts";
import { inserts, usesBucket } from "../support/calls.ts";
import { startSluice } from "../support/harness.ts";
import { things } from "../support/things.ts";

const MIB = 2 ** 20;
const HOUR = 3_600_000;
const NDJSON = { "content-type": "application/x-ndjson" };
const CSV = { "content-type": "text/csv" };

const rows = target(things, { key: ["k"], scope: [] });
const options = {
  auth: bearer("INGEST_TOKEN"),
  schema: z.object({ k: z.string(), a: z.number(), pad: z.string().optional() }),
  targets: [rows],
  handle: ({ k, a }) => [rows.upsert({ k, a })],
};
const app = {
  sources: {
    things: source(options),
    signed: source({ ...options, auth: github("INGEST_TOKEN") }),
    wrapped: source({
      ...options,
      items: "list",
      handle: ({ k, a }, { envelope }) => [
        rows.upsert({ k, a, b: envelope.before + envelope.after }),
      ],
    }),
    nested: source({ ...options, items: "list.*.list" }),
    whole: source({ ...options, snapshot: { of: rows } }),
  },
  retention: { payloadDays: 1 },
};
const TABLE = "CREATE TABLE things (k text PRIMARY KEY, a integer, b integer, stamp text)";
const start = (hasBucket = true) => startSluice(app, { tables: [TABLE], hasBucket });

/** 4 KB each, in characters of every width, so that 2,700 are over 10 MiB. */
const PAD = "xé€😀".repeat(400);
const items = (count, pad = PAD) =>
  Array.from({ length: count }, (_, a) => ({ k: `k${a}`, a, pad }));
const ndjson = (list) => list.map((item) => `${JSON.stringify(item)}\n`).join("");
const csv = (list) =>
  `Export\r\n\r\nK;A;Pad\r\n${list.map(({ k, a, pad }) => `${k};${a};"${pad}\n;"\r\n`).join("")}`;
const bytesOf = (text) => new TextEncoder().encode(text);

/** With no declared length, in pieces that cut through characters. */
function streamOf(bytes, { failsAt = Infinity, onRead = (_at) => {} } = {}) {
  let at = 0;
  return new ReadableStream({
    pull(controller) {
      onRead(at);
      if (at >= failsAt) return controller.error(new Error("Network connection lost."));
      if (at >= bytes.length) return controller.close();
      controller.enqueue(bytes.subarray(at, at + 100_003));
      at += 100_003;
    },
  });
}

const totalsOf = async (sluice) =>
  (await sluice.sql("SELECT count(*) AS rows, sum(a) AS sum FROM things"))[0];
const download = async (sluice, id) =>
  (await sluice.adminFetch(`/v1/admin/requests/${id}/payload`)).text();
const refusalOf = async (response) => ({ ...(await response.json()), status: response.status });

/** Past the item limit, and so a file, at a thirtieth of the size limit. */
const TINY = "{}\n".repeat(100_001);
const TINY_CSV = `K;A\r\n${"k;1\r\n".repeat(100_001)}`;
/** With this declared length, a body streams whatever its size. */
const STREAMED = { "content-length": `${20 * MIB}` };

describe("a file", () => {
  const FILE = { ...NDJSON, ...STREAMED };
  /** They fill one object, and begin a second. */
  const list = items(1100);
  const lines = ndjson(list);
  const large = csv(items(2700));
  const packed = (text) => gzip(text, { level: 1 });

  test.each([
    ["NDJSON of declared length", 1100, lines, () => lines, FILE],
    [
      "CSV over 10 MiB with no type, after a byte order mark",
      2700,
      large,
      () => streamOf(bytesOf(`\uFEFF${large}`)),
      {},
    ],
    [
      "two gzip files, joined",
      1100,
      lines,
      () =>
        new Uint8Array([...packed(ndjson(list.slice(0, 500))), ...packed(ndjson(list.slice(500)))]),
      { ...FILE, "content-encoding": "gzip" },
    ],
  ])(
    "%s is stored, read about once, and downloaded as it was",
    async (_, count, text, body, headers) => {
      const sluice = await start();
      const { requestId, status } = await sluice.ingest("things", body(), headers);
      expect(status).toBe("succeeded");
      expect(await totalsOf(sluice)).toEqual({ rows: count, sum: ((count - 1) * count) / 2 });
      expect(sluice.bucketUsage.bytesRead).toBeLessThan(1.05 * bytesOf(text).length);
      expect(await sluice.sql("SELECT text FROM sluice_payloads")).toEqual([{ text: "" }]);
      expect((await download(sluice, requestId)) === text).toBe(true);
    },
  );

  test("its rejected rows name their lines, and are shown, edited, retried and rebuilt", async () => {
    const sluice = await start();
    const text = csv(list).replaceAll(/^k\d*50;/gm, "$&ragged;");
    const { requestId, errors } = await sluice.ingest("things", text, { ...CSV, ...STREAMED });
    // A title, an empty line and the header, and then two lines for each row.
    expect(errors.map(({ message }) => message.split(" has ")[0])).toEqual(
      Array.from({ length: 11 }, (_, at) => `Line ${4 + 2 * (100 * at + 50)}`),
    );
    const path = `/v1/admin/requests/${requestId}/items/1050`;
    sluice.bucketUsage.bytesRead = 0;
    expect((await sluice.admin(path)).text).toMatch(/^k1050;ragged;/);
    expect(sluice.bucketUsage.bytesRead).toBeLessThan(300_000);

    await sluice.admin(`${path}/resubmit`, { edit: '{"k":"edited","a":1}', reason: "test" });
    await sluice.admin("/v1/admin/replays", { mode: "retry", reason: "test" });
    await sluice.runFor(120_000);
    expect((await sluice.receipt(requestId)).counts).toMatchObject({ applied: 1090, rejected: 10 });
    const totals = await totalsOf(sluice);
    await sluice.sql("UPDATE things SET a = -1");
    await sluice.admin("/v1/admin/replays", { mode: "rebuild", reason: "test" });
    await sluice.drain();
    expect(await totalsOf(sluice)).toEqual(totals);
  });

  test("is a snapshot like any other, and its repeat under a key keeps no second copy", async () => {
    const sluice = await start();
    await sluice.ingest("whole", [{ k: "gone", a: 0 }, ...items(3, "")]);
    const headers = { ...FILE, "idempotency-key": "export" };
    const lines = ndjson(items(300));
    const { requestId, snapshot } = await sluice.ingest("whole", lines, headers);
    expect(snapshot).toMatchObject({ status: "done", deleted: 1 });
    const objects = await sluice.objects();
    expect(await sluice.send("whole", lines, headers)).toBe(requestId);
    expect((await sluice.post("whole", `${lines}{}\n`, headers)).status).toBe(422);
    expect(await sluice.objects()).toEqual(objects);
  });

  const long = `{"pad":"${"x".repeat(10 * MIB)}"}`;

  test.each([
    [
      "an array with an item on each line",
      `[\n${"{},\n".repeat(30_000)}{}]`,
      FILE,
      413,
      "only NDJSON",
    ],
    ["a document on one long line", `${long}\n`, {}, 413, "only NDJSON and CSV"],
    ["one line and white space", "{}\n\n", FILE, 413, "only NDJSON and CSV"],
    ["a line that is too long", `{}\n\n${long}\n{}`, NDJSON, 413, "Line 3 is over 10 MiB"],
    ["objects that share a line", `${TINY}{}{}\n{}`, FILE, 413, "Line 100002 has several objects"],
    ["objects that span lines", `{}\n${"{\n}\n".repeat(50_000)}`, FILE, 413, "Line 2 has several"],
    [
      "broken quotes at its end",
      `${TINY_CSV}k;"a"b\r\n`,
      CSV,
      400,
      "Line 100003 has a quoted cell",
    ],
    ["a line that is too deep", `${lines}${"[".repeat(99)}\n`, FILE, 400, "nested deeper"],
    ["half a character at its end", bytesOf(`${TINY}€`).slice(0, -1), FILE, 400, "not valid UTF-8"],
    [
      "gzip that is cut off",
      gzip(TINY).slice(0, -4),
      { ...FILE, "content-encoding": "gzip" },
      400,
      "cut off",
    ],
    [
      "a connection that breaks",
      streamOf(bytesOf(lines), { failsAt: 4.1 * MIB }),
      FILE,
      400,
      "connection broke",
    ],
  ])("with %s is refused, and leaves nothing", async (_, body, headers, status, cause) => {
    const sluice = await start();
    const refusal = await refusalOf(await sluice.post("things", body, headers));
    expect(refusal).toMatchObject({ status, detail: expect.stringContaining(cause) });
    expect(await sluice.objects()).toEqual([]);
    expect(await sluice.sql("SELECT id FROM sluice_requests")).toEqual([]);
  });

  test("is never a JSON document that has too many items, nor several", async () => {
    const sluice = await start();
    const document = JSON.stringify({ list: Array(100_001).fill({}) });
    const around = { pad: "x".repeat(30_000), list: [{ list: Array(10_000).fill({}) }] };
    for (const [name, body, headers, cause] of [
      ["wrapped", document, { "content-type": "application/json" }, "limit of 100,000 items"],
      ["wrapped", `${document}\n${document}\n`, NDJSON, "limit of 100,000 items"],
      ["nested", around, {}, "the text around its nested lists"],
      ["wrapped", `{}\n${document}\n`, FILE, "Line 2 is a JSON document"],
    ]) {
      const refusal = await refusalOf(await sluice.post(name, body, headers));
      expect(refusal).toMatchObject({ status: 413, detail: expect.stringContaining(cause) });
    }
  });

  test("keeps a line that was cut short as one item, also at the end of a block", async () => {
    const sluice = await start();
    const text = `${"{}\n".repeat(21_331)}{"k":\n${TINY}`;
    const { counts } = await sluice.receipt(await sluice.send("things", text, FILE));
    expect(counts.received).toBe(21_331 + 1 + 100_001);
  });

  test.each([
    ["in memory", CSV],
    ["as it streams", { ...CSV, ...STREAMED }],
  ])("of joined CSV exports has the same rows throughout, %s", async (_, headers) => {
    const sluice = await start();
    const pad = "x".repeat(300);
    const rows = `\uFEFF"q,r",1,${pad}\n\r"s,t",2,${pad}\n\uFEFF"l\nm",3,${pad}\n`;
    const { counts } = await sluice.ingest("things", `k,a,pad\n${rows.repeat(200)}`, headers);
    expect(counts).toMatchObject({ received: 600, rejected: 0 });
    const stored = await sluice.sql("SELECT k FROM things ORDER BY a");
    expect(stored.map(({ k }) => k)).toEqual(["q,r", "s,t", "l\nm"]);
  });

  test("holds only the room that it needs, keeps it while it lasts, and is refused unread without", async () => {
    const startTimer = (ms, fire) => {
      const timer = setTimeout(fire, ms > 50 ? ms : 0);
      return () => clearTimeout(timer);
    };
    const sluice = await startSluice(app, {
      tables: [TABLE],
      hasBucket: true,
      platform: { startTimer },
    });
    const uploads = [];
    /** The second write ends once the Worker has dealt with the first. */
    const write = async ({ writer }, text = "{}\n") => {
      await writer.write(bytesOf(text));
      await writer.write(bytesOf("{}\n"));
    };
    const begin = async (headers, text) => {
      const { readable, writable } = new TransformStream();
      uploads.push({
        answer: sluice.post("things", readable, headers),
        writer: writable.getWriter(),
      });
      await write(uploads.at(-1), text);
    };
    // The first has no declared length, so it starts with 10 MiB in memory.
    await begin(NDJSON, `{}${" ".repeat(MIB - 3)}\n`.repeat(10));
    await write(uploads[0]);
    for (let count = 1; count < 5; count++) await begin(FILE);
    const other = bytesOf(ndjson(items(750)));
    const declared = { "content-length": `${other.length}` };
    expect((await sluice.post("things", other, declared)).status).toBe(202);

    sluice.advance(100_000);
    for (const upload of uploads) await write(upload);
    sluice.advance(100_000);
    let read = 0;
    const sixth = streamOf(bytesOf(TINY), { onRead: (at) => (read = at) });
    expect([(await sluice.post("things", sixth, FILE)).status, read]).toEqual([503, 0]);
    for (const { writer } of uploads) writer.close();
    for (const { answer } of uploads) expect((await answer).status).toBe(202);
  });

  test.each([
    ["with a wrong token", true, "things", { authorization: "Bearer wrong" }, 401],
    ["if it is signed", true, "signed", {}, 413],
    ["past 100 MiB", true, "things", { "content-length": `${100 * MIB + 1}` }, 413],
    ["without a bucket", false, "things", {}, 413],
  ])("is refused unread %s", async (_, hasBucket, name, headers, status) => {
    const sluice = await start(hasBucket);
    let read = 0;
    const body = streamOf(bytesOf(lines), { onRead: (at) => (read = at) });
    const response = await sluice.post(name, body, { ...FILE, ...headers });
    expect([response.status, sluice.bucketUsage.put]).toEqual([status, 0]);
    expect(read).toBeLessThan(MIB);
  });

  test("survives a put that fails once, and gets 503 if the bucket is away", async () => {
    const sluice = await start();
    sluice.intercept = failing(usesBucket("put", "/1"), { times: Infinity });
    expect((await sluice.post("things", lines, FILE)).status).toBe(503);
    expect(await sluice.objects()).toEqual([]);
    sluice.intercept = failing(usesBucket("put"));
    expect((await download(sluice, await sluice.send("things", lines, FILE))) === lines).toBe(true);
  });
});

test("a file may have a million items and 100 MiB, and no more", async () => {
  const sluice = await start();
  const million = "{}\n".repeat(1_000_000);
  const { counts } = await sluice.receipt(await sluice.send("things", million, NDJSON));
  expect(counts.received).toBe(1_000_000);
  expect(await refusalOf(await sluice.post("things", `${million}{}`, NDJSON))).toMatchObject({
    code: "too_many_items",
  });

  const mebibyte = gzip(`{}${" ".repeat(MIB - 3)}\n`);
  const joined = (count) =>
    new Uint8Array(
      Array(count)
        .fill([...mebibyte])
        .flat(),
    );
  const response = await sluice.post("things", joined(101), {
    ...NDJSON,
    "content-encoding": "gzip",
  });
  expect(await refusalOf(response)).toMatchObject({
    status: 413,
    detail: expect.stringContaining("100 MiB"),
  });
  expect(await sluice.objects()).toHaveLength(1);
});

test("dead requests are discarded in transactions of a million items at most", async () => {
  const sluice = await start();
  for (let count = 0; count < 3; count++) await sluice.send("things", items(1));
  await sluice.sql("UPDATE sluice_requests SET status = 'dead', cursor = 400000");
  const [{ kind, name, cause }] = (await sluice.admin("/v1/admin/dead-letters")).groups;
  const group = { kind, name, cause, reason: "test" };
  expect(await sluice.admin("/v1/admin/dead-letters/discard", group)).toEqual({
    discarded: 3,
    hasMore: false,
  });
  const counts = await sluice.sql("SELECT details ->> 'count' AS count FROM sluice_audit");
  expect(counts).toEqual([{ count: 2 }, { count: 1 }]);
});

describe("a payload that fits in memory", () => {
  test("goes to the bucket past 64 KB, and to D1 if the bucket fails", async () => {
    const sluice = await start();
    await sluice.ingest("things", items(15));
    expect(sluice.bucketUsage).toMatchObject({ put: 0, get: 0, head: 0 });
    await sluice.ingest("things", items(17));
    expect(sluice.bucketUsage).toMatchObject({ put: 1, get: 1 });
    sluice.intercept = failing(usesBucket(), { times: Infinity });
    expect((await sluice.ingest("things", items(20))).status).toBe("succeeded");
  });

  test("in an envelope is read by range over several turns, with what stands before and after its list", async () => {
    const sluice = await start();
    const list = items(20_500, "padding, to make it over a megabyte");
    const text = JSON.stringify({ before: 1, list, after: 2 }, null, 1);
    const { requestId, counts } = await sluice.ingest("wrapped", text);
    expect(counts.applied).toBe(20_500);
    expect(await sluice.sql("SELECT DISTINCT b FROM things")).toEqual([{ b: 3 }]);
    expect(sluice.bucketUsage.bytesRead).toBeLessThan(1.1 * text.length);
    expect((await download(sluice, requestId)) === text).toBe(true);

    await sluice.sql("UPDATE things SET b = 0");
    await sluice.admin("/v1/admin/replays", { mode: "rebuild", reason: "test" });
    await sluice.drain();
    expect(await sluice.sql("SELECT DISTINCT b FROM things")).toEqual([{ b: 3 }]);
  });

  test("uses up no attempt while the bucket is away, and holds up no other", async () => {
    const sluice = await start();
    const [large, small] = [
      await sluice.send("things", ndjson(items(100)), NDJSON),
      await sluice.send("things", items(1)),
    ];
    sluice.intercept = failing(usesBucket("get"), { times: Infinity });
    await sluice.drain();
    expect((await sluice.receipt(small)).attempts).toMatchObject([{ outcome: "finished" }]);
    await sluice.runFor(3 * HOUR, HOUR / 4);
    const { status, attempts } = await sluice.receipt(large);
    expect(status).toBe("retrying");
    expect(attempts.length).toBeGreaterThan(4);
    expect(attempts.length).toBeLessThan(10);
    sluice.intercept = (_call, proceed) => proceed();
    await sluice.runFor(HOUR, HOUR / 2);
    expect((await sluice.receipt(large)).status).toBe("succeeded");
  });

  test("that cannot be read fails alone, and says why", async () => {
    const sluice = await start();
    const [large, small] = [
      await sluice.send("things", items(20)),
      await sluice.send("things", items(1)),
    ];
    await sluice.bucket.delete(await sluice.objects());
    await sluice.drain();
    expect((await sluice.receipt(small)).attempts).toMatchObject([{ outcome: "finished" }]);
    expect((await sluice.receipt(large)).attempts[0].error).toContain(
      "The bucket does not have the payload",
    );
  });
});

describe("retention", () => {
  test("prunes objects, also after a delete that failed, and keeps those of dead letters and of others", async () => {
    const sluice = await start();
    await sluice.bucket.put("theirs/report", "");
    await sluice.ingest("things", [...items(20), { k: "rejected" }]);
    const kept = await sluice.objects();
    await sluice.ingest("things", items(20));
    await sluice.runFor(25 * HOUR, 25 * HOUR);
    expect(await sluice.objects()).toEqual(kept);

    await sluice.ingest("things", items(20));
    sluice.intercept = failing(usesBucket("delete"));
    await sluice.runFor(25 * HOUR, 25 * HOUR);
    expect(await sluice.objects()).toHaveLength(3);
    await sluice.tick();
    expect(await sluice.objects()).toEqual(kept);
  });

  test("lists the payloads once an hour, and goes through them all once a day", async () => {
    const sluice = await start();
    let lists = 0;
    sluice.intercept = (call, proceed) => {
      if (usesBucket("list", "payloads")(call)) lists += 1;
      return proceed();
    };
    await sluice.tick();
    const passed = `sluice/payloads/${sluice.now - 3 * HOUR}/gone/0`;
    await sluice.bucket.put(passed, "");
    await sluice.runFor(HOUR, HOUR / 4);
    expect([lists, await sluice.objects()]).toEqual([2, [passed]]);
    await sluice.runFor(23 * HOUR, 23 * HOUR);
    await sluice.tick();
    expect(await sluice.objects()).toEqual([]);
  });

  test("deletes what a dead upload left after two hours, and never the payload of a spooled request", async () => {
    const sluice = await start();
    const never = { times: Infinity };
    const isStore = (call) => inserts("sluice_requests")(call) || usesBucket("put", "spool")(call);
    sluice.intercept = failing(isStore, never);
    expect((await sluice.post("things", items(20))).status).toBe(503);
    const [orphan] = await sluice.objects();
    sluice.advance(1000);
    sluice.intercept = failing(inserts("sluice_requests"), never);
    const requestId = await sluice.send("things", items(21));

    await sluice.runFor(HOUR, HOUR);
    expect(await sluice.objects()).toContain(orphan);
    await sluice.runFor(2 * HOUR, 2 * HOUR);
    expect(await sluice.objects()).not.toContain(orphan);
    sluice.intercept = (_call, proceed) => proceed();
    await sluice.runFor(60_000);
    expect((await sluice.receipt(requestId)).counts.applied).toBe(21);
  });
});

test("a binding of that name which is no bucket, or is turned off, is left alone", async () => {
  const sluice = await start();
  sluice.deploy({ ...app, bindings: { bucket: null } });
  await sluice.ingest("things", items(20));
  sluice.deploy(app);
  sluice.env.PAYLOADS = "a variable";
  expect((await sluice.ingest("things", items(20))).status).toBe("succeeded");
  expect(await sluice.objects()).toEqual([]);
});
