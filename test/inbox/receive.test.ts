import { describe, expect, test } from "vitest";
import { failing, holding } from "../support/bindings.ts";
import { inserts } from "../support/calls.ts";
import { startSluice } from "../support/harness.ts";
import { reading, readings } from "../support/samples.ts";
import { startThings, thingsApp } from "../support/things.ts";

const STORE = inserts("sluice_requests");

describe("receive", () => {
  test("202 means stored, with nothing yet written to the target", async () => {
    const sluice = await startSluice();
    const response = await sluice.post("readings", readings(60));
    const { requestId } = await response.json();

    expect(response.status).toBe(202);
    expect(response.headers.get("location")).toBe(`/v1/requests/${requestId}`);
    expect(await sluice.sql("SELECT text FROM sluice_payloads")).toEqual([
      { text: JSON.stringify(readings(60)) },
    ]);
    expect(await sluice.sql("SELECT * FROM readings")).toEqual([]);
    expect(await sluice.receipt(requestId)).toMatchObject({
      status: "queued",
      counts: { received: 60, pending: 60 },
    });
  });

  const endless = () =>
    new ReadableStream({ pull: (stream) => stream.enqueue(new Uint8Array(65_536).fill(32)) });
  test.each([
    ["unknown_source", 404, "constructor", "[]", {}],
    ["unauthorized", 401, "readings", "[]", { authorization: "Bearer wrong" }],
    ["invalid_json", 400, "readings", '[{"value":', {}],
    ["too_deep", 400, "readings", `${"[".repeat(65)}${"]".repeat(65)}`, {}],
    ["too_many_items", 413, "readings", `[${"1,".repeat(100_000)}1]`, {}],
    ["too_large", 413, "readings", endless, {}],
  ])("%s is refused by name and stores nothing", async (code, status, name, body, headers) => {
    const sluice = await startSluice();
    const response = await sluice.post(name, body === endless ? endless() : body, headers);

    expect(response.status).toBe(status);
    expect(response.headers.get("content-type")).toBe("application/problem+json");
    expect(await response.json()).toMatchObject({ code, status });
    expect(await sluice.sql("SELECT id FROM sluice_requests")).toEqual([]);
  });

  test("a full database answers 503 with Retry-After", async () => {
    const sluice = await startSluice();
    sluice.intercept = failing(STORE, { times: 9, error: "D1_ERROR: Exceeded maximum DB size" });
    const response = await sluice.post("readings", [reading()]);

    expect(response.status).toBe(503);
    expect(response.headers.get("retry-after")).toBe("5");
    expect(sluice.queues.messages).toEqual([]);
  });

  test("a write that commits and then throws makes one request", async () => {
    const sluice = await startSluice();
    sluice.intercept = failing(STORE, { when: "after" });

    expect((await sluice.ingest("readings", readings(3))).counts.applied).toBe(3);
    expect(await sluice.sql("SELECT count(*) n FROM sluice_requests")).toEqual([{ n: 1 }]);
  });

  test("one Idempotency-Key and body make one request, also at the same moment", async () => {
    const sluice = await startSluice();
    const post = (key, body = [reading()]) =>
      sluice.post("readings", body, { "idempotency-key": key });
    const responses = await Promise.all([post("k1"), post('"k1"'), post("k1"), post("k1")]);
    const bodies = await Promise.all(responses.map((response) => response.json()));

    expect(new Set(bodies.map(({ requestId }) => requestId)).size).toBe(1);
    expect(responses.filter(({ headers }) => headers.has("idempotent-replayed"))).toHaveLength(3);
    expect(sluice.queues.messages).toHaveLength(1);
    expect((await post("k1", [reading(1)])).status).toBe(422);
    expect(await sluice.sql("SELECT count(*) n FROM sluice_payloads")).toEqual([{ n: 1 }]);
  });

  test("without the header, identical bodies are separate requests", async () => {
    const sluice = await startSluice();
    expect(await sluice.send("readings", [])).not.toBe(await sluice.send("readings", []));
  });

  test("requests that arrive during a write share the next one", async () => {
    const sluice = await startSluice();
    const burst = () => Promise.all(readings(50).map((item) => sluice.send("readings", item)));

    expect((await sluice.measure(burst)).calls).toBeLessThan(10);
    await sluice.drain();
    expect(await sluice.sql("SELECT count(*) n FROM readings")).toEqual([{ n: 50 }]);
  });

  test("a group outlives its leader", async () => {
    const sluice = await startSluice();
    const leader = holding(STORE);
    sluice.intercept = leader.intercept;
    const stuck = sluice.send("readings", reading(0));
    await leader.reached;
    const ids = await Promise.all([1, 2, 3].map((n) => sluice.send("readings", reading(n))));
    await sluice.drain();
    for (const id of ids) expect((await sluice.receipt(id)).status).toBe("succeeded");

    leader.release();
    await stuck;
    expect(await sluice.sql("SELECT count(*) n FROM sluice_requests")).toEqual([{ n: 4 }]);
  });

  test("a payload larger than a D1 row is stored whole, in parts that fit", async () => {
    const sluice = await startSluice();
    const items = readings(30, { label: `x${"😀".repeat(25_000)}${"€".repeat(40_000)}` });
    const receipt = await sluice.ingest("readings", items);
    const parts = await sluice.sql("SELECT length(CAST(text AS BLOB)) n FROM sluice_payloads");

    expect(receipt.counts.applied).toBe(30);
    expect(Math.max(...parts.map(({ n }) => n))).toBeLessThan(2_000_000);
    expect(await sluice.sql("SELECT DISTINCT label FROM readings")).toEqual([
      { label: items[0].label },
    ]);
  });
});

test("a burst of requests with large headers is stored", async () => {
  const sluice = await startThings(thingsApp(() => [], { headers: ["x-note"] }));
  const posts = Array.from({ length: 60 }, () =>
    sluice.post("things", {}, { "x-note": '"'.repeat(15_000) }),
  );

  expect(new Set((await Promise.all(posts)).map(({ status }) => status))).toEqual(new Set([202]));
});
