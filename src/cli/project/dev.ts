import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import type { Command } from "commander";
import { CommandError } from "../exit.ts";
import { readEnvFiles, type Variables } from "../files/env-file.ts";
import { findDatabases, localState, migrateAll } from "../migrate/migrations.ts";
import { recordLocalServer } from "./local-server.ts";
import { whenNpmExits } from "./npm-parent.ts";
import { type Project, type ProjectOptions, projectCommand, readProject } from "./project.ts";
import { generateSecrets, listSecrets, localSecretsFile } from "./secrets.ts";
import { OFFLINE, spawnWrangler } from "./wrangler.ts";

/** The period of the cron in wrangler.toml, which the local runtime never fires by itself. */
const CRON_PERIOD_MS = 60_000;

interface DevOptions extends ProjectOptions {
  port?: string;
  basePath?: string;
  persistTo?: string;
  envFile?: string[];
}

export const devCommand = projectCommand("dev")
  .summary("run the Worker on this machine, with its database, queues and cron")
  .description("Runs the Worker on this machine. Other options go to `wrangler dev`.")
  .option("--port <port>", "the port to listen on (default: the first free from 8787)")
  .option("--base-path <path>", "Sluice's `basePath`, if it is inside a Worker of your own")
  .option("--persist-to <folder>", "where to keep the database (default: .wrangler/state)")
  .option("--env-file <files...>", "take secrets from these files, and generate none")
  .databaseOption()
  .allowUnknownOption()
  .allowExcessArguments()
  .action((options: DevOptions, command: Command) => dev(options, command.args));

async function dev(options: DevOptions, wranglerArgs: readonly string[]): Promise<void> {
  whenNpmExits(() => process.kill(process.pid));
  const basePath = options.basePath?.replace(/^\/?/, "/").replace(/\/$/, "");
  const project = await readProject(options);
  const givenFiles = options.envFile?.map(existingFile);
  const envFiles = givenFiles ?? [prepareLocalSecrets(project)];
  const state = localState(project, options.persistTo);
  await migrateAll(project, findDatabases(project, options.database), state);

  const args = [
    "dev",
    // Silences wrangler's warning that nothing will fire the cron.
    "--test-scheduled",
    `--persist-to=${state.persistTo}`,
    ...(options.port ? [`--port=${options.port}`] : []),
    ...(givenFiles ?? []).map((file) => `--env-file=${file}`),
    ...wranglerArgs,
  ];
  const wrangler = spawnWrangler(project, args, { variables: OFFLINE });
  // Waiting for wrangler to stop means that the port is free by the time this command returns.
  for (const signal of ["SIGINT", "SIGTERM"] as const) process.on(signal, () => wrangler.kill());
  whenReady(wrangler, async (origin) => {
    const url = origin + (basePath || (await findBasePath(origin)));
    recordLocalServer(project.root, url, envFiles);
    setInterval(() => fireCron(origin), CRON_PERIOD_MS).unref();
    // Local queues die with their process. This first sweep finds what the last run left.
    await fireCron(origin);
    console.log(welcome(project, url, envFiles));
  });
  const [code] = await once(wrangler, "exit");
  process.exitCode = wrangler.killed ? 0 : (code ?? 1);
}

function existingFile(path: string): string {
  if (!existsSync(path)) throw new CommandError(`There is no file ${path}.`);
  return resolve(path);
}

function prepareLocalSecrets(project: Project): string {
  const file = localSecretsFile(project);
  const made = generateSecrets(file, listSecrets(project));
  if (made.length > 0)
    console.log(`Made local secrets in ${relative("", file)}: ${made.join(", ")}`);
  return file;
}

function whenReady(wrangler: ChildProcess, callback: (url: string) => void): void {
  wrangler.on("message", (message) => {
    const { event, ip, port } = JSON.parse(String(message));
    if (event === "DEV_SERVER_READY") callback(`http://${ip}:${port}`);
  });
}

/** Sluice answers a path that it does not know with a link to its OpenAPI document. */
async function findBasePath(origin: string): Promise<string> {
  const response = await fetch(origin, { method: "HEAD", redirect: "manual" }).catch(() => {});
  return /^<(\/.*)\/openapi\.json>/.exec(response?.headers.get("link") ?? "")?.[1] ?? "";
}

async function fireCron(url: string): Promise<void> {
  try {
    const response = await fetch(`${url}/cdn-cgi/local/scheduled?cron=*+*+*+*+*`);
    const outcome = await response.text();
    if (!response.ok) console.error(`The cron failed: ${outcome}`);
  } catch (error) {
    console.error(`The cron did not fire: ${(error as Error).message}`);
  }
}

function welcome({ root }: Project, url: string, envFiles: readonly string[]): string {
  const files = envFiles.map((file) => relative("", file)).join(", ");
  const lines = [
    `\nSluice is listening on ${url}`,
    `The console is at ${url}/console. Sign in with ADMIN_TOKEN from ${files}.\n`,
  ];
  const example = join(root, "example-request.sh");
  if (existsSync(example)) {
    const variables = { ...readEnvFiles(envFiles), SLUICE_URL: url };
    lines.push("Send a request:\n", fillIn(readFileSync(example, "utf8"), variables));
  }
  return lines.join("\n");
}

/** The script without its comments, and with values for the `$NAME`s in its double quotes. */
function fillIn(script: string, variables: Variables): string {
  return script
    .replace(/^#.*\r?\n/gm, "")
    .replace(/\$(\w+)/g, (whole, name) => variables[name]?.replace(/["$`\\]/g, "\\$&") ?? whole);
}
