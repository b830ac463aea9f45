import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { readEnvFiles, type Variables } from "../files/env-file.ts";

const RECORD = ".wrangler/sluice/dev.json";

interface LocalServer {
  url: string;
  secrets: Variables;
}

/** Lets later commands find `sluice dev` with no flags. It names the secrets' files, not values. */
export function recordLocalServer(root: string, url: string, envFiles: readonly string[]): void {
  const path = join(root, RECORD);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, JSON.stringify({ url, envFiles }));
}

/** The server that `sluice dev` last started in this folder or one above. It may have stopped. */
export function findLocalServer(folder = process.cwd()): LocalServer | undefined {
  const path = join(folder, RECORD);
  if (existsSync(path)) {
    const { url, envFiles } = JSON.parse(readFileSync(path, "utf8"));
    return { url, secrets: readEnvFiles(envFiles) };
  }
  return dirname(folder) === folder ? undefined : findLocalServer(dirname(folder));
}
