import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { Webhook } from "standardwebhooks";
import { beforeEach, expect, test } from "vitest";
import { readEnvFiles } from "../../src/cli/files/env-file.ts";
import { findLocalServer, recordLocalServer } from "../../src/cli/project/local-server.ts";
import { generateSecrets, listSecrets, localSecretsFile } from "../../src/cli/project/secrets.ts";

let root: string;
const path = (file) => join(root, file);
const read = (file) => readFileSync(path(file), "utf8");
const sluice = (...args) =>
  spawnSync("node", [resolve("src/cli/main.ts"), ...args], { cwd: root, encoding: "utf8" });

beforeEach(() => {
  root = mkdtempSync(join(tmpdir(), "sluice-"));
  return () => rmSync(root, { recursive: true });
});

test("the example's secrets are generated once, and its destination stays unset", () => {
  const secrets = listSecrets({ root: ".", config: { vars: {} } });

  generateSecrets(path(".dev.vars"), secrets);

  const values = readEnvFiles([path(".dev.vars")]);
  expect(values.INGEST_TOKEN).toMatch(/^[0-9a-f]{64}$/);
  expect(values.ADMIN_TOKEN).not.toBe(values.INGEST_TOKEN);
  expect(values).not.toHaveProperty("ACCOUNTING_URL");
  expect(new Webhook(values.ACCOUNTING_SECRET).sign("id", new Date(), "{}")).toMatch(/^v1,/);
  expect(statSync(path(".dev.vars")).mode & 0o777).toBe(0o600);
  expect(generateSecrets(path(".dev.vars"), secrets)).toEqual([]);
  expect(readEnvFiles([path(".dev.vars")])).toEqual(values);
});

test("a user's own secrets survive, however their editor saved the files", () => {
  writeFileSync(path(".dev.vars.example"), "\uFEFFA=<random>\r\n\r\nB=<random>\r\nC=<random>\r\n");
  writeFileSync(path(".env"), '\uFEFFA="mine"\r\nADMIN_TOKEN=');
  const project = { root, config: { vars: { C: "a plain variable" } } };

  expect(generateSecrets(localSecretsFile(project), listSecrets(project))).toEqual(["B"]);

  const values = readEnvFiles([path(".env")]);
  expect(values).toEqual({ A: "mine", ADMIN_TOKEN: "", B: expect.stringMatching(/^\w{64}$/) });
});

test("commands find the local server and its tokens from any folder of the project", () => {
  writeFileSync(path("a.env"), "ADMIN_TOKEN=a\nINGEST_TOKEN=a\n");
  writeFileSync(path("b.env"), "ADMIN_TOKEN=b\n");
  mkdirSync(path("src"));
  expect(findLocalServer(path("src"))).toBeUndefined();

  recordLocalServer(root, "http://localhost:1234", [path("a.env"), path("b.env")]);

  expect(findLocalServer(path("src"))).toEqual({
    url: "http://localhost:1234",
    secrets: { ADMIN_TOKEN: "b", INGEST_TOKEN: "a" },
  });
});

test("init keeps what a package.json says, and overwrites no file", () => {
  const mine = {
    scripts: { check: "mine" },
    dependencies: { "sluice-d1": "file:a.tgz", zod: "4" },
  };
  writeFileSync(path("package.json"), JSON.stringify(mine));

  expect(sluice("init", ".", "--no-install").status).toBe(0);
  expect(JSON.parse(read("package.json"))).toMatchObject(mine);
  expect(JSON.parse(read("package.json")).scripts.start).toBe("sluice dev");

  writeFileSync(path("src/index.ts"), "my work");
  const again = sluice("init", ".", "--no-install");
  expect(again).toMatchObject({ status: 1, stderr: expect.stringContaining("src/index.ts") });
  expect(read("src/index.ts")).toBe("my work");
});

test("init adds the example's bucket if it is told to, and with no terminal asks nothing", () => {
  const configOf = (folder, ...flags) => {
    mkdirSync(path(folder));
    writeFileSync(path(`${folder}/package.json`), '{"dependencies":{"sluice-d1":"file:a.tgz"}}');
    expect(sluice("init", folder, "--no-install", ...flags).stderr).toBe("");
    return read(`${folder}/wrangler.toml`);
  };
  const [section] = readFileSync("wrangler.toml", "utf8").match(/\[\[r2_buckets.*\n.*\n.*/);

  expect(configOf("with", "--bucket")).toContain(section.replace("sluice", "with"));
  expect(configOf("without")).not.toContain("r2_buckets");
});

test("a new project has the queues and cron that Sluice is tested with", () => {
  const template = readFileSync("template/wrangler.toml", "utf8").replaceAll("my-inbox", "sluice");
  const settings = (toml) =>
    toml.match(/^(\[\[queues|crons|preview_urls|compatibility_flags|max_|retry_|dead_|queue ).*/gm);

  expect(settings(template)).toEqual(settings(readFileSync("wrangler.toml", "utf8")));
});
