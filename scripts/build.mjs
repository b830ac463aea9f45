// Compiles the package into dist/. npm runs this before it packs, and when it installs from git.
import { execSync } from "node:child_process";
import { rmSync } from "node:fs";

rmSync("dist", { recursive: true, force: true });
for (const project of ["tsconfig.build.json", "src/cli"]) {
  // Types are for `npm run check`, which spares every install the wait.
  const emit = "--noCheck --noEmit false --rootDir src --outDir dist";
  execSync(`tsc --project ${project} ${emit}`, { stdio: "inherit" });
}
