import { join } from "node:path";
import { afterAll, afterEach, expect, test } from "vitest";
import { TOKEN } from "../support/local-worker.ts";
import { reading, readings } from "../support/samples.ts";
import { flawsOf, signIn, startConsole } from "./browser.ts";

const sluice = await startConsole();
afterAll(() => sluice.stop());

const tabs = [];
afterEach(() => Promise.all(tabs.splice(0).map((page) => page.close())));

/** Each has a session of its own, and a clock that the test can move. */
async function openAsOperator(path) {
  const { page } = await sluice.newTab();
  tabs.push(page);
  await page.clock.install();
  await signIn(page, path);
  return page;
}

async function call(path, body?) {
  const headers = {
    authorization: `Bearer ${TOKEN}`,
    "content-type": "application/json",
    prefer: "wait=30",
  };
  const sent = { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) };
  const response = await fetch(new URL(path, sluice.url), sent);
  expect(response.ok, path).toBe(true);
  return response.json();
}

async function ingest(body) {
  const { requestId } = await call("/v1/ingest/readings", body);
  return call(`/v1/requests/${requestId}`);
}

async function confirm(page, verb) {
  await page.getByLabel("Reason").fill("A test");
  await page.getByRole("button", { name: verb, exact: true }).click();
}

async function expectSound(page, name) {
  await page.waitForLoadState();
  expect(await flawsOf(page)).toEqual([]);
  const folder = process.env.SCREENSHOTS;
  if (folder) await page.screenshot({ path: join(folder, `forms-${name}.png`), fullPage: true });
}

const auditRows = async (action) =>
  (await sluice.sql(`SELECT 1 FROM sluice_audit WHERE action = '${action}'`)).results.length;

test("of two operators who discard one group, the second is told that nothing was changed", async () => {
  await ingest(readings(5, { value: "n/a" }));
  const first = await openAsOperator("/console/dead-letters");
  const second = await openAsOperator("/console/dead-letters");
  for (const page of [first, second]) await page.getByRole("link", { name: "Discard all" }).click();

  await confirm(first, "Discard");
  expect(await first.locator("#report .good").textContent()).toBe("Discarded 5 items.");
  await confirm(second, "Discard");
  expect(await second.locator("#report .warn").textContent()).toMatch(/^Nothing was changed. 5 /);
  await expectSound(second, "nothing");

  // Neither a reload nor the page's own refresh keeps a report.
  await first.reload();
  expect(await first.locator("#report").count()).toBe(0);
  const reports = () =>
    second.clock.fastForward(10_000).then(() => second.locator("#report").count());
  await expect.poll(reports).toBe(0);

  await first.getByRole("link", { name: "Audit log" }).click();
  await first.getByRole("row", { name: /Discard.*count: 5 · group: \w{10}.*Item 0 of/ }).waitFor();
  await expectSound(first, "audit");
});

test("a group that is queued behind a pause is shown so, and has no form to discard it", async () => {
  const { requestId } = await ingest(reading(7, { value: "n/a" }));
  const source = { kind: "source", name: "readings", reason: "A test" };
  await call("/v1/admin/pause", source);
  await call(`/v1/admin/requests/${requestId}/items/0/resubmit`, { reason: "A test" });
  const page = await openAsOperator("/console/dead-letters");
  await page.getByText("1 queued to run again").waitFor();
  await expectSound(page, "queued");

  await page.getByRole("link", { name: "Discard all" }).click();

  await page.getByRole("heading", { name: "Nothing to discard" }).waitFor();
  expect(await page.locator("main form").count()).toBe(0);
  await expectSound(page, "impossible");
  await call("/v1/admin/resume", source);
});

test("what was typed outlives the session, and signing in confirms nothing", async () => {
  const page = await openAsOperator("/console/sources/purchases/pause");
  const pauses = await auditRows("pause");
  const reason = 'A "long" <reason> & more';
  await page.getByLabel("Reason").fill(reason);
  await page.context().clearCookies();
  await page.getByRole("button", { name: "Pause" }).click();

  await page.getByLabel("Admin token").fill("a slip");
  await page.getByRole("button", { name: "Sign in" }).click();
  await page.getByText("That is not the admin token.").waitFor();
  await expectSound(page, "expired");
  await page.getByLabel("Admin token").fill(TOKEN);
  await page.getByRole("button", { name: "Sign in" }).click();

  expect(await page.getByLabel("Reason").inputValue()).toBe(reason);
  expect(await auditRows("pause")).toBe(pauses);
  await page.getByRole("button", { name: "Pause" }).click();
  await page.getByText("Paused purchases.").waitFor();
});

test("a double click sends a form once", async () => {
  const page = await openAsOperator("/console/destinations/accounting/pause");
  await page.getByLabel("Reason").fill("A test");

  // Both clicks land before an answer can, as on a slow network.
  const sent = await page.getByRole("button", { name: "Pause" }).evaluate((button) => {
    const submits = [];
    addEventListener("submit", (event) => submits.push(!event.defaultPrevented));
    button.click();
    button.click();
    return submits;
  });

  expect(sent).toEqual([true, false]);
  expect(await page.locator("#report .good").textContent()).toBe("Paused accounting.");
});

test("a link's time is shown in its field in UTC, and one that is no time is kept beside its fault", async () => {
  const page = await openAsOperator("/console");
  const from = page.getByLabel("From (UTC)");
  for (const [written, shown] of [
    ["2026-12-26", "2026-12-26T00:00"],
    ["2026-12-26T10:00:00%2B02:00", "2026-12-26T08:00"],
    ["2026-12-26T10:00:30+02:00", "2026-12-26T08:00:30"],
  ]) {
    await page.goto(`/console/requests?from=${written}`);
    expect(await from.inputValue()).toBe(shown);
  }

  await page.goto("/console/requests?status=failed&from=yesterday");

  expect(await from.inputValue()).toBe("yesterday");
  expect(await page.getByLabel("Status").inputValue()).toBe("failed");
  await page.locator("label", { has: from }).getByText("Expected a date").waitFor();
  await expectSound(page, "filter-fault");
});

test("a refused replay form comes back filled, with the fault at its field in the form's words", async () => {
  const page = await openAsOperator("/console/replays/new");
  await page.getByRole("radio", { name: /^Rebuild/ }).check();
  await page.getByLabel("Source").selectOption("readings");
  await page.getByRole("checkbox").check();
  await page.getByRole("button", { name: "Preview" }).click();

  await page
    .locator("label", { has: page.getByRole("checkbox") })
    .getByRole("alert")
    .waitFor();
  expect(await page.locator("main").textContent()).not.toContain("includeIgnored");
  expect(await page.getByRole("radio", { name: /^Rebuild/ }).isChecked()).toBe(true);
  expect(await page.getByLabel("Source").inputValue()).toBe("readings");
  await expectSound(page, "replay-fault");
});

test("a list goes on refreshing while a filter is being chosen", async () => {
  const page = await openAsOperator("/console/requests");
  await page.getByLabel("Status").selectOption("dead");
  await page.getByLabel("From (UTC)").fill("2026-01-01T00:00");

  const { requestId } = await ingest(reading(8));
  const row = page.getByRole("link", { name: requestId.slice(0, 8) });
  await expect.poll(() => page.clock.fastForward(10_000).then(() => row.count())).toBe(1);

  expect(await page.getByLabel("Status").inputValue()).toBe("dead");
  expect(await page.locator(":focus").inputValue()).toBe("2026-01-01T00:00");
  expect(await page.locator("#content > :nth-child(2)").getAttribute("class")).toBe("filters");
});
