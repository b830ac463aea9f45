import { readFileSync } from "node:fs";
import { join } from "node:path";

interface Manifest {
  name: string;
  version: string;
  engines: { node: string };
  peerDependencies: Record<string, string>;
  devDependencies: Record<string, string>;
}

/** Sluice's own folder. This file is two levels down, in `src` and in `dist` alike. */
export const packageRoot: string = join(import.meta.dirname, "../..");

export const manifest: Manifest = JSON.parse(
  readFileSync(join(packageRoot, "package.json"), "utf8"),
);
