import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { CommandError } from "../exit.ts";
import { readEnvFiles, type Variables } from "../files/env-file.ts";
import { type DatabaseBinding, findDatabases, migrateAll } from "../migrate/migrations.ts";
import { deployedSecretNames, ensureDatabase, ensureQueue, queueNames } from "./account.ts";
import { ensureBucket, namedBuckets } from "./buckets.ts";
import { settingWarnings, variableWarnings } from "./config-warnings.ts";
import { findLocalServer } from "./local-server.ts";
import {
  type Project,
  type ProjectOptions,
  projectCommand,
  readProject,
  withScratchFolder,
} from "./project.ts";
import { canGenerate, deployedSecretsFile, generateSecrets, listSecrets } from "./secrets.ts";
import { OFFLINE, runWrangler, spawnWrangler } from "./wrangler.ts";

interface DeployOptions extends ProjectOptions {
  dryRun?: boolean;
}

export const deployCommand = projectCommand("deploy")
  .description("create what is missing on Cloudflare, migrate, and deploy the Worker")
  .option("--dry-run", "build the Worker and list the steps, without calling Cloudflare")
  .databaseOption()
  .action(deploy);

/** Each step skips what is already done, so running it again finishes an interrupted deploy. */
async function deploy(options: DeployOptions): Promise<void> {
  const project = await readProject(options);
  const databases = findDatabases(project, options.database);
  // Code that does not build must not get its migrations applied.
  await runWrangler(project, ["deploy", "--dry-run"], OFFLINE);
  console.log("The Worker builds.");
  const deployed = options.dryRun ? [] : await deployedSecretNames(project);
  const secretNames = [...deployed, ...listSecrets(project).map(({ name }) => name)];
  for (const warning of [...settingWarnings(project), ...variableWarnings(project, secretNames)]) {
    console.error(`Warning: ${warning}`);
  }
  if (options.dryRun) return console.log(plan(project, databases));

  // First, so that an account without R2 is left as it was.
  for (const bucket of namedBuckets(project)) await ensureBucket(project, bucket);
  for (const database of databases) await ensureDatabase(project, database);
  for (const name of queueNames(project)) await ensureQueue(project, name);
  await migrateAll(project, databases, { kind: "remote" });
  const { secrets, unset } = missingSecrets(project, deployed);
  const urls = await upload(project, secrets);

  const file = relative("", deployedSecretsFile(project));
  const set = Object.keys(secrets);
  console.log(`\nDeployed ${project.config.name}.`);
  if (set.length > 0)
    console.log(`Set ${set.join(", ")}. The values are in ${file}: keep it safe.`);
  if (unset.length > 0)
    console.log(`Not set: ${unset.join(", ")}. Use \`npx wrangler secret put NAME\`.`);
  // Only a running Worker can tell its `basePath`, so this is what `sluice dev` last found.
  const basePath = URL.parse(findLocalServer(project.root)?.url ?? "")?.pathname ?? "";
  const base = basePath.replace(/\/$/, "");
  for (const url of urls) console.log(`Ingest URL: ${url}${base}/v1/ingest/<source>`);
}

function plan(project: Project, databases: readonly DatabaseBinding[]): string {
  const secrets = listSecrets(project);
  const names = (generated: boolean): string =>
    secrets
      .filter((secret) => canGenerate(secret) === generated)
      .map(({ name }) => name)
      .join(", ") || "none";
  const buckets = namedBuckets(project).map(({ name }) => name);
  const steps = [
    ...buckets.map((name) => `Create the bucket, if missing: ${name}`),
    ...databases.map(
      (one) => `Create the database, if missing: ${one.database_name ?? one.database_id}`,
    ),
    `Create the queues, if missing: ${queueNames(project).join(", ")}`,
    "Apply Sluice's new migrations, then yours",
    `Generate these secrets, if missing: ${names(true)}\n   These are yours to supply: ${names(false)}`,
    `Deploy the Worker ${project.config.name} and print its URL`,
  ];
  const lines = steps.map((step, index) => `${index + 1}. ${step}`);
  return ["Without --dry-run, this would:", ...lines].join("\n");
}

/** Values for the secrets that the Worker lacks. One that it has is never replaced. */
function missingSecrets(
  project: Project,
  deployed: readonly string[],
): { secrets: Variables; unset: string[] } {
  const missing = listSecrets(project).filter(({ name }) => !deployed.includes(name));
  const file = deployedSecretsFile(project);
  // Saved before the upload, so that no crash leaves the Worker with a token that nobody has.
  generateSecrets(file, missing);
  const values = readEnvFiles([file]);
  const names = missing.map(({ name }) => name);
  return {
    secrets: Object.fromEntries(
      names.filter((name) => values[name]).map((name) => [name, values[name]]),
    ),
    unset: names.filter((name) => !values[name]),
  };
}

/** Sends code and secrets as one version, so neither is live without the other. Returns its URLs. */
function upload(project: Project, secrets: Variables): Promise<string[]> {
  return withScratchFolder(project, async (folder) => {
    const secretsFile = join(folder, "secrets.json");
    const reportFile = join(folder, "report.ndjson");
    writeFileSync(secretsFile, JSON.stringify(secrets));
    const wrangler = spawnWrangler(project, ["deploy", "--secrets-file", secretsFile], {
      variables: { WRANGLER_OUTPUT_FILE_PATH: reportFile },
    });
    const [code] = await once(wrangler, "exit");
    // Wrangler also exits with 0 when the user declines one of its questions.
    const targets = code === 0 ? reportedTargets(reportFile) : undefined;
    if (!targets) throw new CommandError("The deploy did not finish. It is safe to run it again.");
    return targets.flatMap(urlOf);
  });
}

function reportedTargets(reportFile: string): string[] | undefined {
  if (!existsSync(reportFile)) return undefined;
  const lines = readFileSync(reportFile, "utf8").trim().split("\n");
  return lines.map((line) => JSON.parse(line)).find(({ type }) => type === "deploy")?.targets;
}

/** Targets are workers.dev URLs, custom domains and routes, among crons and queues. */
function urlOf(target: string): string[] {
  const host = /^(?:https:\/\/)?([\w-]+(?:\.[\w-]+)+)(?:\/\*)?(?: \(|$)/.exec(target)?.[1];
  return host ? [`https://${host}`] : [];
}
