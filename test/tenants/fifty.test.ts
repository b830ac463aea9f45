import { env } from "cloudflare:workers";
import { expect, test } from "vitest";
import { options as exampleApp } from "../../src/app/options.ts";
import { signIn } from "../console/operator.ts";
import { Driver } from "../support/driver.ts";
import { startSluice } from "../support/harness.ts";
import { REASON } from "../support/operator.ts";
import { reading } from "../support/tenants.ts";

/** Of D1 and the bucket together, on the paid plan. */
const CALLS_PER_INVOCATION = 1000;

test("at 50 databases, no page, operation or tick passes an invocation's calls, and each is swept", async () => {
  // All but the first two lead to one unused database, which takes the same calls as 48 would.
  const bindings = Array.from({ length: 50 }, (_, number) => (number ? `DB_${number + 1}` : "DB"));
  const app = { ...exampleApp, databases: { bindings } };
  const { bucket } = await startSluice(exampleApp, {
    databases: ["DB", "DB_2", "DB_3"],
    hasBucket: true,
  });
  const otherDatabases = Object.fromEntries(
    bindings.slice(1).map((name) => [name, name === "DB_2" ? env.DB_2 : env.DB_3]),
  );
  const sluice = new Driver(env.DB, app, { bucket, otherDatabases });
  await sluice.ingest("readings", [reading(1)]);
  const operator = await signIn(sluice);
  let calls = 0;
  const swept = new Set();
  sluice.intercept = (call, proceed) => {
    calls += Number(!call.queue);
    if (call.statements.length === 2 && call.statements[1].table === "sluice_monitor")
      swept.add(call.database);
    return proceed();
  };
  const most = {};
  const measure = async (name, work) => {
    calls = 0;
    await work();
    most[name] = Math.max(most[name] ?? 0, calls);
  };

  for (const path of ["", "/doctor", "/requests", "/dead-letters", "/search?q=pump"]) {
    await measure(`console${path}`, () => operator.open(`/console${path}`));
  }
  await measure("replay", () => sluice.admin("/v1/admin/replays", { ...REASON, mode: "rebuild" }));
  await measure("erasure", () =>
    sluice.admin("/v1/admin/erasures", { subject: "7", dryRun: true }),
  );
  await measure("cron", () => sluice.tick());
  while (sluice.queues.ready().length > 0) await measure("queue", () => sluice.consume());

  expect(Object.entries(most).filter(([, count]) => count > CALLS_PER_INVOCATION)).toEqual([]);
  expect(most.cron).toBeGreaterThan(400);
  expect(swept.size).toBe(50);
});
