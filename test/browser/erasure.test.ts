import { afterAll, expect, test } from "vitest";
import { TOKEN } from "../support/local-worker.ts";
import { expectSound, signIn, startConsole } from "./browser.ts";

const sluice = await startConsole();
afterAll(() => sluice.stop());

const SUBJECT = "customer-ann";

async function sendOrders() {
  const orders = [SUBJECT, "customer-bob"].map((customerId, at) => ({
    type: "order.saved",
    eventId: `e${at}`,
    orderId: `o${at}`,
    customerId,
    version: 1,
    email: `${customerId}@example.com`,
    status: "new",
    lines: [],
  }));
  const response = await fetch(new URL("/v1/ingest/orders", sluice.url), {
    method: "POST",
    headers: {
      authorization: `Bearer ${TOKEN}`,
      "content-type": "application/json",
      prefer: "wait=30",
    },
    body: JSON.stringify(orders),
  });
  return (await response.json()).requestId;
}

test("an operator previews, confirms and lifts an erasure, and no address or cookie names the subject", async () => {
  const requestId = await sendOrders();
  const { page } = await sluice.newTab();
  const sent: Promise<string>[] = [];
  page.on("request", (request) =>
    sent.push(request.allHeaders().then((headers) => request.url() + JSON.stringify(headers))),
  );
  const press = (name) => page.getByRole("button", { name, exact: true }).click();
  const follow = (name) => page.getByRole("link", { name, exact: true }).first().click();
  await signIn(page);
  await follow("Erasures");
  await follow("New erasure");
  await page.getByLabel(/^Subjects/).fill("customer-bob");
  await press("Preview");
  await page.getByText("empty email in 1 row of orders").waitFor();

  await page.getByLabel(/^Subjects/).fill(SUBJECT);
  await page.getByLabel("Reason").fill(`Asked for by ${SUBJECT}`);
  await press("Erase");
  await page.getByText("had not been previewed, so nothing was done").waitFor();
  await expectSound(page, "erasure-preview");

  await press("Erase");
  await page.getByRole("link", { name: "Lift", exact: true }).waitFor();
  expect(await page.locator("main").innerText()).toMatch(/Rows with columns emptied\s+1/);
  await expectSound(page, "erasure-finished");
  const { results } = await sluice.sql("SELECT email FROM orders ORDER BY id");
  expect(results).toEqual([{ email: null }, { email: "customer-bob@example.com" }]);

  await follow("Lift");
  await page.getByLabel("Reason").fill(`A new consent from ${SUBJECT}.`);
  await press("Lift");
  await page.getByText("It has been lifted for 1 of 1 subject").waitFor();
  for (const [name, path] of Object.entries({
    list: "erasures",
    audit: "audit",
    request: `requests/${requestId}`,
    timeline: `search?q=${requestId}`,
  })) {
    await page.goto(`/console/${path}`);
    expect(await page.content()).not.toContain(SUBJECT);
    await expectSound(page, name);
  }
  expect((await Promise.all(sent)).filter((text) => text.includes(SUBJECT))).toEqual([]);
});
