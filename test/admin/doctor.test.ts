import { expect, test } from "vitest";
import { startSluice } from "../support/harness.ts";
import { DELIVERIES, INGEST } from "../support/queues.ts";
import { reading } from "../support/samples.ts";

const secrets = {
  GITHUB_WEBHOOK_SECRET: "a secret of GitHub's",
  ACCOUNTING_URL: "https://accounting.test/entries",
  ACCOUNTING_SECRET: `whsec_${btoa("a secret for the doctor's tests")}`,
  CRM_URL: "https://crm.test",
  ALERTS_URL: "https://alerts.test/hook",
};

async function startHealthy() {
  const sluice = await startSluice(undefined, { secrets });
  await sluice.tick();
  return sluice;
}

async function troubles(sluice, query = "") {
  const { findings } = await sluice.admin(`/v1/admin/doctor${query}`);
  return findings.filter(({ status }) => status !== "ok");
}

const finding = (check, subject, status, detail, remedy) => ({
  check,
  subject,
  status,
  detail: expect.stringContaining(detail),
  remedy: expect.stringContaining(remedy),
});

test("a healthy deployment passes every kind of check, and no secret is shown", async () => {
  const sluice = await startHealthy();
  const { probe } = await sluice.admin("/v1/admin/doctor/probes", {});
  await sluice.drain();

  const { findings } = await sluice.admin(`/v1/admin/doctor?probe=${probe}`);

  expect(new Set(findings.map(({ check, status }) => `${check} ${status}`))).toEqual(
    new Set([
      "erasure ok",
      "migrations ok",
      "target ok",
      "secret ok",
      "sweep ok",
      "queue ok",
      "bucket ok",
    ]),
  );
  for (const secret of Object.values(secrets)) {
    expect(JSON.stringify(findings)).not.toContain(secret);
  }
});

test.each([
  ["DROP TABLE sluice_audit", "sluice_audit"],
  ["DROP INDEX sluice_items_entity", "sluice_items_entity"],
  ["ALTER TABLE sluice_probes DROP arrived_at", "sluice_probes.arrived_at"],
])("a migration that is missing is found: %s", async (damage, name) => {
  const sluice = await startHealthy();
  await sluice.sql(damage);
  expect(await troubles(sluice)).toEqual([
    finding("migrations", "Sluice's tables", "failed", name, "sluice migrate"),
  ]);
});

const readingsTable = (rest) => [
  "DROP TABLE readings",
  `CREATE TABLE readings (device_id text, at text, value real, label text, ${rest})`,
];
const KEY = "PRIMARY KEY (at, device_id)";

test.each([
  ["stamp column stamp is missing", ["ALTER TABLE readings DROP stamp"]],
  ["column label is missing", ["ALTER TABLE readings DROP label"]],
  ["No unique index", readingsTable("stamp text, UNIQUE (device_id, at, value)")],
  [
    "No unique index",
    [
      ...readingsTable("stamp text"),
      "CREATE UNIQUE INDEX i ON readings (device_id, at) WHERE value",
    ],
  ],
])("the SQL that it offers mends a target: %s", async (detail, damage) => {
  const sluice = await startHealthy();
  for (const statement of damage) await sluice.sql(statement);

  const found = await troubles(sluice);
  expect(found).toEqual([finding("target", "readings", "failed", detail, "migration")]);
  await sluice.sql(/(ALTER|CREATE) .*/.exec(found[0].remedy)[0]);

  expect(await troubles(sluice)).toEqual([]);
  expect((await sluice.ingest("readings", reading())).status).toBe("succeeded");
});

test.each([
  ["does not exist", ["DROP TABLE readings"]],
  ["not nullable text", readingsTable(`stamp integer, ${KEY}`)],
  ["site needs a value", readingsTable(`stamp text, site text NOT NULL, ${KEY}`)],
])("a target that needs a migration of the user's own is found: %s", async (detail, damage) => {
  const sluice = await startHealthy();
  for (const statement of damage) await sluice.sql(statement);
  expect(await troubles(sluice)).toEqual([
    finding("target", "readings", "failed", detail, "sluice migrate"),
  ]);
});

test("a source's missing secret fails, and a destination's is a warning", async () => {
  const sluice = await startHealthy();
  sluice.env.GITHUB_WEBHOOK_SECRET = "\n";
  delete sluice.env.ACCOUNTING_URL;

  expect(await troubles(sluice)).toEqual([
    finding("secret", "source github", "failed", "GITHUB_WEBHOOK_SECRET", "wrangler secret put"),
    finding("secret", "destination accounting", "warning", "held", "secret put ACCOUNTING_URL"),
  ]);
});

test("a sweep that has yet to run is a warning, and one that has stopped fails", async () => {
  const sluice = await startSluice(undefined, { secrets });
  expect(await troubles(sluice)).toEqual([finding("sweep", "cron", "warning", "yet", "crons")]);

  await sluice.tick();
  sluice.advance(6 * 60_000);

  expect(await troubles(sluice)).toEqual([
    finding("sweep", "cron", "failed", "2026-03-02 00:00:00 UTC", "crons"),
  ]);
});

test("a queue with no consumer fails, though an earlier message came through it", async () => {
  const sluice = await startHealthy();
  await sluice.admin("/v1/admin/doctor/probes", {});
  await sluice.drain();
  sluice.advance(1000);

  const { probe } = await sluice.admin("/v1/admin/doctor/probes", {});
  await sluice.consume(sluice.queues.take(INGEST));
  for (const { body } of sluice.queues.take(DELIVERIES)) {
    sluice.queues.push(`${DELIVERIES}-dlq`, body);
  }
  await sluice.drain();

  expect(await troubles(sluice, `?probe=${probe}`)).toEqual([
    finding("queue", "DELIVERY_QUEUE", "failed", "not arrived", "queues.consumers"),
  ]);
});
