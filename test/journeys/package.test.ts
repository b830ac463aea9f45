import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import {
  attempt,
  copyOfCheckout,
  emptyFolder,
  expectExampleToSucceed,
  npmStart,
  run,
} from "./terminal.ts";

async function expectProjectToWork(project) {
  const server = await npmStart(project);
  await expectExampleToSucceed(project, server);
  if (existsSync(join(project, "node_modules/sluice-d1/dist/console"))) {
    const page = await fetch(`${server.url}/console`);
    expect(page.headers.get("content-type")).toContain("text/html");
    expect(await page.text()).toContain("<form");
  }
  expect(await run(project, "npm test")).toMatch(/Tests +1 passed/);
  await run(project, "npm run check");
  expect(await run(project, "npm run generate")).toContain("No schema changes");
  expect(await run(project, "npx wrangler deploy --dry-run")).toContain("env.INGEST_QUEUE");
  await run(project, "npm run deploy -- --dry-run");

  // Declarations that failed to resolve would turn to `any`, and pass every check above.
  const index = join(project, "src/index.ts");
  writeFileSync(index, readFileSync(index, "utf8").replace('["deviceId", "at"]', '["device"]'));
  expect((await attempt(project, "npm run check")).output).toMatch(/error TS.*"device"/);
}

test("a project made from the tarball starts, ingests, passes its test and builds", async () => {
  const source = await copyOfCheckout();
  const folder = emptyFolder();
  await run(source, `npm ci && npm pack --pack-destination ${folder}`);
  const shipped = (await run(folder, "tar -tzf *.tgz")).trim().split("\n");
  expect(shipped).toContain("package/drizzle/sluice/0000_init.sql");
  expect(shipped.filter((file) => /^package\/(src|test|bench|\w+\/app)\//.test(file))).toEqual([]);

  await run(folder, "npx --yes --package ./sluice-d1-*.tgz sluice init 'My Inbox'");

  const project = join(folder, "My Inbox");
  expect(readFileSync(join(project, "wrangler.toml"), "utf8")).toContain('name = "my-inbox"');
  await expectProjectToWork(project);
});

test("so does one that installed Sluice from a git URL first", async () => {
  const source = await copyOfCheckout();
  const identity = "-c user.name=test -c user.email=test@example.com";
  await run(source, `git init -q && git add . && git ${identity} commit -qm test`);
  const project = emptyFolder();

  await run(project, `npm init -y && npm install git+file://${source} && npx sluice init .`);

  await expectProjectToWork(project);
});
