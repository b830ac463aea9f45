import { afterAll, expect, test } from "vitest";
import { ndjson, startProject } from "../support/cli.ts";

const { run, json, write, worker, stop } = await startProject("test/support/two-databases.ts", {
  moreDatabases: ["DB_2"],
  compatibilityFlags: ["queue_consumer_no_wait_for_wait_until"],
});
afterAll(stop);

const reading = (value) => ({ deviceId: "pump", at: "2026-03-01T10:00:00Z", value });

test("keys are issued and revoked, commands narrow to a tenant, and a failed database is named", async () => {
  const file = write("readings.ndjson", ndjson([reading(1), reading("high")]));
  const keys = [];
  for (const tenant of ["acme", "bolt"])
    keys.push((await run(`issue-key ${tenant} -r test`)).stdout.trim());
  const send = (key) => run(`send ${file} -s meters -H`, `Authorization: Bearer ${key}`);
  const [keyless] = await Promise.all([run(`send ${file} -s meters`), ...keys.map(send)]);
  expect(keyless).toMatchObject({ code: 1, stderr: expect.stringContaining("sluice issue-key") });

  const [listed, requests, dead, row, preview] = await Promise.all([
    json("keys -t bolt"),
    run("requests -t bolt"),
    json("dead"),
    run("row meter_readings tenant=bolt device_id=pump at=2026-03-01T10:00Z"),
    json(`preview ${file} -s meters -t acme`),
  ]);
  expect(listed.keys).toMatchObject([{ tenant: "bolt", database: "DB_2", status: "active" }]);
  expect(requests.stdout.match(/meters for \w+/g)).toEqual(["meters for bolt"]);
  expect(dead.groups).toMatchObject([{ count: 2 }]);
  expect(row.stdout).toMatch(/Database +DB_2/);
  expect(preview.counts).toMatchObject({ unchanged: 1, rejected: 1 });

  const [discarded, paused, revoked, pasted] = await Promise.all([
    json(`discard -g ${dead.groups[0].group} -t bolt -r test -y`),
    run("pause -s meters -t acme -r test"),
    run(`revoke-key ${listed.keys[0].keyId} -r test`),
    run(`revoke-key ${keys[0]} -r test`),
  ]);
  expect([discarded.discarded, revoked.code, pasted.code]).toEqual([1, 0, 1]);
  expect(paused.stdout).toContain("meters for acme is paused");
  const [resumed, audit] = await Promise.all([run("resume -s meters -r test"), run("audit")]);
  expect(resumed.stdout).toContain("It stays paused for acme.");
  expect(audit.stdout).toMatch(/pause +source meters for acme +DB /);
  expect((await send(keys[1])).stderr).toContain("revoked");

  expect((await run("doctor")).stdout).toMatch(/ok +queue +queue_consumer_no_wait_for_wait_until/);

  await worker.sqlIn("DB_2", "ALTER TABLE sluice_requests RENAME TO gone");
  const [status, partial] = await Promise.all([run("status"), run("requests")]);
  expect(status).toMatchObject({
    code: 2,
    stdout: expect.stringMatching(/DB_2 +DOES NOT ANSWER.*acme +meters/s),
  });
  expect(partial).toMatchObject({ code: 2, stderr: expect.stringContaining("database DB_2") });
});
