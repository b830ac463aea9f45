import { describe, expect, test } from "vitest";
import { HOUR_MS } from "../../src/base/time.ts";
import { holding } from "../support/bindings.ts";
import { writes } from "../support/calls.ts";
import { ADMIN_TOKEN } from "../support/harness.ts";
import { deadLetterGroups, REASON, refusal, sendToDie } from "../support/operator.ts";
import { changed, created, reading, readings } from "../support/samples.ts";
import { hiddenFieldsIn, linksIn, reportIn, signIn, startSignedIn, submit } from "./operator.ts";

const BAD = { value: "n/a" };
const SOURCE = { ...REASON, kind: "source", name: "readings" };
const PAUSE = "/console/sources/readings/pause";

async function startWithTwo() {
  const { sluice, operator } = await startSignedIn();
  return { sluice, operator, colleague: await signIn(sluice, { name: "colleague" }) };
}

const groupLink = async (operator, label) =>
  linksIn(await operator.open("/console/dead-letters"), label)[0];

const actions = async (sluice) =>
  (await sluice.admin("/v1/admin/audit")).entries.map(({ action }) => action);

async function killDeliveries(sluice, ...ids) {
  sluice.outbound = async () => new Response("", { status: 422 });
  const events = ids.flatMap((id) => [created(id), changed(id, 2, "paid")]);
  return (await sluice.ingest("purchases", events)).deliveries;
}

describe("a group change", () => {
  test("says how many it left queued to run again, and offers no form once all are", async () => {
    const { sluice, operator, colleague } = await startWithTwo();
    const { requestId } = await sluice.ingest("readings", readings(3, BAD));
    await colleague.change(PAUSE);
    const path = await groupLink(operator, "Discard all");
    const confirm = await operator.ask(path);
    await sluice.admin(`/v1/admin/requests/${requestId}/items/0/resubmit`, REASON);

    expect(await operator.open(path)).toMatch(/Discard 2 items\?.*leaves 1 item queued/);
    expect(reportIn(await confirm())).toBe(
      "warn: Discarded 2 items. 1 was left, queued to run again.",
    );
    const question = await operator.open(path);
    expect(question).toContain("Every item of this group is queued to run again.");
    expect(question).not.toContain('name="reason"');
  });

  test("is not green when a colleague got there first", async () => {
    const { sluice, operator, colleague } = await startWithTwo();
    await killDeliveries(sluice, "p1", "p2");
    const confirm = await operator.ask(await groupLink(operator, "Discard all"));
    sluice.advance(1000);

    // They fail again, so they are dead letters of the same cause, but not those that were shown.
    const resent = await colleague.change(await groupLink(colleague, "Resend all"));

    expect(reportIn(resent)).toBe("good: Queued 2 deliveries.");
    expect(reportIn(await confirm())).toBe(
      "warn: Nothing was changed. 2 were discarded, resent or run again in the meantime.",
    );
    expect(await deadLetterGroups(sluice)).toMatchObject([{ count: 2 }]);
    expect(await actions(sluice)).toEqual(["resend"]);
  });

  test("is counted once when two operators commit it at the same moment", async () => {
    const { sluice, operator, colleague } = await startWithTwo();
    await sluice.ingest("readings", readings(2, BAD));
    const path = await groupLink(operator, "Discard all");
    const confirm = await operator.ask(path);
    const hold = holding(writes("sluice_audit"));
    sluice.intercept = hold.intercept;
    const slower = confirm();
    await hold.reached;

    expect(reportIn(await colleague.change(path))).toBe("good: Discarded 2 items.");
    hold.release();

    expect(reportIn(await slower)).toMatch(/^warn: Nothing was changed/);
    expect(await actions(sluice)).toEqual(["discard"]);
  });

  /** The older of two requests is still queued, and will be rejected for the same cause. */
  async function startWithStraggler() {
    const { sluice, operator } = await startSignedIn();
    const older = await sluice.send("readings", reading(1, BAD));
    const late = sluice.queues.messages.splice(0);
    await sluice.ingest("readings", reading(2, BAD));
    const path = await groupLink(operator, "Discard all");
    return { sluice, operator, older, path, reject: () => sluice.consume(late) };
  }

  test("leaves out an older request's item that is rejected after the question", async () => {
    const { sluice, operator, older, path, reject } = await startWithStraggler();
    const confirm = await operator.ask(path);
    sluice.advance(1000);
    await reject();

    expect(reportIn(await confirm())).toBe("good: Discarded 1 item.");
    expect(await operator.open(path.replace("discard", "group"))).toContain(older);
  });

  test("asks again if the group has grown within the same millisecond", async () => {
    const { sluice, operator, path, reject } = await startWithStraggler();
    const shown = hiddenFieldsIn(await operator.open(path));
    await reject();

    const refused = await operator.post(path, { ...REASON, ...shown });

    expect(await refused.text()).toMatch(
      /Discard 2 items\?.*more dead letters than were confirmed/,
    );
    expect(await deadLetterGroups(sluice)).toMatchObject([{ count: 2 }]);
  });

  test("is told from others in the audit log, which holds none of its cause's text", async () => {
    const { sluice, operator } = await startSignedIn();
    const { requestId } = await sluice.ingest("readings", [
      reading(1, BAD),
      reading(2, { at: "" }),
    ]);
    const dead = await sendToDie(sluice, "readings", reading(3), "D1_ERROR: private");
    const ids = [];
    for (const path of linksIn(await operator.open("/console/dead-letters"), "Discard all")) {
      ids.unshift(/Group<\/dt><dd><code>(\w+)/.exec(await operator.open(path))[1]);
      await operator.change(path);
    }

    const { entries } = await sluice.admin("/v1/admin/audit");
    expect(entries.map(({ details }) => details.group)).toEqual(ids);
    expect(new Set(ids).size).toBe(3);
    expect(JSON.stringify(entries)).not.toMatch(/private|\/value/);
    const firsts = [`${requestId}/items/0`, `${requestId}/items/1`, dead];
    expect(linksIn(await operator.open("/console/audit"))).toEqual(
      expect.arrayContaining(firsts.map((first) => `/console/requests/${first}`)),
    );
  });
});

