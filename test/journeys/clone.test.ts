import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { changed, created } from "../support/samples.ts";
import {
  attempt,
  CHECKOUT,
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

/** A folder of src/ may import only those after it. */
const LAYERS = `app cli drill worker console admin monitor retention erasure replay inbox tenants
  outbox engine payload senders define platform formats base`.split(/\s+/);

const RESTRICTED = "lint/style/noRestrictedImports";
const CYCLE = "lint/suspicious/noImportCycles";

/** Files of one line, each with the rule that it breaks. */
const MISTAKES = [
  ...LAYERS.flatMap((layer, position) =>
    LAYERS.slice(0, position).map((above) => [
      `src/${layer}/wrong-${above}.ts`,
      `import "../${above}/right.ts";`,
      RESTRICTED,
    ]),
  ),
  ["src/app/wrong.ts", 'import "../base/right.ts";', RESTRICTED],
  ["src/cli/wrong.ts", 'import "../platform/right.ts";', RESTRICTED],
  ["src/base/wrong-a.ts", 'import "./wrong-b.ts";', CYCLE],
  ["src/base/wrong-b.ts", 'import "./wrong-a.ts";', CYCLE],
  ["src/engine/rules/wrong-platform.ts", 'import "../../platform/right.ts";', RESTRICTED],
  ["src/engine/rules/wrong-sibling.ts", 'import "../right.ts";', RESTRICTED],
  ["src/engine/rules/wrong-fetch.ts", 'void fetch("/");', "lint/style/noRestrictedGlobals"],
  ["src/retention/state.ts", 'import "../platform/right.ts";', RESTRICTED],
  ["src/admin/state.ts", 'import "./right.ts";', RESTRICTED],
];

test("the checks catch a wrong import, a missing migration and a wrong example", async () => {
  const clone = await copyOfCheckout();
  symlinkSync(join(CHECKOUT, "node_modules"), join(clone, "node_modules"));
  const entries = readdirSync(join(clone, "src"), { withFileTypes: true });
  const folders = entries.filter((entry) => entry.isDirectory()).map(({ name }) => name);
  expect(folders.toSorted()).toEqual(LAYERS.toSorted());
  const allowed = [
    ...LAYERS.map((layer) => [`src/${layer}/right.ts`, "export {};"]),
    ["src/inbox/right-import.ts", 'import "../engine/right.ts";'],
    ["src/engine/rules/right-import.ts", 'import "../../base/right.ts";'],
  ];
  for (const [file, line] of [...allowed, ...MISTAKES]) {
    mkdirSync(dirname(join(clone, file)), { recursive: true });
    writeFileSync(join(clone, file), `${line}\n`);
  }
  const table = 'export const extra = sqliteTable("extra", { id: text("id") });';
  await run(clone, `git init -q && echo '${table}' >> src/app/tables.ts`);
  writeFileSync(
    join(clone, "docs/wrong.md"),
    '# A\n\n```ts\nimport { no } from "sluice-d1";\n```\n',
  );

  const { code, output } = await attempt(clone, "npm run check");

  expect(code).toBe(1);
  const reported = [...output.matchAll(/^(\S+):1:\d+ (lint\S+)/gm)].map(
    ([, file, rule]) => `${file} ${rule}`,
  );
  expect(reported.toSorted()).toEqual(MISTAKES.map(([file, , rule]) => `${file} ${rule}`).sort());
  expect(output).toContain("drizzle/app is behind");
  expect(output).toContain("docs/wrong.md(4,");
});
