import { env } from "cloudflare:workers";
import { expect, test } from "vitest";
import { options } from "../../src/app/options.ts";
import { failing } from "../support/bindings.ts";
import { inserts, usesBucket } from "../support/calls.ts";
import { Driver } from "../support/driver.ts";
import { startSluice } from "../support/harness.ts";
import { reading } from "../support/samples.ts";

const start = () => startSluice(options, { hasBucket: true });
const named = (bucket) => ({ ...options, bindings: { bucket } });

/** The bucket's findings, by subject. */
async function checkup(sluice, query = "") {
  const { findings } = await sluice.admin(`/v1/admin/doctor${query}`);
  const own = findings.filter(({ check }) => check === "bucket");
  return Object.fromEntries(own.map((it) => [it.subject, `${it.status}: ${it.detail}`]));
}

async function probed(sluice) {
  const { probe } = await sluice.admin("/v1/admin/doctor/probes", {});
  return checkup(sluice, `?probe=${probe}`);
}

test("no bucket is fine, and a binding of its name that is something else is not", async () => {
  const none = await startSluice();
  const findingWith = async (app) =>
    (await checkup(new Driver(env.DB, app, { secrets: { PAYLOADS: "text" } }))).PAYLOADS;

  expect(await probed(none)).toEqual({ PAYLOADS: expect.stringMatching(/^ok: .*none.*100 MiB/) });
  expect(await findingWith(options)).toMatch(/^warning: PAYLOADS is not an R2 bucket/);
  expect(await findingWith(named("PAYLOADS"))).toMatch(/^failed: PAYLOADS is not an R2 bucket/);
  expect(await findingWith(named(null))).toMatch(/^ok: /);
});

test("only a probe writes to the bucket, and it leaves nothing", async () => {
  const sluice = await start();
  expect(await checkup(sluice)).toEqual({ PAYLOADS: expect.stringMatching(/^ok: /) });
  expect(sluice.bucketUsage).toMatchObject({ put: 0, delete: 0 });

  expect((await probed(sluice))["test object"]).toMatch(/^ok: /);

  expect(sluice.bucketUsage).toMatchObject({ put: 1, delete: 1 });
  expect(await sluice.objects()).toEqual([]);
});

test("the call that fails or has no effect is named, even after a probe that passed", async () => {
  const sluice = await start();
  await probed(sluice);
  for (const method of ["put", "get", "list", "delete"]) {
    sluice.advance(1);
    sluice.intercept = failing(usesBucket(method, "sluice/probes/"));
    expect((await probed(sluice))["test object"]).toBe(`failed: Its ${method} did not succeed.`);
  }
  expect(await sluice.objects()).toEqual([]);

  sluice.advance(1);
  sluice.intercept = async (call, proceed) => (usesBucket("delete")(call) ? null : proceed());
  expect((await probed(sluice))["test object"]).toBe("failed: Its delete did not succeed.");

  sluice.intercept = failing(usesBucket(), { error: "R2 is down" });
  expect((await checkup(sluice)).PAYLOADS).toMatch(/^failed: .*R2 is down/);
});

test("a probe does not hide a missing migration", async () => {
  const sluice = await start();
  await sluice.sql("DROP TABLE sluice_probes");
  expect(await probed(sluice)).toEqual({ PAYLOADS: expect.stringMatching(/^ok: /) });
});

test("payloads in a bucket that is gone, or was swapped for another, are found", async () => {
  const sluice = await start();
  const sendLarge = () => sluice.send("readings", JSON.stringify([reading(0)]).padEnd(70_000));
  await sendLarge();
  await sluice.send("readings", [reading(1)]);
  expect((await checkup(sluice))["stored payloads"]).toMatch(/^ok: /);

  const unbound = await checkup(new Driver(env.DB, options));
  expect(unbound["stored payloads"]).toMatch(/^failed: The Worker has no bucket/);

  const [lost] = await sluice.objects();
  await sluice.bucket.delete(lost);
  for (let count = 0; count < 6; count++) await sendLarge();
  expect((await checkup(sluice))["stored payloads"]).toBe(
    `failed: The bucket lacks the payload ${lost}.`,
  );
});

test("requests that are held in the bucket are a warning until they are drained", async () => {
  const sluice = await start();
  sluice.intercept = failing(inserts("sluice_requests"), { times: Infinity });
  for (const n of [0, 1]) await sluice.send("readings", [reading(n)]);
  expect((await checkup(sluice)).PAYLOADS).toMatch(/^warning: .*yet to take: 2\./);

  sluice.intercept = (_call, proceed) => proceed();
  await sluice.tick();
  expect((await checkup(sluice)).PAYLOADS).toMatch(/^ok: /);
});
