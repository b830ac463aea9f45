import { appendFileSync, existsSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseEnv } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { startFakeCloudflare } from "./fake-cloudflare.ts";
import { attempt, CHECKOUT, copyOfCheckout } from "./terminal.ts";

/** The example app, the real wrangler, and an empty account. */
async function setUp() {
  const folder = await copyOfCheckout();
  symlinkSync(join(CHECKOUT, "node_modules"), join(folder, "node_modules"));
  const { account, variables, close } = await startFakeCloudflare();
  onTestFinished(() => {
    close();
    expect(account.strays).toEqual([]);
  });
  const deploy = (options = "") =>
    attempt(folder, `node src/cli/main.ts deploy ${options}`, variables);
  return { account, deploy, path: (file) => join(folder, file) };
}

const succeeded = { code: 0, output: expect.stringContaining("Ingest URL") };

test("deploy takes an empty account to a URL, and a second run changes only the code", async () => {
  const { account, deploy, path } = await setUp();
  writeFileSync(path(".dev.vars"), "INGEST_TOKEN=only-for-this-machine\n");

  const first = await deploy();

  expect(first).toEqual(succeeded);
  expect(first.output).toContain("https://sluice.example.workers.dev/v1/ingest/");
  expect(first.output).toContain("Not set: ACCOUNTING_URL");
  const { uuid, sql } = account.databases.get("sluice");
  expect(account.uploads[0].bindings).toContainEqual({ type: "d1", name: "DB", database_id: uuid });
  expect(first.output).toContain("Bucket sluice-payloads: created");
  expect(account.uploads[0].bindings).toContainEqual({
    type: "r2_bucket",
    name: "PAYLOADS",
    bucket_name: "sluice-payloads",
  });
  expect(account.uploads[0].tables).toEqual(
    expect.arrayContaining(["sluice_requests", "readings"]),
  );
  for (const history of ["sluice_migrations", "d1_migrations"]) {
    expect(sql.prepare(`SELECT name FROM ${history}`).get().name).toBe("0000_init.sql");
  }
  expect(account.crons).toEqual([{ cron: "* * * * *" }]);
  expect(account.settings.observability).toMatchObject({ enabled: true });
  const secrets = Object.fromEntries(account.secrets);
  expect(secrets).toEqual(parseEnv(readFileSync(path(".env.deployed"), "utf8")));
  expect(secrets.INGEST_TOKEN).toMatch(/^[0-9a-f]{64}$/);
  for (const value of Object.values(secrets)) expect(first.output).not.toContain(value);

  // As on a colleague's machine, whose file has other values and one that is not yet deployed.
  writeFileSync(path(".env.deployed"), "INGEST_TOKEN=other\nACCOUNTING_URL=https://a.example\n");
  expect(await deploy()).toEqual(succeeded);

  expect(account.uploads).toHaveLength(2);
  expect(Object.fromEntries(account.secrets)).toEqual({
    ...secrets,
    ACCOUNTING_URL: "https://a.example",
  });
  expect(account.calls.filter((call) => call === "POST /d1/database")).toHaveLength(1);
  expect(account.calls.filter((call) => call === "POST /r2/buckets")).toHaveLength(1);
  expect(account.calls.filter((call) => call === "POST /queues")).toHaveLength(4);
  expect([...account.queues.values()].map(({ consumers }) => consumers.length)).toEqual([
    1, 1, 1, 1,
  ]);
});

