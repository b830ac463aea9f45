import { createHash } from "node:crypto";
import { globSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";

/** A line for each file of a frozen release, in the format of `sha256sum`. */
export function checksumsOf(folder) {
  // The pattern skips names that start with a dot, such as wrangler's scratch folder.
  const files = globSync("**", { cwd: folder })
    .map((file) => file.replaceAll("\\", "/"))
    .filter((file) => statSync(join(folder, file)).isFile())
    .sort();
  const hashOf = (file) => createHash("sha256").update(readFileSync(join(folder, file)));
  return files.map((file) => `${hashOf(file).digest("hex")}  ${file}\n`).join("");
}
