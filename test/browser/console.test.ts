import { exec } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, expect, test } from "vitest";
import { TOKEN } from "../support/local-worker.ts";
import { reading } from "../support/samples.ts";
import { flawsOf, signIn, startConsole } from "./browser.ts";

const LISTS = ["", "/requests", "/dead-letters", "/deliveries", "/replays", "/map", "/audit"];

const LOOKS = {
  "wide-light": { viewport: { width: 1280, height: 800 }, colorScheme: "light" },
  "narrow-dark": { viewport: { width: 375, height: 740 }, colorScheme: "dark" },
  // The other two add no finding, and are for a person to look at.
  ...(process.env.SCREENSHOTS && {
    "wide-dark": { viewport: { width: 1280, height: 800 }, colorScheme: "dark" },
    "narrow-light": { viewport: { width: 375, height: 740 }, colorScheme: "light" },
  }),
};

// One deployment serves all tests, in order: empty, then after a busy hour, then repaired.
const sluice = await startConsole();
afterAll(() => sluice.stop());

/** With SCREENSHOTS set to a folder, it saves each page there too. */
async function expectSoundPages(stage, paths) {
  for (const [look, settings] of Object.entries(LOOKS)) {
    const { page, complaints } = await sluice.newTab(settings);
    await signIn(page);
    for (const [position, path] of paths.entries()) {
      await page.goto(`/console${path}`);
      expect.soft(await flawsOf(page), `${path}, ${look}`).toEqual([]);
      const folder = process.env.SCREENSHOTS;
      const name = `${stage}-${look}-${String(position).padStart(2, "0")}.png`;
      if (folder) await page.screenshot({ path: join(folder, name), fullPage: true });
    }
    expect(complaints).toEqual([]);
    await page.close();
  }
}

async function openAsOperator(path) {
  const tab = await sluice.newTab();
  await signIn(tab.page, path);
  return tab;
}

test("with no data, every page is sound", () =>
  expectSoundPages("empty", [
    ...LISTS,
    "/sign-in",
    "/sources/github",
    "/destinations/alerts",
    "/search?q=nothing",
    "/replays/new",
    "/replays/preview?mode=retry",
  ]));

test("the overview says how to send the first request, and notices when it comes", async () => {
  const { page, complaints } = await sluice.newTab();
  await page.clock.install();
  await signIn(page);
  const command = await page.locator("pre").textContent();

  const env = { ...process.env, INGEST_TOKEN: TOKEN };
  expect((await promisify(exec)(command, { env })).stdout).toContain("202 Accepted");
  await page.clock.fastForward(10_000);

  await page.getByRole("heading", { name: "Items by outcome" }).waitFor();
  expect(complaints).toEqual([]);
  await page.close();
});

test("after a busy hour, every page is sound", async () => {
  const ids = await sluice.playBusyHour();
  const group = new URLSearchParams(ids.group);
  await expectSoundPages("full", [
    ...LISTS,
    "?span=day",
    "/sources/readings",
    "/sources/readings/pause",
    "/destinations/accounting",
    "/search?q=order-1360",
    `/requests/${ids.partial}`,
    `/requests/${ids.partial}/items/2`,
    `/requests/${ids.partial}/items/2/resubmit`,
    `/dead-letters/group?${group}`,
    `/dead-letters/discard?${group}`,
    `/deliveries/${ids.deadDelivery}`,
    `/deliveries/${ids.deadDelivery}/resend`,
    "/replays/preview?mode=retry&source=readings",
  ]);
});

test("a shared link survives signing in, and signing out closes it", async () => {
  const { page, complaints } = await openAsOperator("/console/requests?status=partial");
  expect(await page.locator("tbody .badge").allTextContents()).toEqual(Array(4).fill("partial"));

  await page.getByRole("button", { name: "Sign out" }).click();
  await page.getByLabel("Admin token").waitFor();
  await page.goto("/console/requests");

  expect(await page.title()).toBe("Sign in · Sluice");
  expect(complaints).toEqual([]);
});