test("an account without R2 is left as it was, and is told both ways on", async () => {
  const { account, deploy, path } = await setUp();
  const config = readFileSync(path("wrangler.toml"), "utf8");
  const deployWith = (edited) => {
    writeFileSync(path("wrangler.toml"), edited);
    return deploy();
  };
  account.r2 = "off";

  expect(await deploy()).toEqual({
    code: 1,
    output: expect.stringMatching(/needs R2.*dashboard.*remove the binding PAYLOADS/s),
  });
  expect(account.calls.filter((call) => !call.startsWith("GET"))).toEqual([]);
  expect(existsSync(path(".env.deployed"))).toBe(false);

  expect(await deployWith(config.replace(/\[\[r2_buckets.*\n.*\n.*/, ""))).toEqual(succeeded);

  account.r2 = "enabled";
  expect(await deployWith(config.replace("[[r2_buckets]]", '$&\njurisdiction = "eu"'))).toEqual({
    code: 0,
    output: expect.stringContaining("Bucket sluice-payloads: created"),
  });
  expect([...account.buckets]).toEqual(["eu sluice-payloads"]);

  // As in CI, with a token that was made before the Worker had a bucket.
  account.r2 = "forbidden";
  expect(await deploy()).toEqual({ code: 0, output: expect.stringContaining("no rights on R2") });
});

test("a step that fails keeps the code back, and the next run finishes the job", async () => {
  const { account, deploy, path } = await setUp();
  const staging = '[env.staging]\nd1_databases = [{ binding = "DB", database_name = "staging", ';
  appendFileSync(path("wrangler.toml"), `\n${staging}migrations_dir = "drizzle/app" }]\n`);

  writeFileSync(path("drizzle/app/9999_last.sql"), "CREATE TABEL last (id);");
  const badMigration = await deploy("--env staging");
  expect(badMigration).toEqual({ code: 1, output: expect.stringContaining("TABEL") });

  writeFileSync(path("drizzle/app/9999_last.sql"), "CREATE TABLE last (id);");
  account.refuse = /secrets/;
  const unknownSecrets = await deploy("--env staging");
  expect(unknownSecrets).toEqual({ code: 1, output: expect.stringContaining("secret list") });
  expect(existsSync(path(".env.deployed.staging"))).toBe(false);
  expect(account.uploads).toEqual([]);

  account.refuse = undefined;
  expect((await deploy("--env staging")).output).toContain("https://sluice-staging.example");
  expect([...account.databases.keys()]).toEqual(["staging"]);
  expect(account.uploads[0].tables).toEqual(expect.arrayContaining(["sluice_requests", "last"]));
  expect(existsSync(path(".env.deployed.staging"))).toBe(true);
});

test("a migration that would delete child rows is neither applied nor deployed", async () => {
  const { account, deploy, path } = await setUp();
  expect(await deploy()).toEqual(succeeded);
  const { sql } = account.databases.get("sluice");
  sql.exec(`
    CREATE TABLE lines (purchase_id REFERENCES purchases ON DELETE CASCADE);
    INSERT INTO purchases (id, customer_id, status, amount_minor) VALUES ('1', '1', 'paid', 1);
    INSERT INTO lines VALUES ('1');`);
  writeFileSync(path("drizzle/app/9999_drop.sql"), "DROP TABLE purchases;");

  expect(await deploy()).toEqual({ code: 1, output: expect.stringContaining("rows of lines") });

  expect(sql.prepare("SELECT * FROM lines").all()).toHaveLength(1);
  expect(account.uploads).toHaveLength(1);
});

test("neither a dry run nor code that does not build reaches the account", async () => {
  const { account, deploy, path } = await setUp();

  const dryRun = await deploy("--dry-run");
  expect(dryRun).toEqual({ code: 0, output: expect.stringContaining("sluice-ingest-dlq") });

  expect(dryRun.output).toContain("1. Create the bucket, if missing: sluice-payloads");
  expect(dryRun.output).not.toContain("Warning");

  const config = readFileSync(path("wrangler.toml"), "utf8");
  const variables = Array.from({ length: 128 }, (_, index) => `V${index} = ""`).join("\n");
  const older = config.replace(/^(preview_urls|compatibility_flags).*/gm, "");
  writeFileSync(path("wrangler.toml"), `${older}\n[vars]\n${variables}`);
  expect(await deploy("--dry-run")).toEqual({
    code: 0,
    output: expect.stringMatching(/preview_urls.*global_fetch_strictly_public.*allows 128/s),
  });

  appendFileSync(path("src/index.ts"), 'import "./absent.ts";\n');
  expect(await deploy()).toEqual({ code: 1, output: expect.stringContaining("absent.ts") });

  expect(account.calls).toEqual([]);
  expect(existsSync(path(".env.deployed"))).toBe(false);
});

test("deploy creates and migrates each database that shares the first one's migrations", async () => {
  const { account, deploy, path } = await setUp();
  const binding = (name, more) => `\n[[d1_databases]]\nbinding = "${name}"\n${more}\n`;
  const second = binding("DB_2", 'database_name = "second"\nmigrations_dir = "./drizzle/app"');
  appendFileSync(path("wrangler.toml"), second + binding("OTHER", 'database_id = "not-sluices"'));

  expect(await deploy()).toEqual(succeeded);

  expect([...account.databases.keys()]).toEqual(["sluice", "second"]);
  for (const { sql } of account.databases.values()) {
    const count = "SELECT count(*) AS n FROM sluice_keys, meter_readings";
    expect(sql.prepare(count).get().n).toBe(0);
  }
});
