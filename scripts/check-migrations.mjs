// Fails if drizzle-kit would write a new migration for any history. It works on copies.
import { spawnSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";

const HISTORIES = [
  { root: ".", config: "drizzle/sluice.config.ts", remedy: "npm run generate" },
  { root: ".", config: "drizzle/app.config.ts", remedy: "npm run generate" },
  { root: "template", config: "drizzle.config.ts", remedy: "npx drizzle-kit generate" },
];

mkdirSync(".wrangler", { recursive: true });
for (const { root, config, remedy } of HISTORIES) {
  const { dialect, schema, out } = (await import(`../${root}/${config}`)).default;
  // drizzle-kit takes only a relative path here.
  const copy = mkdtempSync(".wrangler/migrations-");
  cpSync(join(root, out), copy, { recursive: true });
  const options = `--dialect ${dialect} --schema ${join(root, schema)} --out ${copy}`;
  const run = spawnSync(`drizzle-kit generate ${options}`, { encoding: "utf8", shell: true });
  rmSync(copy, { recursive: true });
  // drizzle-kit exits with 0 even when it fails, so only its own word counts.
  if (!run.stdout.includes("No schema changes")) {
    console.error(
      `${run.stderr}${join(root, out)} is behind ${schema}. In ${root}/, run: ${remedy}`,
    );
    process.exitCode = 1;
  }
}
