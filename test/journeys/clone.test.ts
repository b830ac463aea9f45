import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { changed, created } from "../support/samples.ts";
import {
  attempt,
  copyOfCheckout,
  expectExampleToSucceed,
  npmStart,
  run,
  statusOf,
} from "./terminal.ts";

test("a fresh clone starts, and after SIGKILL starts again with all it had accepted", async () => {
  const clone = await copyOfCheckout();
  const first = await npmStart(clone);
  await expectExampleToSucceed(clone, first);
  expect(await run(clone, "npm run sluice -- doctor")).toMatch(/ok +queue +INGEST_QUEUE/);
  writeFileSync(
    join(clone, "sample.json"),
    JSON.stringify([created("7"), changed("7", 2, "paid")]),
  );
  expect(await run(clone, "npm run sluice -- drill purchases sample.json")).toContain("Passed.");
  const secrets = readFileSync(join(clone, ".dev.vars"), "utf8");
  const samePort = `--port ${new URL(first.url).port}`;

  const accepted = [];
  const postUntilRefused = async () => {
    for (;;) {
      const response = await fetch(`${first.url}/v1/ingest/readings`, {
        method: "POST",
        headers: { authorization: `Bearer ${first.token}`, "content-type": "application/json" },
        body: JSON.stringify({ deviceId: crypto.randomUUID(), at: new Date(), value: 1 }),
      });
      if (response.status !== 202) return;
      if (accepted.push((await response.json()).requestId) === 50) {
        process.kill(-first.pid, "SIGKILL");
      }
    }
  };
  await Promise.allSettled(Array.from({ length: 8 }, postUntilRefused));
  expect(accepted.length).toBeGreaterThanOrEqual(50);

  const second = await npmStart(clone, samePort);
  expect(readFileSync(join(clone, ".dev.vars"), "utf8")).toBe(secrets);
  // The queue died with the server, so only the cron can bring these back.
  for (const requestId of accepted) {
    await expect.poll(() => statusOf(second, requestId), { timeout: 200_000 }).toBe("succeeded");
  }

  // Its output closes only when every process below npm has gone.
  process.kill(second.pid, "SIGKILL");
  await second.closed;

  writeFileSync(join(clone, "other.env"), "INGEST_TOKEN=other-token\n");
  const third = await npmStart(clone, `${samePort} --persist-to other --env-file other.env`);
  expect(third.token).toBe("other-token");
  expect(await statusOf(third, accepted[0])).toBe(404);
  await expectExampleToSucceed(clone, third);
});

test("the checks catch a wrong import, a missing migration and a wrong example", async () => {
  const clone = await copyOfCheckout();
  const imports = {
    "src/core/wrong.ts": "../store/database.ts",
    "src/store/wrong.ts": "../pipeline/dispatch.ts",
    "src/pipeline/wrong.ts": "../entry/http.ts",
    "src/app/wrong.ts": "../core/errors.ts",
    "src/cli/wrong.ts": "../store/database.ts",
  };
  for (const [file, path] of Object.entries(imports)) {
    writeFileSync(join(clone, file), `import "${path}";\n`);
  }
  const table = 'export const extra = sqliteTable("extra", { id: text("id") });';
  await run(clone, `git init -q && echo '${table}' >> src/app/tables.ts`);
  writeFileSync(
    join(clone, "docs/wrong.md"),
    '# A\n\n```ts\nimport { no } from "sluice-d1";\n```\n',
  );

  const { code, output } = await attempt(clone, "npm run check");

  expect(code).toBe(1);
  for (const file of Object.keys(imports)) {
    expect(output).toContain(`${file}:1:8 lint/style/noRestrictedImports`);
  }
  expect(output).toContain("drizzle/app is behind");
  expect(output).toContain("docs/wrong.md(4,");
});
