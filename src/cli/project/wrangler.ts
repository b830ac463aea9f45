import { type ChildProcess, fork, type StdioOptions } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { CommandError } from "../exit.ts";
import type { Project } from "./project.ts";

/** Loaded into wrangler, so that it frees its port even if this process ends by SIGKILL. */
const EXIT_WITH_PARENT = `data:text/javascript,
  setInterval(() => process.ppid === ${process.pid} || process.kill(process.pid), 500).unref()`;

type Target = Pick<Project, "root" | "configPath" | "env">;

interface SpawnOptions {
  stdio?: Extract<StdioOptions, unknown[]>;
  variables?: Record<string, string>;
}

type WranglerResult = { ok: true; stdout: string } | { ok: false; message: string };

/** Starts wrangler on this terminal, where it can ask questions. */
export function spawnWrangler(
  { root, configPath, env }: Target,
  args: readonly string[],
  { stdio = ["inherit", "inherit", "inherit"], variables }: SpawnOptions = {},
): ChildProcess {
  const target = ["--config", configPath, ...(env ? ["--env", env] : [])];
  return fork(fileURLToPath(import.meta.resolve("wrangler")), [...args, ...target], {
    cwd: root,
    execArgv: ["--no-warnings", "--import", EXIT_WITH_PARENT],
    stdio: [...stdio, "ipc"],
    env: { ...process.env, WRANGLER_HIDE_BANNER: "true", ...variables },
  });
}

/** Runs wrangler and captures its output. With no terminal it asks no questions. */
export async function tryWrangler(
  target: Target,
  args: readonly string[],
  variables?: SpawnOptions["variables"],
): Promise<WranglerResult> {
  const child = spawnWrangler(target, args, { stdio: ["ignore", "pipe", "pipe"], variables });
  const [stdout, stderr] = await Promise.all([
    child.stdout ? text(child.stdout) : "",
    child.stderr ? text(child.stderr) : "",
    once(child, "exit"),
  ]);
  if (child.exitCode === 0) return { ok: true, stdout };
  return { ok: false, message: `\`wrangler ${args.join(" ")}\` failed.\n${stderr || stdout}` };
}

/** Like `tryWrangler`, where a failure ends the command. Returns what wrangler printed. */
export async function runWrangler(...call: Parameters<typeof tryWrangler>): Promise<string> {
  const result = await tryWrangler(...call);
  if (!result.ok) throw new CommandError(result.message);
  return result.stdout;
}

/** The JSON list that wrangler printed. A notice, such as one about a proxy, may come first. */
export function listIn<Entry>(output: string): Entry[] {
  return JSON.parse(output.slice(output.search(/^\[/m)));
}

/** Keeps a local run off the network. */
export const OFFLINE = { WRANGLER_SEND_METRICS: "false", CLOUDFLARE_CF_FETCH_ENABLED: "false" };
