// Compiles each ```ts block of the manual as a module of its own, against the public API.
import { spawnSync } from "node:child_process";
import { globSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

const BLOCK = /^ *```(?:ts|typescript)\r?\n(.*?)^ *```/dgms;

mkdirSync(".wrangler", { recursive: true });
const folder = mkdtempSync(".wrangler/docs-");

for (const page of globSync(["README.md", "docs/**/*.md"])) {
  const text = readFileSync(page, "utf8");
  for (const block of text.matchAll(BLOCK)) {
    // Blank lines in front make the line numbers in errors those of the page.
    const padding = text.slice(0, block.indices[1][0]).replace(/[^\n]/g, "");
    const file = join(folder, `${page}.${padding.length}.ts`);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, padding + block[1]);
  }
}

const tsconfig = {
  extends: "../../tsconfig.json",
  compilerOptions: {
    moduleDetection: "force",
    paths: {
      "sluice-d1": ["../../src/sluice.ts"],
      "sluice-d1/testing": ["../../src/testing.ts"],
    },
  },
  include: [".", "../../src/sluice.ts"],
  exclude: [],
};
writeFileSync(join(folder, "tsconfig.json"), JSON.stringify(tsconfig));

const { status, stdout } = spawnSync("tsc", { cwd: folder, encoding: "utf8", shell: true });
rmSync(folder, { recursive: true });
process.stdout.write(stdout.replace(/\.md\.\d+\.ts/g, ".md"));
process.exitCode = status ?? 1;
