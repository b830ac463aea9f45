import { expect, test } from "vitest";
import { MINUTE_MS } from "../../src/base/time.ts";
import { statusSchema } from "../../src/monitor/status-schema.ts";
import { linksIn, signIn } from "../console/operator.ts";
import { failing } from "../support/bindings.ts";
import { writes } from "../support/calls.ts";
import { startPeople } from "../support/people.ts";

const reason = "They asked.";

async function start() {
  const sluice = await startPeople({}, { hasBucket: false });
  await sluice.ingest("records", { person: "ann", type: "" });
  const erase = async (...subjects) =>
    (await sluice.admin("/v1/admin/erasures", { subjects, reason })).erasure.erasureId;
  /** What is said about erasures. */
  async function said() {
    const { concerns, alerts } = statusSchema.parse(await sluice.admin("/v1/admin/status"));
    const all = [...concerns.map(({ code }) => code), ...alerts.map(({ rule }) => `alert ${rule}`)];
    return all.filter((name) => name.includes("erasure"));
  }
  const metrics = async () => (await sluice.adminFetch("/metrics")).text();
  const overview = async () => (await signIn(sluice)).open("/console");
  return { sluice, erase, said, metrics, overview };
}

test("a failed erasure shows until each of its subjects is erased again, or lifted", async () => {
  const { sluice, erase, said, metrics, overview } = await start();
  await sluice.sql("CREATE TABLE theirs (person text REFERENCES profiles (person))");
  await sluice.sql("INSERT INTO theirs VALUES ('ann')");
  await erase("ann", "bob");
  await sluice.drain();
  // A repeat that fails too takes its place.
  const erasureId = await erase("ann", "bob");
  await sluice.drain();
  expect(await said()).toEqual(["erasure_failed"]);
  expect(await metrics()).toContain("\nsluice_erasures_failed 1\n");
  expect(linksIn(await overview(), "Erasure failed")).toEqual([`/console/erasures/${erasureId}`]);

  await erase("bob");
  await sluice.runFor(120 * MINUTE_MS, 60 * MINUTE_MS);
  expect(await said()).toEqual(["alert erasure_failed"]);
  await sluice.admin("/v1/admin/erasures/lift", { subject: "ann", reason });
  await sluice.runFor(MINUTE_MS);
  expect(await said()).toEqual([]);
});

test("an erasure is a concern after 15 minutes, and an alert after an hour", async () => {
  const { sluice, erase, said, metrics, overview } = await start();
  const erasureId = await erase("ann");
  sluice.advance(14 * MINUTE_MS);
  expect(await said()).toEqual([]);
  sluice.advance(MINUTE_MS);
  expect(await said()).toEqual(["erasure_slow"]);
  expect(await metrics()).toContain("\nsluice_erasure_lag_seconds 900\n");
  expect(linksIn(await overview(), "Erasure slow")).toEqual([`/console/erasures/${erasureId}`]);
  sluice.advance(45 * MINUTE_MS);
  await sluice.tick();
  expect(await said()).toEqual(["alert erasure_slow"]);
  await sluice.runFor(2 * MINUTE_MS);
  expect(await said()).toEqual([]);
});

test("an erasure whose step fails is a concern at once", async () => {
  const { sluice, erase, said } = await start();
  await erase("ann");
  sluice.intercept = failing(writes("profiles"));
  await sluice.drain();
  expect(await said()).toEqual(["erasure_slow"]);
});
