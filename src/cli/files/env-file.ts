import { existsSync, readFileSync } from "node:fs";
import { parseEnv } from "node:util";

export type Variables = Record<string, string | undefined>;

/** The variables in files such as `.dev.vars`. A later file wins, and an absent one has none. */
export function readEnvFiles(paths: readonly string[]): Variables {
  const texts = paths
    .filter(existsSync)
    .map((path) => new TextDecoder().decode(readFileSync(path)));
  return Object.assign({}, ...texts.map(parseEnv));
}
