import { execSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { CommandError } from "../exit.ts";
import { manifest, packageRoot } from "../package.ts";

type Section = Record<string, string>;

interface ProjectManifest {
  scripts?: Section;
  dependencies?: Section;
  devDependencies?: Section;
}

const SCRIPTS = {
  start: "sluice dev",
  test: "vitest run",
  check: "tsc",
  generate: "drizzle-kit generate",
  deploy: "sluice deploy",
};

const TOOLS = [
  "@cloudflare/vitest-pool-workers",
  "@cloudflare/workers-types",
  "drizzle-kit",
  "typescript",
  "vitest",
  "wrangler",
];

/** Writes a new project's package.json. If there is one already, its settings are kept. */
export function writeProjectManifest(root: string, name: string): void {
  const existing = readManifest(root);
  const declared = { ...existing.dependencies, ...existing.devDependencies };
  // The versions are those that Sluice itself is tested with.
  const undeclared = (names: string[]): object =>
    Object.fromEntries(
      names.filter((name) => !declared[name]).map((name) => [name, manifest.devDependencies[name]]),
    );
  if (existing.scripts?.test?.includes("no test specified")) delete existing.scripts.test;
  const merged = {
    name,
    private: true,
    type: "module",
    ...existing,
    scripts: { ...SCRIPTS, ...existing.scripts },
    dependencies: {
      ...(declared[manifest.name] ? {} : { [manifest.name]: origin(root) }),
      ...undeclared(["drizzle-orm", "zod"]),
      ...existing.dependencies,
    },
    devDependencies: { ...undeclared(TOOLS), ...existing.devDependencies },
  };
  writeFileSync(join(root, "package.json"), `${JSON.stringify(merged, null, 2)}\n`);
}

/**
 * Where the project gets Sluice: wherever this copy came from. A version number would not do, as
 * npm would take whatever the public registry has under the name.
 */
function origin(root: string): string {
  const installer = join(packageRoot, "../..");
  const { dependencies, devDependencies } = readManifest(installer);
  const spec = { ...dependencies, ...devDependencies }[manifest.name];
  if (!spec) return `file:${pack(root)}`;
  if (!spec.startsWith("file:")) return spec;
  return `file:${relative(root, resolve(installer, spec.slice("file:".length)))}`;
}

/** For a clone or a global install. A link would give the project two copies of zod and Drizzle. */
function pack(root: string): string {
  // A clone must be built first, and an installed copy has nothing to build from.
  const scripts = existsSync(join(packageRoot, "src")) ? "" : "--ignore-scripts";
  execSync(`npm pack --loglevel=error ${scripts}`, {
    cwd: packageRoot,
    env: { ...process.env, npm_config_pack_destination: root },
  });
  return `${manifest.name}-${manifest.version}.tgz`;
}

function readManifest(folder: string): ProjectManifest {
  const path = join(folder, "package.json");
  if (!existsSync(path)) return {};
  try {
    return JSON.parse(new TextDecoder().decode(readFileSync(path)));
  } catch (error) {
    throw new CommandError(`Cannot read ${path}: ${(error as Error).message}`);
  }
}
