import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseEnv } from "node:util";
import { expect, test } from "vitest";
import { reading } from "../support/samples.ts";
import {
  attempt,
  copyOfCheckout,
  emptyFolder,
  expectExampleToSucceed,
  npmStart,
  run,
} from "./terminal.ts";

async function expectConsoleToOpen(project, { url }) {
  const { ADMIN_TOKEN } = parseEnv(readFileSync(join(project, ".dev.vars"), "utf8"));
  const signedIn = await fetch(`${url}/console/sign-in`, {
    method: "POST",
    headers: { origin: url },
    body: new URLSearchParams({ token: ADMIN_TOKEN }),
    redirect: "manual",
  });
  const [cookie] = signedIn.headers.get("set-cookie").split(";");
  const page = await (await fetch(`${url}/console/requests`, { headers: { cookie } })).text();
  expect(page).toContain(">succeeded<");
  const styles = await fetch(url + /"stylesheet" href="(.+?)"/.exec(page)[1]);
  expect(styles.headers.get("content-type")).toContain("text/css");
}

async function expectProjectToWork(project, bucketFinding) {
  const server = await npmStart(project);
  await expectExampleToSucceed(project, server);
  await expectConsoleToOpen(project, server);
  const checkup = await run(project, "npx sluice doctor");
  expect(checkup).toMatch(/ok +queue +INGEST_QUEUE/);
  expect(checkup).toMatch(bucketFinding);
  await expectDrillToJudge(project);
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

/** The template's target has no version, which shows once a sample corrects a reading. */
async function expectDrillToJudge(project) {
  const drill = (items, options = "") => {
    writeFileSync(join(project, "sample.json"), JSON.stringify(items));
    return attempt(project, `npx sluice drill readings sample.json ${options}`);
  };
  expect(await drill([reading(0), reading(1)])).toMatchObject({ code: 0 });
  await run(project, "mkdir other && echo 'CREATE TABLE other (id text);' > other/0000.sql");
  expect((await drill([reading(0)], "--migrations other")).output).toContain("does not exist");
  expect(await drill([reading(0), reading(0, { value: 9 })])).toEqual({
    code: 2,
    output: expect.stringContaining("missing_version"),
  });
}

test("a project with a bucket, made from the tarball, starts, ingests, passes its test and builds", async () => {
  const source = await copyOfCheckout();
  const folder = emptyFolder();
  await run(source, `npm ci && npm pack --pack-destination ${folder}`);
  const shipped = (await run(folder, "tar -tzf *.tgz")).trim().split("\n");
  expect(shipped).toContain("package/drizzle/sluice/0000_init.sql");
  expect(shipped.filter((file) => /^package\/(src|test|bench|\w+\/app)\//.test(file))).toEqual([]);

  await run(folder, "npx --yes --package ./sluice-d1-*.tgz sluice init 'My Inbox' --bucket");

  const project = join(folder, "My Inbox");
  expect(readFileSync(join(project, "wrangler.toml"), "utf8")).toContain('name = "my-inbox"');
  await expectProjectToWork(project, /ok +bucket +test object/);
});

test("so does one with no bucket that installed Sluice from a git URL first", async () => {
  const source = await copyOfCheckout();
  const identity = "-c user.name=test -c user.email=test@example.com";
  await run(source, `git init -q && git add . && git ${identity} commit -qm test`);
  const project = emptyFolder();

  await run(project, `npm init -y && npm install git+file://${source} && npx sluice init .`);

  await expectProjectToWork(project, /ok +bucket +PAYLOADS +The Worker has none/);
});