test("an item that two operators discard at the same moment is discarded once", async () => {
  const { sluice, operator, colleague } = await startWithTwo();
  const { requestId } = await sluice.ingest("readings", reading(1, BAD));
  const path = `/console/requests/${requestId}/items/0/discard`;
  const hold = holding(writes("sluice_audit"));
  sluice.intercept = hold.intercept;
  const slower = operator.post(path, REASON);
  await hold.reached;
  await colleague.change(path);
  hold.release();

  expect((await slower).status).toBe(409);
  expect(await actions(sluice)).toEqual(["discard"]);
});

test("a delivery that a colleague has resent since the question is not called again", async () => {
  const { sluice, operator, colleague } = await startWithTwo();
  const [{ key }] = await killDeliveries(sluice, "p1");
  let calls = 0;
  sluice.outbound = async () => Response.json(++calls);
  const path = `/console/deliveries/${key}/resend`;
  const shown = hiddenFieldsIn(await operator.open(path));
  await colleague.change(path);

  const refused = await operator.post(path, { ...REASON, ...shown });
  await sluice.drain();

  expect(await refused.text()).toContain("changed since you were asked, and is now delivered");
  expect(calls).toBe(1);
});

test("a second pause or resume, or a try with nothing waiting, is no change", async () => {
  const { sluice, operator, colleague } = await startWithTwo();
  await sluice.send("readings", reading());
  sluice.queues.take();
  expect(await sluice.admin("/v1/admin/resume", SOURCE)).toMatchObject({ changed: false });
  expect(sluice.queues.messages).toEqual([]);
  const tried = await sluice.admin("/v1/admin/try-now", SOURCE);
  expect(tried).toMatchObject({ broughtForward: 0, endedBackOff: false });

  const confirm = await operator.ask(PAUSE);
  expect(reportIn(await colleague.change(PAUSE))).toBe("good: Paused readings.");

  expect(reportIn(await confirm())).toMatch(/^warn: Nothing was changed.*already paused/);
  expect(await actions(sluice)).toEqual(["pause"]);
});

