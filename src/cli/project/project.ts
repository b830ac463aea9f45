import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import type { Unstable_Config } from "wrangler";
import { CommandError } from "../exit.ts";
import { SluiceCommand } from "../terminal/arguments.ts";

export interface ProjectOptions {
  config?: string;
  env?: string;
  database?: string;
}

/** A user's Worker, as wrangler sees it. */
export interface Project {
  /** The folder of the configuration file. */
  root: string;
  configPath: string;
  /** The wrangler environment, if one was chosen. */
  env: string | undefined;
  config: Unstable_Config;
  /** The Worker's entry file. */
  main: string;
}

/** A command that works on a project's files, and finds them as wrangler does. */
export function projectCommand(name: string): SluiceCommand {
  return new SluiceCommand(name)
    .option("-c, --config <file>", "the wrangler configuration, if not the nearest")
    .option("-e, --env <name>", "the wrangler environment");
}

export async function readProject({ config: path, env }: ProjectOptions = {}): Promise<Project> {
  // Loading wrangler takes a second, which commands that only speak HTTP should not pay.
  const { unstable_readConfig } = await import("wrangler");
  let config: Unstable_Config;
  try {
    config = unstable_readConfig({ config: path, env }, { hideWarnings: true });
  } catch (error) {
    throw new CommandError(`Cannot read the wrangler configuration. ${(error as Error).message}`);
  }
  if (!config.configPath) {
    throw new CommandError(
      "No wrangler.toml here or above. Make a project with `sluice init DIR`.",
    );
  }
  if (!config.main) throw new CommandError(`Set \`main\` in ${config.configPath} to your Worker.`);
  const configPath = resolve(config.configPath);
  return {
    root: dirname(configPath),
    configPath,
    env: env ?? process.env.CLOUDFLARE_ENV,
    config,
    main: config.main,
  };
}

/** Runs `work` with a temporary folder that git ignores, inside the project. */
export async function withScratchFolder<Value>(
  { root }: Project,
  work: (folder: string) => Promise<Value>,
): Promise<Value> {
  const parent = join(root, ".wrangler/sluice");
  mkdirSync(parent, { recursive: true });
  const folder = mkdtempSync(join(parent, "scratch-"));
  try {
    return await work(folder);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
