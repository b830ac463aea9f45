import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { TOKEN } from "../support/local-worker.ts";
import { changed, created, reading } from "../support/samples.ts";
import { flawsOf, signIn, startConsole } from "./browser.ts";

const sluice = await startConsole();
afterAll(() => sluice.stop());

// Two operators, each with a session of their own.
const [{ page: first }, { page: second }] = [await sluice.newTab(), await sluice.newTab()];
await Promise.all([signIn(first), signIn(second)]);

async function call(path, body?) {
  const response = await fetch(new URL(path, sluice.url), {
    method: body ? "POST" : "GET",
    headers: { authorization: `Bearer ${TOKEN}`, prefer: "wait=30" },
    body: typeof body === "object" ? JSON.stringify(body) : body,
  });
  return response.json();
}

/** Posts a body, waits for its end, and returns its id and its page. */
async function ingest(source, body) {
  const { requestId } = await call(`/v1/ingest/${source}`, body);
  await call(`/v1/requests/${requestId}`);
  return { requestId, path: `/console/requests/${requestId}` };
}

const click = (page, name) => page.getByRole("button", { name, exact: true }).click();
const mainOf = (page) => page.locator("main").innerText();
const editorOf = (page) => page.getByLabel("Item, as JSON");

async function confirm(page, verb) {
  await page.getByLabel("Reason").fill("A test");
  await click(page, verb);
}

async function previewEdit(page, path, edit) {
  await page.goto(`${path}/resubmit`);
  await editorOf(page).fill(JSON.stringify(edit));
  await click(page, "Preview");
  await page.getByText("What would happen").waitFor();
}

/** With SCREENSHOTS set to a folder, it saves the page there too. */
async function expectSound(page, name) {
  expect(await flawsOf(page), name).toEqual([]);
  const folder = process.env.SCREENSHOTS;
  if (folder) await page.screenshot({ path: join(folder, `repairs-${name}.png`), fullPage: true });
}

test("a retry covers what its page showed, and waits in the open for a paused source", async () => {
  const bad = (count) => Array.from({ length: count }, (_, at) => reading(at, { value: "n/a" }));
  const { path } = await ingest("readings", bad(5));
  await first.goto("/console/replays/preview?mode=retry&source=readings");
  await first.getByText("And 2 more.").waitFor();
  await expectSound(first, "retry-preview");
  await ingest("readings", bad(40));
  await second.goto("/console/sources/readings/pause");
  await confirm(second, "Pause");
  await second.locator("#report").waitFor();

  await confirm(first, "Retry");
  await first
    .getByText("0 of 5 items done. 5 queued. It waits until readings is resumed.")
    .waitFor();
  await expectSound(first, "retry-waiting");
  await second.goto("/console/replays");
  expect(await mainOf(second)).toMatch(/waiting\s+0 of 5 items done/);
  expect(await second.locator("progress").evaluate((bar) => bar.position)).toBe(0);
  await expectSound(second, "replays");
  await second.goto(`${path}/items/0`);
  expect(await mainOf(second)).toContain(
    "queued to run again, and waits until readings is resumed",
  );
  await expectSound(second, "item-queued");

  await call("/v1/admin/resume", { kind: "source", name: "readings", reason: "A test" });
  await first.getByText("5 of 5 items done.").waitFor();
  await second.getByText("rejected", { exact: true }).waitFor();
  expect(await mainOf(second)).not.toContain("queued");
  await first.goto(`${first.url()}/cancel`);
  expect(await mainOf(first)).toContain("The replay is finished, so there is nothing to cancel.");
  expect(await first.locator("main form").count()).toBe(0);
});

test("a double click starts one rebuild", async () => {
  await first.goto("/console/replays/preview?mode=rebuild");
  await first.getByLabel("Reason").fill("Twice");
  // Both clicks reach the server, as on a slow line.
  await first.locator("main form").evaluate(async (form) => {
    const body = new URLSearchParams(new FormData(form));
    await fetch(location.href, { method: "POST", body, redirect: "manual" });
  });
  await click(first, "Rebuild");

  await first.getByText("This rebuild had already been started.").waitFor();
  const { replays } = await call("/v1/admin/replays");
  expect(replays.filter(({ reason }) => reason === "Twice")).toHaveLength(1);
});

test("the form for a new replay shows each fault at its field, and keeps the rest", async () => {
  await first.goto("/console/replays/new");
  await first.getByRole("radio", { name: "Rebuild" }).check();
  await first.getByLabel("Source").selectOption("readings");
  await first.getByLabel("From").fill("2026-03-02T00:00");
  await first.getByLabel("Before").fill("2026-03-01T00:00");
  await first.getByRole("checkbox").check();
  const faultyField = () => first.locator("[aria-invalid]").getAttribute("name");

  await click(first, "Preview");
  expect(await faultyField()).toBe("includeIgnored");
  await expectSound(first, "new-replay");
  await first.getByRole("checkbox").uncheck();
  await click(first, "Preview");
  await first.getByText("The period must end after it starts.").waitFor();
  expect(await faultyField()).toBe("to");
  expect(first.url()).toMatch(/mode=rebuild&source=readings&tenant=&from=2026-03-02/);
});

