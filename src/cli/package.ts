import { readFileSync } from "node:fs";
import { join } from "node:path";
import { CommandError } from "./exit.ts";

interface Manifest {
  name: string;
  version: string;
  engines: { node: string };
  devDependencies: Record<string, string>;
}

/** Sluice's own folder. This file is two levels down, in `src` and in `dist` alike. */
export const packageRoot: string = join(import.meta.dirname, "../..");

export const manifest: Manifest = JSON.parse(
  readFileSync(join(packageRoot, "package.json"), "utf8"),
);

/** npm only warns of an old Node, and wrangler then fails in ways that do not name it. */
export function requireRecentNode(): void {
  const oldest = manifest.engines.node.replace(">=", "");
  if (process.versions.node.localeCompare(oldest, "en", { numeric: true }) >= 0) return;
  throw new CommandError(
    `Sluice needs Node ${oldest} or later, and this is ${process.version}. Install Node 24.`,
  );
}
