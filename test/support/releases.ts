import { readdirSync, readFileSync } from "node:fs";

export const RELEASES = "test/releases";

/** Each frozen release has a folder, and beside it a file of checksums. Either one lists it. */
export const VERSIONS = [
  ...new Set(
    readdirSync(RELEASES)
      .filter((name) => /^\d/.test(name))
      .map((name) => name.replace(/\.sha256$/, "")),
  ),
];

export const readReleased = (version: string, file: string) =>
  readFileSync(`${RELEASES}/${version}/${file}`, "utf8");
