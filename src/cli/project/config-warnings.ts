import { basename } from "node:path";
import type { Project } from "./project.ts";

/** Variables and secrets together, for one Worker. The local runtime enforces neither. */
const MAX_VARIABLES = { free: 64, paid: 128 };

const PUBLIC_FETCH_FLAG = "global_fetch_strictly_public";

/** Settings whose absence does harm only on Cloudflare, where no local run can show it. */
export function settingWarnings({ config, configPath }: Project): string[] {
  const file = basename(configPath);
  const warnings: string[] = [];
  if (config.preview_urls !== false) {
    warnings.push(
      `Set preview_urls to false in ${file}. Otherwise each old version may stay public at a ` +
        "URL of its own, with its old secrets, so that changing a secret revokes nothing.",
    );
  }
  if (!config.compatibility_flags.includes(PUBLIC_FETCH_FLAG)) {
    warnings.push(
      `Add "${PUBLIC_FETCH_FLAG}" to compatibility_flags in ${file}. Otherwise a call to ` +
        "another Worker of the same zone fails as a 404, with error code 1042.",
    );
  }
  return warnings;
}

export function variableWarnings({ config }: Project, secretNames: readonly string[]): string[] {
  const count = new Set([...Object.keys(config.vars), ...secretNames]).size;
  const { free, paid } = MAX_VARIABLES;
  if (count <= free) return [];
  const limit = count > paid ? `${paid}, or ${free} on the free plan` : `${free} on the free plan`;
  return [
    `The Worker has ${count} variables and secrets, and Cloudflare allows ${limit}. ` +
      "Remove some, or divide the sources among several Workers.",
  ];
}