test("a search by keyboard leads from an entity key to its deliveries and their replies", async () => {
  const { page, complaints } = await openAsOperator("/console");
  await page.waitForLoadState();

  await page.keyboard.type("/order-1470\n");

  const timeline = await page.locator(".timeline").textContent();
  expect(timeline).toMatch(/arrived.*purchase\.created applied.*duplicate/);
  expect(timeline).toMatch(/HTTP 422.*The period is closed/);
  expect(complaints).toEqual([]);
});

test("a source's page copies its URL, and previews what is typed into it", async () => {
  const { page, complaints } = await openAsOperator("/console/sources/readings");
  await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  await page.getByRole("button", { name: "Copy" }).first().click();
  await page.getByText("Copied").waitFor();
  expect(await page.evaluate("navigator.clipboard.readText()")).toMatch(/\/v1\/ingest\/readings$/);

  const body = [reading(1, { label: "<b>bold</b>" }), reading(2, { value: "n/a" })];
  await page.getByLabel("Body").fill(JSON.stringify(body));
  await page.getByRole("button", { name: "Preview" }).click();

  const result = await page.locator(".entries").textContent();
  expect(result).toMatch(/applied.*<b>bold<\/b>.*rejected.*\/value/);
  expect(await flawsOf(page)).toEqual([]);
  expect(complaints).toEqual([]);
});

test("a refresh leaves a half-chosen filter alone, and says when it fails", async () => {
  const { page } = await sluice.newTab();
  await page.clock.install();
  await signIn(page, "/console/requests");
  await page.getByLabel("Status").selectOption("dead");
  const warning = page.getByText("could not be refreshed");
  const isWarned = () => page.clock.fastForward(10_000).then(() => warning.isVisible());

  await page.context().setOffline(true);
  await expect.poll(isWarned).toBe(true);
  await page.context().setOffline(false);
  await expect.poll(isWarned).toBe(false);

  expect(await page.getByLabel("Status").inputValue()).toBe("dead");
  await page.close();
});

test("a group of dead letters is previewed, retried, and drains", async () => {
  const { page, complaints } = await openAsOperator("/console/dead-letters");
  const group = page.getByRole("row").filter({ hasText: "UNIQUE constraint" });
  expect(await group.textContent()).toContain("12 items");
  await sluice.sql("DROP INDEX one_label");

  await group.getByRole("link", { name: "Retry all" }).click();
  await page.getByRole("heading", { name: "Retry 12 items in 1 request?" }).waitFor();
  await page.getByLabel("Reason").fill("The index was a mistake");
  await page.getByRole("button", { name: "Retry" }).click();

  // Nothing reloads the page but its own script.
  await page.getByText("finished", { exact: true }).waitFor();
  await page.getByText("12 applied").waitFor();
  const replay = new URL(page.url()).pathname.replace("/console", "");
  await page.getByRole("link", { name: "Dead letters" }).click();
  await page.getByRole("row").filter({ hasText: "/value" }).waitFor();
  expect(await group.count()).toBe(0);
  const { results } = await sluice.sql("SELECT 1 FROM readings WHERE label = 'calibration'");
  expect(results).toHaveLength(13);
  await page.getByRole("link", { name: "Audit log" }).click();
  await page.getByRole("row", { name: /on-call Replay.*The index was a mistake/ }).waitFor();
  expect(complaints).toEqual([]);
  await expectSoundPages("repaired", [replay, "/replays", "/audit"]);
});

test("under `basePath`, an operator signs in, previews CSV and signs out", async ({
  onTestFinished,
}) => {
  const prefixed = await startConsole("test/cli/nested-worker.ts");
  onTestFinished(prefixed.stop);
  const { page, complaints } = await prefixed.newTab();

  await signIn(page, "/inbox/console/sources/nested");
  await page.getByLabel("Body").fill("deviceId;at;value\npump;2026-03-01T10:00:00Z;1,5\n");
  await page.getByLabel("Headers").fill("Content-Type: text/csv");
  await page.getByRole("button", { name: "Preview" }).click();
  await page.getByText("decimalComma").waitFor();
  await page.getByRole("link", { name: "Audit log" }).click();
  await page.getByRole("button", { name: "Sign out" }).click();
  await page.getByLabel("Admin token").waitFor();

  expect(new URL(page.url()).pathname).toBe("/inbox/console/sign-in");
  expect(await page.context().cookies()).toEqual([]);
  expect(complaints).toEqual([]);
});
