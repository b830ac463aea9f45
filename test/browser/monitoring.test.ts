import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { TOKEN } from "../support/local-worker.ts";
import { changed, created, reading } from "../support/samples.ts";
import { patched, product, saved } from "../support/shop.ts";
import { flawsOf, signIn, startConsole } from "./browser.ts";

const PATIENTLY = { timeout: 30_000, interval: 250 };

// One deployment serves all tests, in order.
const sluice = await startConsole("test/browser/failing-worker.ts", {
  CRM_URL: "https://crm.example",
});
afterAll(() => sluice.stop());
const { page, complaints } = await sluice.newTab({ viewport: { width: 1280, height: 800 } });
await signIn(page);

async function call(path, body?, token = TOKEN) {
  const response = await fetch(new URL(path, sluice.url), {
    method: body ? "POST" : "GET",
    headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
    body: JSON.stringify(body),
  });
  return response.json();
}

const send = (source, body, token?) => call(`/v1/ingest/${source}`, body, token);

/** Opens the page until it says this, and checks it on a wide and a narrow screen. */
async function expectPage(path, text) {
  const read = async () => {
    await page.goto(`/console${path}`);
    return (await page.locator("#content").innerText()).replace(/\s+/g, " ");
  };
  await expect.poll(read, PATIENTLY).toMatch(text);
  for (const width of [375, 1280]) {
    await page.setViewportSize({ width, height: 800 });
    expect(await flawsOf(page)).toEqual([]);
    const name = `${expect.getState().currentTestName.slice(0, 12)}${path}-${width}`.replace(
      /\W/g,
      "-",
    );
    const folder = process.env.SCREENSHOTS;
    if (folder) await page.screenshot({ path: join(folder, `${name}.png`), fullPage: true });
  }
  expect(complaints).toEqual([]);
}

const follow = (name) => page.locator("#content").getByRole("link", { name, exact: true }).click();

test("one refused request shows on a new deployment, until one is accepted", async () => {
  await send("readings", reading(), "wrong");
  await expectPage(
    "",
    /Source readings refused its last request \(unauthorized\).*readings refusing/,
  );
  await expectPage("/sources/readings", /refusing Source.*Refused so far: 1 unauthorized/);
  await send("readings", reading());
  await expectPage("", /All is well.*readings ok/);
});

test("the chart counts an item that waited once", async () => {
  await send("purchases", changed("p1", 2, "closed"));
  await expectPage("/sources/purchases", /1 waiting Lag/);
  await send("purchases", created("p1"));
  await expectPage("/sources/purchases", /\d 2 applied Lag/);
});

test("one failed call shows on the overview, the map and the destination's page", async () => {
  await send("purchases", changed("p1", 3, "paid"));
  await expectPage("", /Destination accounting failed its last call.*accounting failing/);
  expect(await page.getByText("All is well").count()).toBe(0);
  await expectPage("/map", /accounting failing/);
  await expectPage("/destinations/accounting", /failing Destination/);
});

test("a held snapshot shows on the overview, and among its source's recent ones", async () => {
  await send("products", [product("a"), product("b")]);
  await expectPage("/sources/products", /Recent snapshots.* done 2 0 0 0/);
  await send("products", []);
  await expectPage("/sources/products", /Held snapshots\..*Recent snapshots.* held 0 .* done 2/);
  await expectPage("", /Source products has 1 snapshot whose deletes wait/);
  await follow("Held snapshots");
  await page.getByRole("row", { name: /products/ }).waitFor();
  expect(await page.title()).toBe("Held snapshots · Sluice");
});

test("a destination's page lists its blocked keys, and leads to its replies' dead letters", async () => {
  await send("orders", [saved("locked", 1, []), saved("open", 1, [])]);
  await expectPage(
    "/destinations/crm",
    /Destination crm has 1 dead letter.*Replies.*1 dead letter/,
  );
  await send("orders", patched("locked", 2, { status: "paid" }));
  const [{ key }] = (await call("/v1/admin/deliveries?status=dead")).deliveries;
  await expectPage(
    "/destinations/crm",
    new RegExp(`locked ${key.slice(0, 12)} dead .* ago 1 Replies`),
  );

  await follow("1 dead letter");
  await page.getByRole("row", { name: /\/body\/id.*crm-replies/ }).waitFor();
  await expectPage("/sources/crm-replies", /takes the replies of crm/);
  await expectPage("/map", /takes the replies of crm.*its replies go to crm-replies/);
  expect(await page.locator(".map path.replies").count()).toBe(2);
});

test("the doctor's page shows its findings, and tests the queues only when asked", async () => {
  await page.getByRole("link", { name: "Doctor" }).click();
  await expectPage(
    "/doctor",
    /1 check failed\. The queues were not tested.*GITHUB_WEBHOOK_SECRET is not set/,
  );
  expect(await page.locator("[data-refresh]").count()).toBe(0);
  expect((await sluice.sql("SELECT 1 FROM sluice_probes")).results).toEqual([]);

  await page.getByRole("button", { name: "Test the queues" }).click();

  await expect.poll(() => page.getByText("A message came through").count(), PATIENTLY).toBe(2);
  expect(await page.locator("[data-refresh]").count()).toBe(0);
});

test("an open overview shows an outage of D1 and the held requests, and then its end", async () => {
  await sluice.sql(
    "CREATE TRIGGER away BEFORE INSERT ON sluice_requests BEGIN SELECT raise(ABORT, 'away'); END",
  );
  const { requestId } = await send("readings", reading(1));
  await expectPage(`/search?q=${requestId}`, /spooled for readings.*held in the bucket/);
  await expectPage("", /The bucket holds 1 request.*Held in the bucket Requests 1/);

  // The page's own read fails, and so does the one that asks whether D1 is there.
  await sluice.sql("ALTER TABLE sluice_monitor RENAME TO gone");
  await page.getByRole("heading", { name: "D1 does not answer" }).waitFor();
  expect(await page.locator("#content").innerText()).toMatch(/The bucket holds 1 request/);
  expect(await flawsOf(page)).toEqual([]);
  const folder = process.env.SCREENSHOTS;
  if (folder) await page.screenshot({ path: join(folder, "outage.png") });

  await sluice.sql("ALTER TABLE gone RENAME TO sluice_monitor", "DROP TRIGGER away");
  await page.getByRole("heading", { name: "Overview" }).waitFor();
});