test("a back-off is told in readable times, and a try reports that it ended", async () => {
  const { sluice, operator } = await startSignedIn();
  sluice.outbound = async () => new Response("", { status: 401 });
  await sluice.ingest("purchases", [created("p1"), changed("p1", 2, "paid")]);
  const page = await operator.open("/console/destinations/accounting");
  expect(page).toMatch(/Backed off since \d{4}-\d\d-\d\d [\d:]{8} UTC/);
  expect(page.replaceAll(/<[^>]*>/g, " ")).not.toMatch(/\dT\d\d:/);

  const tried = await operator.change("/console/destinations/accounting/try-now");

  expect(reportIn(tried)).toMatch(/^good: Ended the back-off/);
});

test("a change that is impossible says why, and has no form", async () => {
  const { sluice, operator } = await startSignedIn();
  sluice.outbound = async () => Response.json({});
  const events = [created("p1"), changed("p1", 2, "paid")];
  const { requestId, deliveries } = await sluice.ingest("purchases", events);
  const reasons = {
    [`/requests/${requestId}/items/0/discard`]: "Only a rejected item",
    [`/requests/${requestId}/discard`]: "is succeeded, not dead",
    [`/requests/${requestId}/confirm`]: "It is not a snapshot",
    [`/deliveries/${deliveries[0].key}/discard`]: "is delivered, so it cannot be discarded",
    [`/deliveries/${deliveries[0].key}/mark-delivered`]: "cannot be marked delivered",
    "/sources/readings/resume": "is not paused",
    "/destinations/accounting/try-now": "No retry is waiting",
  };
  for (const [path, reason] of Object.entries(reasons)) {
    const [, main] = (await operator.open(`/console${path}`)).split("<main");
    expect(main).toContain(reason);
    expect(main, path).not.toContain("<form");
  }
});

test("a report cannot be forged, and is kept from another tab's refresh", async () => {
  const { sluice, operator } = await startSignedIn();
  const made = await operator.post(PAUSE, REASON);
  const [report] = made.headers.get("set-cookie").split(";");
  const headers = { cookie: `${operator.cookie}; ${report}`, "sluice-refresh": "1" };

  expect(reportIn(await operator.open("/console", report))).toBe("good: Paused readings.");
  expect(reportIn(await (await sluice.fetch("/console", { headers })).text())).toBeUndefined();
  expect(
    reportIn(await operator.open("/console", report.replace("Paused", "Ended"))),
  ).toBeUndefined();
  expect(await operator.open("/console?done=paused")).not.toContain("Paused.");
});

test("a form that meets an expired session changes nothing, and is kept only for the console", async () => {
  const { sluice, operator } = await startSignedIn();
  sluice.advance(12 * HOUR_MS);
  const foreign = await operator.post(PAUSE, REASON, { origin: "https://elsewhere.test" });
  expect(foreign.status).toBe(403);
  const door = await operator.post(PAUSE, REASON);
  expect(await door.text()).toContain(`name="kept.reason" value="${REASON.reason}"`);

  const fields = { token: ADMIN_TOKEN, "kept.reason": REASON.reason };
  const back = await submit(sluice, `/console/sign-in?next=${PAUSE}`, fields);
  expect([back.status, back.headers.get("location")]).toEqual([307, PAUSE]);
  const form = await (await (await signIn(sluice)).post(PAUSE, fields)).text();

  expect(form).toContain(`value="${REASON.reason}"`);
  expect(form).not.toContain(ADMIN_TOKEN);
  expect(await actions(sluice)).toEqual([]);
});

test("the API takes a bare date, and an offset whose + became a space, but no time without a zone", async () => {
  const { sluice } = await startSignedIn();
  await sluice.send("readings", reading());
  const found = async (query) =>
    (await sluice.admin(`/v1/admin/requests?${query}`)).requests.length;

  // The clock stands at midnight on 2 March.
  expect([await found("from=2026-03-02"), await found("to=2026-03-02")]).toEqual([1, 0]);
  expect(await found("from=2026-03-02T01:00:00+01:00&to=2026-03-02T01:00:01+01:00")).toBe(1);
  expect(await refusal(sluice, "/v1/admin/requests?from=2026-03-02T01:00")).toBe(
    "400 invalid_request",
  );
});

test("the audit log shows a replay's period in readable times", async () => {
  const { sluice, operator } = await startSignedIn();
  await sluice.ingest("readings", reading());
  await sluice.admin("/v1/admin/replays", { ...REASON, mode: "rebuild", from: "2026-03-01" });
  expect(await operator.open("/console/audit")).toContain("from: 2026-03-01 00:00:00 UTC");
});
