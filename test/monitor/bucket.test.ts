import { describe, expect, test } from "vitest";
import { options as app } from "../../src/app/options.ts";
import { idWithTime, spoolKey } from "../../src/formats/objects.ts";
import { statusSchema } from "../../src/monitor/status-schema.ts";
import { signIn } from "../console/operator.ts";
import { Clock, MINUTE, SECOND } from "../simulation/clock.ts";
import { failing, passThrough } from "../support/bindings.ts";
import { inserts, usesBucket, usesDatabase } from "../support/calls.ts";
import { START, startSluice } from "../support/harness.ts";
import { reading } from "../support/samples.ts";

const always = (matches) => failing(matches, { times: Number.POSITIVE_INFINITY });
const codesOf = ({ concerns }) => concerns.map(({ code }) => code);
const statusOf = async (sluice) => statusSchema.parse(await sluice.admin("/v1/admin/status"));
const problemsOf = async (sluice) => (await (await sluice.fetch("/health")).json()).problems;
const textOf = async (page) => (await page.text()).replace(/<[^>]*>/g, " ").replace(/\s+/g, " ");

async function metricsOf(sluice) {
  const lines = (await (await sluice.adminFetch("/metrics")).text()).match(/^sluice_.*/gm);
  return Object.fromEntries(lines.map((line) => line.slice("sluice_".length).split(" ")));
}

/** D1 answers reads and takes no request. Two are spooled, the first two minutes ago. */
async function startHolding() {
  const secrets = { ALERTS_URL: "https://hooks.test/alerts" };
  const sluice = await startSluice(app, { hasBucket: true, secrets });
  const operator = await signIn(sluice);
  sluice.intercept = always(inserts("sluice_requests"));
  const requestId = await sluice.send("readings", [reading(0), reading(1)]);
  await sluice.send("readings", reading(2));
  sluice.now = START + 2 * MINUTE;
  return { sluice, operator, requestId };
}

describe("while D1 answers", () => {
  test("held requests show everywhere, alert after five minutes, and all ends with the drain", async () => {
    const { sluice, operator, requestId } = await startHolding();
    const heard = [];
    sluice.outbound = async (request) => {
      heard.push((await request.json()).text);
      return new Response("ok");
    };
    const { objects } = await sluice.bucket.list();
    const bytes = objects[0].size + objects[1].size;
    const held = await statusOf(sluice);
    expect(held).toMatchObject({
      allIsWell: false,
      spool: { requests: 2, bytes, oldestAt: new Date(START).toISOString(), isCut: false },
    });
    expect(codesOf(held)).toEqual(["requests_spooled"]);
    expect(await metricsOf(sluice)).toMatchObject({
      database_up: "1",
      spool_requests: "2",
      spool_bytes: String(bytes),
      spool_lag_seconds: "120",
    });
    expect(await textOf(await operator.get("/console"))).toMatch(/Held in the bucket Requests 2 /);
    expect((await sluice.admin(`/v1/admin/trace?q=${requestId}`)).request).toMatchObject({
      isSpooled: true,
      counts: { pending: 2 },
    });
    const ofAnother = await sluice.admin(`/v1/admin/trace?q=${requestId}&source=purchases`);
    expect(ofAnother.request).toBeNull();

    await sluice.runFor(2 * MINUTE);
    expect([heard, await problemsOf(sluice)]).toEqual([[], []]);
    await sluice.runFor(MINUTE);
    expect(await problemsOf(sluice)).toEqual(["requests_spooled"]);
    expect(codesOf(await statusOf(sluice))).toEqual([]);

    // A listing that fails is no recovery.
    sluice.intercept = always(usesBucket("list"));
    await sluice.runFor(MINUTE);
    sluice.intercept = passThrough;
    await sluice.runFor(MINUTE);
    expect(heard.map((text) => text.match(/\w+: \w+/)[0]).sort()).toEqual([
      "FIRING: bucket_unreachable",
      "FIRING: requests_spooled",
      "RECOVERED: bucket_unreachable",
      "RECOVERED: requests_spooled",
    ]);
    expect(heard).toContainEqual(expect.stringMatching(/RECOVERED.*holds no request/));
    expect(await statusOf(sluice)).toMatchObject({ allIsWell: true, spool: { requests: 0 } });
    expect(await operator.open(`/console/requests/${requestId}`)).toContain("succeeded");
  });

  test("a bucket that cannot be listed is never shown as empty, and stops no search", async () => {
    const { sluice, operator, requestId } = await startHolding();
    sluice.intercept = always(usesBucket());
    const status = await statusOf(sluice);
    expect([status.spool, codesOf(status)]).toEqual([null, ["bucket_unreachable"]]);
    const metrics = await metricsOf(sluice);
    expect([metrics.bucket_up, metrics.spool_requests]).toEqual(["0", undefined]);
    expect(await operator.open(`/console/search?q=${requestId}`)).toContain("could not be asked");
  });

  test("one stray error of the bucket fires no alert, nor does a stray object", async () => {
    const sluice = await startSluice(app, { hasBucket: true });
    await sluice.bucket.put("sluice/spool/", "");
    // The first listing is the drain's.
    sluice.intercept = failing(usesBucket("list"), { times: 2 });
    await sluice.tick();
    expect((await statusOf(sluice)).alerts).toEqual([]);
  });

  test("a listing that is cut says at least", async () => {
    const sluice = await startSluice(app, { hasBucket: true });
    for (const _ of [1, 2]) {
      await sluice.bucket.put(spoolKey(idWithTime(crypto.randomUUID(), START)), "{}");
    }
    sluice.env.PAYLOADS.list = (query) => sluice.bucket.list({ ...query, limit: 1 });
    const { spool, concerns } = await statusOf(sluice);
    expect(spool.isCut).toBe(true);
    expect(concerns[0].summary).toContain("at least 1 request");
  });

  test("the public health check does not list the bucket, and a bucket adds no call to D1", async () => {
    const sluice = await startSluice(app, { hasBucket: true });
    await sluice.fetch("/health");
    expect(sluice.bucketUsage.list).toBe(0);
    const { calls } = await sluice.measure(() => statusOf(sluice));
    expect([calls, sluice.bucketUsage.list]).toEqual([3, 1]);

    sluice.env.PAYLOADS = undefined;
    expect(await statusOf(sluice)).not.toHaveProperty("spool");
    expect(Object.keys(await metricsOf(sluice)).join()).not.toMatch(/spool|_up/);
  });
});

