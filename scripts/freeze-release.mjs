// Copies today's surface and example app to test/releases/VERSION, for the version in package.json.
import { existsSync, globSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { checksumsOf } from "./release-checksums.mjs";

const EXAMPLE_APP = ["wrangler.toml", "src/index.ts", "src/app/**/*.ts", "drizzle/app/*.sql"];
const LIBRARY_IMPORT = /"(?:\.\.?\/)+sluice\.ts"/g;

const { name, version } = JSON.parse(readFileSync("package.json", "utf8"));
const folder = `test/releases/${version}`;
const checksums = `${folder}.sha256`;

if (existsSync(checksums)) {
  fail(`${version} is already frozen. Raise the version in package.json.`);
}
if (!existsSync(`${folder}/options.ts`)) {
  fail(`${folder}/options.ts is missing. Write it first, using each option that ${version} adds.`);
}

for (const file of globSync("test/surface/*.txt")) {
  write(join(folder, basename(file)), readFileSync(file));
}
for (const file of globSync(EXAMPLE_APP)) {
  const text = readFileSync(file, "utf8");
  write(join(folder, "example", file), text.replace(LIBRARY_IMPORT, `"${name}"`));
}
write(checksums, checksumsOf(folder));
console.log(`Froze ${version}. Commit ${folder} and ${checksums}.`);

function write(file, content) {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, content);
}

function fail(message) {
  console.error(message);
  process.exit(1);
}
