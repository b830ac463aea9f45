import { randomBytes } from "node:crypto";
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { readEnvFiles } from "../files/env-file.ts";
import type { Project } from "./project.ts";

/** In `.dev.vars.example`, the value of a secret that Sluice may generate. */
const RANDOM = "<random>";

/** As hex it is 64 characters, which are valid base64 too, as a `whsec_` secret must be. */
const RANDOM_BYTES = 32;

interface ListedSecret {
  name: string;
  /** Its value in the list. Without `<random>`, only the user can supply the secret. */
  pattern: string;
}

/** The secrets that `.dev.vars.example` lists, less any that is configured as a plain variable. */
export function listSecrets({ root, config }: Project): ListedSecret[] {
  const listed = { ADMIN_TOKEN: RANDOM, ...readEnvFiles([join(root, ".dev.vars.example")]) };
  return Object.entries(listed)
    .filter(([name]) => !(name in config.vars))
    .map(([name, pattern]) => ({ name, pattern }));
}

export function canGenerate({ pattern }: ListedSecret): boolean {
  return pattern.includes(RANDOM);
}

/** Appends each missing secret that Sluice may generate. Existing lines stay as they are. */
export function generateSecrets(file: string, secrets: readonly ListedSecret[]): string[] {
  const present = readEnvFiles([file]);
  const wanted = secrets.filter((secret) => canGenerate(secret) && !(secret.name in present));
  if (wanted.length === 0) return [];
  const lines = wanted.map(({ name, pattern }) => {
    return `${name}=${pattern.replace(RANDOM, randomBytes(RANDOM_BYTES).toString("hex"))}\n`;
  });
  const endsMidLine = existsSync(file) && /[^\n]$/.test(readFileSync(file, "utf8"));
  appendFileSync(file, (endsMidLine ? "\n" : "") + lines.join(""), { mode: 0o600 });
  return wanted.map(({ name }) => name);
}

/** The file that `wrangler dev` reads. A new `.dev.vars` would hide a project's `.env`. */
export function localSecretsFile({ root, env }: Project): string {
  const names = env ? [`.dev.vars.${env}`, ".dev.vars", ".env"] : [".dev.vars", ".env"];
  return names.map((name) => join(root, name)).find(existsSync) ?? join(root, ".dev.vars");
}

/** Cloudflare never shows a secret again, so those made for a deployment are kept here. */
export function deployedSecretsFile({ root, env }: Project): string {
  return join(root, env ? `.env.deployed.${env}` : ".env.deployed");
}
