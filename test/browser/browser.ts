import { execSync } from "node:child_process";
import { join } from "node:path";
import axe from "axe-core";
import { chromium } from "playwright-core";
import { expect } from "vitest";
import { bundle } from "../support/bundle.ts";
import { startWorker, TOKEN } from "../support/local-worker.ts";

const variables = {
  ACCOUNTING_URL: "https://accounting.example/entries",
  ACCOUNTING_SECRET: `whsec_${btoa("a secret for the browser tests")}`,
};

/** The built Worker with an empty database, and a Chromium to look at it. */
export async function startConsole(
  entry = "test/browser/worker.ts",
  moreVariables = {},
  settings = {},
) {
  const worker = await startWorker(await bundle(entry), {
    ...settings,
    variables: { ...variables, ...moreVariables },
  });
  const browser = await chromium.launch({
    executablePath: process.env.CHROMIUM ?? execSync("command -v chromium").toString().trim(),
  });
  const baseURL = worker.url.origin;

  /** `complaints` gathers script errors, policy violations, failed loads and other hosts. */
  async function newTab(settings = {}) {
    const page = await browser.newPage({ baseURL, ...settings });
    const complaints: string[] = [];
    page.on("console", (line) => line.type() === "error" && complaints.push(line.text()));
    page.on("pageerror", (error) => complaints.push(error.message));
    page.on("request", (sent) => sent.url().startsWith(baseURL) || complaints.push(sent.url()));
    return { page, complaints };
  }

  return {
    ...worker,
    newTab,
    playBusyHour: async () => (await fetch(new URL("/busy-hour", baseURL))).json(),
    async stop() {
      await browser.close();
      await worker.stop();
    },
  };
}

export async function signIn(page, path = "/console") {
  await page.goto(path);
  await page.getByLabel("Your name").fill("on-call");
  await page.getByLabel("Admin token").fill(TOKEN);
  await page.getByRole("button", { name: "Sign in" }).click();
  await page.getByRole("button", { name: "Sign out" }).waitFor();
}

/** What axe-core rates serious or critical, and whether the page scrolls sideways. */
export async function flawsOf(page): Promise<string[]> {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate("axe.run({ preload: false })");
  const flaws = violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .map(({ id, nodes }) => `${id}: ${nodes[0].html}`);
  const isTooWide = await page.evaluate("document.documentElement.scrollWidth > innerWidth");
  return isTooWide ? [...flaws, "wider than the screen"] : flaws;
}

/** Checks a page narrow and wide, and saves its picture if `SCREENSHOTS` names a folder. */
export async function expectSound(page, name) {
  await page.waitForLoadState();
  for (const width of [390, 1280]) {
    await page.setViewportSize({ width, height: 720 });
    expect(await flawsOf(page), `${name} at ${width}`).toEqual([]);
  }
  const folder = process.env.SCREENSHOTS;
  if (folder) await page.screenshot({ path: join(folder, `${name}.png`), fullPage: true });
}
