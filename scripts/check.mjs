// Every check that needs no running Worker. All of them run, even after one has failed.
import { spawnSync } from "node:child_process";

const CHECKS = [
  "biome check --error-on-warnings --max-diagnostics=none",
  "tsc",
  "tsc --project src/cli",
  "node scripts/check-migrations.mjs",
  "node scripts/check-docs.mjs",
];

for (const check of CHECKS) {
  const { status } = spawnSync(check, { stdio: "inherit", shell: true });
  console.log(`${status === 0 ? "passed" : "FAILED"}: ${check}`);
  if (status !== 0) process.exitCode = 1;
}