test("an edit keeps every digit, is previewed, and can be mended after a typo", async () => {
  const numbers = '"rate":0.1234567890123456789012,"huge":1e400}';
  const broken = JSON.stringify(created("typo", { amountMinor: "n/a" })).replace(
    "}",
    `,${numbers}`,
  );
  const { path } = await ingest("purchases", broken);
  const retype = async (from, to) =>
    editorOf(first).fill((await editorOf(first).inputValue()).replace(from, to));
  await first.goto(`${path}/items/0/resubmit`);
  expect(await first.getByRole("button", { name: "Resubmit" }).count()).toBe(0);

  await retype('"n/a"', "25,50");
  await click(first, "Preview");
  await first.locator(".field .fault", { hasText: "line 8, column 21" }).waitFor();
  await expectSound(first, "edit-not-json");
  await retype("25,50", "2550");
  await retype("created", "craeted");
  await click(first, "Preview");
  await first.getByText("The edit would be ignored").waitFor();
  await expectSound(first, "edit-typo");
  await confirm(first, "Resubmit anyway");
  await first.getByText("edit_without_effect").waitFor();
  await first.goto(path);
  expect(await mainOf(first)).toMatch(/edited.*As edited.*craeted.*As received.*n\/a/s);
  await expectSound(first, "request-edited");

  await first.goto(`${path}/items/0/resubmit`);
  await click(first, "Preview");
  await first.getByText("The text is unchanged").waitFor();
  await retype("craeted", "created");
  await confirm(first, "Resubmit anyway");
  await first.getByText("This text had not been previewed").waitFor();
  await expectSound(first, "edit-good");
  await click(first, "Resubmit");
  await first.getByText("applied", { exact: true }).waitFor();
  expect(await mainOf(first)).toMatch(/As edited.*0\.1234567890123456789012,\s+"huge": 1e400/s);
  expect(await mainOf(first)).not.toContain("queued");
  await expectSound(first, "item-applied");
});

test("an open edit form yields to another operator's discard, and keeps its text", async () => {
  const { path } = await ingest("readings", reading(100, { value: "n/a" }));
  const item = `${path}/items/0`;
  await previewEdit(first, item, reading(100));
  await second.goto(`${item}/discard`);
  await confirm(second, "Discard");
  await second.locator("#report").waitFor();

  await confirm(first, "Resubmit");
  await first.getByText("has been discarded since you read it, so nothing was done").waitFor();
  expect(await editorOf(first).inputValue()).toBe(JSON.stringify(reading(100)));
  await expectSound(first, "edit-discarded");
  await second.goto(path);
  expect(await mainOf(second)).toMatch(/1 in all, 1 discarded.*Item 0\s+discarded/s);
  expect(await second.locator("main .toned.bad, main a:text-is('Retry')").count()).toBe(0);
  await expectSound(second, "request-discarded");
});

test("an open edit form yields to another operator's edit, and keeps its text", async () => {
  const item = `${(await ingest("readings", reading(200, { value: "n/a" }))).path}/items/0`;
  await previewEdit(first, item, reading(200, { label: "mine" }));
  await previewEdit(second, item, reading(200, { value: "theirs" }));
  await confirm(second, "Resubmit anyway");
  await second.locator("#report").waitFor();

  await confirm(first, "Resubmit");
  await first.getByText("since you read it, so nothing was done").waitFor();
  expect(await mainOf(first)).toMatch(/which yours would replace.*theirs/s);
  await expectSound(first, "edit-raced");
  await previewEdit(second, item, reading(200));
  await confirm(second, "Resubmit");
  await second.getByText("applied", { exact: true }).waitFor();

  await click(first, "Resubmit");
  await first.getByRole("heading", { name: "Item 0 cannot be resubmitted" }).waitFor();
  expect(await mainOf(first)).toMatch(/Item 0 is applied.*What you typed.*mine/s);
  expect(await first.locator("main form").count()).toBe(0);
  await expectSound(first, "edit-impossible");
});

test("a request's page leads to all of its deliveries", async () => {
  const ids = Array.from({ length: 102 }, (_, at) => `many-${at}`);
  const { path } = await ingest(
    "purchases",
    ids.flatMap((id) => [created(id), changed(id, 2, "paid")]),
  );
  await first.goto(path);

  expect(await mainOf(first)).toContain("100 shown. There are more.");
  await first.getByRole("link", { name: "More deliveries" }).click();
  await first.getByRole("link", { name: "First page" }).waitFor();
  expect(await first.locator("tbody tr").count()).toBe(2);
  await expectSound(first, "request-deliveries");
});
