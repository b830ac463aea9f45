import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { TOKEN } from "../support/local-worker.ts";
import { changed, created, reading } from "../support/samples.ts";
import { saved } from "../support/shop.ts";
import { flawsOf, signIn, startConsole } from "./browser.ts";

const sluice = await startConsole(undefined, { CRM_URL: "https://crm.example" });
afterAll(() => sluice.stop());

const { page } = await sluice.newTab({ viewport: { width: 1280, height: 800 } });
await signIn(page);

async function call(path, body?) {
  const response = await fetch(new URL(path, sluice.url), {
    method: body ? "POST" : "GET",
    headers: {
      authorization: `Bearer ${TOKEN}`,
      "content-type": "application/json",
      prefer: "wait=30",
    },
    body: body && JSON.stringify(body),
  });
  return response.json();
}

async function ingest(source, body) {
  const { requestId } = await call(`/v1/ingest/${source}`, body);
  return call(`/v1/requests/${requestId}`);
}

async function search(text) {
  await page.getByRole("searchbox").fill(text);
  await Promise.all([page.waitForEvent("load"), page.keyboard.press("Enter")]);
}

/** Wide and narrow. With SCREENSHOTS set to a folder, it saves the page there too. */
async function expectSound(name) {
  for (const width of [375, 1280]) {
    await page.setViewportSize({ width, height: 800 });
    expect.soft(await flawsOf(page), `${name}, ${width}`).toEqual([]);
    const folder = process.env.SCREENSHOTS;
    if (folder)
      await page.screenshot({ path: join(folder, `${name}-${width}.png`), fullPage: true });
  }
}

const card = (title) => page.locator(".card").filter({ hasText: title });

test("the timeline says why a status changed, and leads to the item and the row", async () => {
  const statuses = ["paid", "refunded", "paid"];
  await ingest("purchases", [created("7"), ...statuses.map((one, n) => changed("7", n + 2, one))]);

  await search("7");

  const said = await page.locator(".timeline pre").allTextContents();
  expect(said.flatMap((text) => JSON.parse(text).status ?? [])).toEqual(statuses);
  expect(await card("The rows as they stand").textContent()).toMatch(
    /purchases.*status"paid".*as event 7-4.*accounting_entries.*bonus_balances.*points25/,
  );
  await expectSound("timeline");
  await page.getByRole("link", { name: "item 2", exact: true }).first().click();
  await page.waitForURL(/items\/2$/);
  await page.goBack();
  await page.getByRole("link", { name: 'purchases {"id":"7"}' }).click();
  await page.getByRole("link", { name: "Timeline of 7" }).waitFor();
  await expectSound("row");
});

test("a reset of a stamp covers the stamp that it showed", async () => {
  await page.getByRole("link", { name: "Reset the stamp" }).click();
  await page.getByLabel("Reason").fill("Sent with a wrong sequence");
  await expectSound("reset-stamp");
  await ingest("purchases", changed("7", 900, "frozen"));
  const stamps = async () => (await sluice.sql("SELECT stamp FROM purchases")).results;

  await page.getByRole("button", { name: "Reset the stamp" }).click();
  await page.getByText("The stamp changed in the meantime").waitFor();
  expect(await stamps()).toEqual([{ stamp: expect.any(String) }]);

  await page.getByRole("button", { name: "Reset the stamp" }).click();
  await page.getByText("Cleared the stamps of 1 column.").waitFor();
  expect(await stamps()).toEqual([{ stamp: null }]);
  expect(await page.getByRole("link", { name: "Reset the stamp" }).count()).toBe(0);
});

test("a row is looked up by its key, however its time is spelled", async () => {
  const { requestId } = await ingest("readings", reading(0, { value: 21.5 }));
  await page.getByRole("link", { name: "Rows", exact: true }).click();
  await page.getByRole("link", { name: "readings", exact: true }).waitFor();
  await expectSound("tables");

  await page.getByRole("link", { name: "readings", exact: true }).click();
  await page.getByLabel("device_id").fill("pump-1");
  await page.getByLabel("at", { exact: true }).fill("2026-03-01T05:00:00+05:00");
  await page.getByRole("button", { name: "Look up" }).click();

  expect(await card("As it stands").textContent()).toContain("value21.5");
  expect(await card("Last written by").textContent()).toContain(requestId.slice(0, 8));
  await page.goto("/console/rows?table=readings&key.device_id=pump-1");
  await page.getByRole("alert").getByText("The key of readings has the parts").waitFor();
  expect(await page.getByLabel("device_id").inputValue()).toBe("pump-1");
  await expectSound("row-refused");
});

test("the id that a list shows finds its request, whose 150 arrivals are two pages", async () => {
  await ingest(
    "purchases",
    Array.from({ length: 150 }, (_, n) => created(`p${n}`)),
  );
  await page.goto("/console/requests");

  await search(await page.locator("tbody a code").first().textContent());

  await page.getByText("The first 100 arrivals. More follow on the next page.").waitFor();
  await page.getByRole("link", { name: "Later arrivals" }).click();
  await page.getByText("The last 50 arrivals.").waitFor();
  expect(await page.locator(".timeline pre").count()).toBe(50);
});

test("a reply arrives once, under the name of its destination", async () => {
  await ingest("orders", saved("o1", 1, []));
  await expect.poll(async () => (await call("/v1/admin/trace?q=o1")).arrivals.length).toBe(2);

  await search("o1");

  const headings = await page.locator(".timeline > li > div > p:first-child").allTextContents();
  expect(headings.filter((text) => text.includes("crm-replies"))).toHaveLength(1);
  expect(headings).toContain("Reply from crm applied");
  await expectSound("reply");
});

test("a delivery that was marked says so on its page, in the list and in the timeline", async () => {
  await call("/v1/admin/pause", { kind: "destination", name: "accounting", reason: "A test" });
  const { deliveries } = await ingest("purchases", [created("8"), changed("8", 2, "paid")]);
  await search(deliveries[0].key.slice(0, 12));
  await page.getByRole("link", { name: "Mark as delivered" }).click();
  await page.getByLabel("Reason").fill("It is in their books");
  await page.getByRole("button", { name: "Mark as delivered" }).click();

  await page.getByText(/By on-call at .*, and not by a call/).waitFor();
  await expectSound("marked");
  await page.getByRole("link", { name: "Deliveries" }).click();
  await page.getByRole("cell", { name: "delivered marked by on-call" }).waitFor();
  await search("8");
  await page.getByText("was marked as delivered by on-call").waitFor();
});

test("the page of a versioned source shows the version, and its example is applied", async () => {
  await page.goto("/console/sources/purchases");

  const schema = JSON.parse(await card("Schema of an item").locator("pre").textContent());
  for (const { required } of schema.oneOf) expect(required).toContain("schemaVersion");
  expect(await card("How to send").textContent()).toMatch(/field schemaVersion.*Accepted: 1, 2/);
  const example = JSON.parse(await page.getByLabel("Body").inputValue());
  expect((await ingest("purchases", example)).counts.applied).toBe(1);
  await expectSound("source");
});
