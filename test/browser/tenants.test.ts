import { afterAll, expect, test } from "vitest";
import { expectSound, signIn, startConsole } from "./browser.ts";

const sluice = await startConsole("test/support/two-databases.ts", {}, { moreDatabases: ["DB_2"] });
afterAll(() => sluice.stop());

const HOSTILE = "<b>Bob & Co</b>";

function send(key: string, value: unknown) {
  return fetch(new URL("/v1/ingest/meters", sluice.url), {
    method: "POST",
    headers: { authorization: `Bearer ${key}` },
    body: JSON.stringify({ deviceId: "pump", at: "2026-03-01T10:00:00Z", value }),
  });
}

test("an operator issues keys, narrows to a tenant, pauses and revokes, and sees a database fail", async () => {
  const { page, complaints } = await sluice.newTab();
  const press = (name) => page.getByRole("button", { name, exact: true }).click();
  const follow = (name) => page.getByRole("link", { name, exact: true }).first().click();
  const confirm = async (verb) => {
    await page.getByLabel("Reason").fill("A test");
    await press(verb);
  };
  const rows = () => page.locator("tbody tr").allInnerTexts();
  await signIn(page);

  const keys = [];
  for (const tenant of ["acme", HOSTILE]) {
    await follow("API keys");
    await follow("Issue a key");
    await page.getByLabel("Tenant").fill(tenant);
    await confirm("Issue");
    keys.push(await page.locator("pre").innerText());
  }
  await expectSound(page, "key-issued");
  await follow("All keys");
  expect(await rows()).toEqual([
    expect.stringMatching(/Bob & Co.*DB_2/s),
    expect.stringContaining("acme"),
  ]);
  expect(await page.content()).not.toContain(keys[0]);
  await expectSound(page, "keys");

  for (const key of keys) expect((await send(key, "high")).status).toBe(202);
  await expect
    .poll(() => page.goto("/console/dead-letters").then(rows), { timeout: 30_000 })
    .toEqual([expect.stringContaining("2 items")]);
  await page.getByLabel("Tenant").fill(HOSTILE);
  await press("Filter");
  await follow("Discard all");
  await confirm("Discard");
  await page.getByText("Discarded 1 item.").waitFor();
  await follow("Requests");
  await expectSound(page, "tenant-requests");
  await follow("acme");
  expect(await rows()).toEqual([expect.stringContaining("meters for acme")]);

  await follow("meters");
  await page.getByLabel("Tenant to pause").fill("acme");
  await press("Pause this tenant");
  await confirm("Pause");
  await page.getByText("Paused meters for acme.").waitFor();
  expect(await page.locator("main").innerText()).toContain('Bearer $API_KEY"');
  await expectSound(page, "tenant-paused");
  await follow("Resume");
  await confirm("Resume");
  await page.getByText("Resumed meters for acme.").waitFor();

  await follow("API keys");
  await follow("Revoke");
  await confirm("Revoke");
  await page.getByText(`Revoked a key of ${HOSTILE}.`).waitFor();
  expect([(await send(keys[0], 1)).status, (await send(keys[1], 1)).status]).toEqual([202, 401]);

  await sluice.sqlIn("DB_2", "ALTER TABLE sluice_requests RENAME TO gone");
  await follow("Requests");
  await page.getByText("No answer came from DB_2. This page leaves out").waitFor();
  await follow("Overview");
  expect(await rows()).toContainEqual(expect.stringMatching(/DB_2\s+down/));
  await expectSound(page, "database-down");
  expect(complaints).toEqual([]);
});