/** `database` runs ahead of each call to D1. The story's `timed` fails past nine seconds. */
async function inSimulatedTime(database, story) {
  const clock = new Clock();
  const held = await startHolding();
  const { sluice } = held;
  Object.assign(sluice.platform, { sleep: clock.sleep, startTimer: clock.startTimer });
  sluice.deploy(app);
  sluice.intercept = async (call, proceed) => {
    if (usesDatabase(call)) await database(clock);
    return clock.callAfter(30, proceed);
  };
  async function timed(ask) {
    const startedAt = sluice.now;
    const answer = await ask();
    expect(sluice.now - startedAt).toBeLessThan(9 * SECOND);
    return answer;
  }
  await clock.run(sluice, () => story({ ...held, timed }));
}

test.each([
  ["hangs", () => new Promise(() => {})],
  ["fails", () => Promise.reject(new Error("D1_ERROR: Network connection lost."))],
])("while D1 %s, all say so in time, show the bucket, and claim nothing else", (_, database) =>
  inSimulatedTime(database, async ({ sluice, operator, requestId, timed }) => {
    const response = await timed(() => sluice.adminFetch("/v1/admin/status"));
    const problem = await response.json();
    expect(problem).toMatchObject({ status: 503, allIsWell: false, spool: { requests: 2 } });
    expect(problem.detail).toMatch(/^D1 fails or does not answer.*holds 2 requests/);
    for (const unknown of ["sources", "alerts", "databaseBytes"]) {
      expect(problem).not.toHaveProperty(unknown);
    }
    expect(await timed(() => problemsOf(sluice))).toEqual([
      "database_unreachable",
      "requests_spooled",
    ]);
    expect(await timed(() => metricsOf(sluice))).toEqual({
      healthy: "0",
      database_up: "0",
      bucket_up: "1",
      spool_requests: "2",
      spool_bytes: expect.any(String),
      spool_lag_seconds: expect.any(String),
      spool_cut: "0",
    });
    for (const path of ["", "/dead-letters", `/requests/${crypto.randomUUID()}`]) {
      const page = await timed(() => operator.get(`/console${path}`));
      expect(page.status).toBe(503);
      expect(await textOf(page)).toMatch(/D1 does not answer.*Held in the bucket Requests 2 /);
    }
    const found = await timed(() => operator.get(`/console/search?q=${requestId}`));
    const page = await timed(() => operator.get(found.headers.get("location")));
    expect(await textOf(page)).toMatch(/spooled for readings.*Items 2/);
  }),
);

test("a page that is only slow is waited for", () =>
  inSimulatedTime(
    (clock) => clock.sleep(4 * SECOND),
    async ({ operator }) => expect(await operator.open("/console")).toContain("Items by outcome"),
  ));
