import { sign } from "@octokit/webhooks-methods";
import { options } from "../../src/app/options.ts";
import { Driver } from "../support/driver.ts";
import { changed, created } from "../support/samples.ts";

const MINUTE_MS = 60_000;
const between = (minute, from, to) => minute >= from && minute < to;

/** An hour of traffic up to now, with an incident of each kind. Returns the ids worth opening. */
export async function playBusyHour({ DB, ACCOUNTING_URL, ACCOUNTING_SECRET }) {
  const secrets = { ACCOUNTING_URL, ACCOUNTING_SECRET, GITHUB_WEBHOOK_SECRET: "github-secret" };
  const sluice = new Driver(DB, options, { secrets });
  sluice.now = Date.now() - 60 * MINUTE_MS;
  // A rule of the user's table that turns out to be wrong. The retry test drops it.
  await sluice.sql("CREATE UNIQUE INDEX one_label ON readings (label)");

  const ids = {};
  for (let minute = 0; minute < 60; minute++) {
    sluice.outbound = (request) => answerAsAccounting(minute, request);
    const batch = readingsOf(minute, sluice.now);
    const requestId = await sluice.send("readings", { records: batch });
    if (minute === 54) ids.partial = requestId;
    if (minute % 9 === 4) await sluice.send("readings", batch.slice(0, 40));
    await sluice.send("purchases", purchasesOf(minute));
    if (minute % 7 === 0) await sendIssue(sluice, minute);

    const subject = { kind: "source", name: "github", actor: "on-call" };
    if (minute === 9) await sluice.admin("/v1/admin/pause", { ...subject, reason: "Migration" });
    if (minute === 12) await sluice.admin("/v1/admin/resume", { ...subject, reason: "Migrated" });
    const isConsumerDown = between(minute, 26, 28);
    if (!isConsumerDown) await sluice.drain();
    sluice.advance(MINUTE_MS);
    await sluice.tick();
  }
  const { deliveries } = await sluice.admin("/v1/admin/deliveries?status=dead");
  const [{ kind, name, cause }] = (await sluice.admin("/v1/admin/dead-letters")).groups;
  return { ...ids, deadDelivery: deliveries[0].key, group: { kind, name, cause } };
}

function readingsOf(minute, now) {
  const count = Math.round(110 + 35 * Math.sin(minute / 6) + ((minute * 37) % 23));
  const at = new Date(now).toISOString();
  return Array.from({ length: count }, (_, device) => ({
    deviceId: `pump-${device}`,
    at,
    value: between(minute, 53, 56) && device % 9 === 2 ? "n/a" : (device * 7 + minute) / 10,
    label: minute === 50 && device < 13 ? "calibration" : undefined,
  }));
}

function purchasesOf(minute) {
  const ids = Array.from({ length: 3 + (minute % 4) }, (_, n) => `order-${1000 + minute * 10 + n}`);
  const paid = changed(ids[0], 2, "paid");
  const again = minute % 3 === 0 ? ids.map((id) => created(id)) : [];
  return [...ids.map((id) => created(id)), changed(ids[0], 3, "shipped"), paid, paid, ...again];
}

async function sendIssue(sluice, number) {
  const updated_at = new Date(sluice.now).toISOString();
  const issue = { id: number, number, title: "Pump reads low", state: "open", updated_at };
  const body = JSON.stringify({ action: "opened", repository: { full_name: "acme/pumps" }, issue });
  await sluice.send("github", body, {
    "x-github-event": "issues",
    "x-github-delivery": `delivery-${number}`,
    "x-hub-signature-256": await sign("github-secret", body),
  });
}

async function answerAsAccounting(minute, request) {
  if (between(minute, 36, 39)) return new Response("Service Unavailable", { status: 503 });
  const { purchaseId } = await request.json();
  const isRefused = purchaseId === "order-1470" || purchaseId === "order-1480";
  if (isRefused) return Response.json({ error: "The period is closed." }, { status: 422 });
  return Response.json({ booked: true });
}
