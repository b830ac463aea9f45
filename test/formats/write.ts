// Writes the dump of a new stored format: node test/formats/write.ts NUMBER
// A released dump is evidence of what that release stored, so this replaces none.
import { globSync, readFileSync, writeFileSync } from "node:fs";
import { buildWorker, startWorker } from "../support/local-worker.ts";
import { hashOf } from "./format.ts";

const migrations = {};
for (const file of globSync("drizzle/*/*.sql").sort()) {
  migrations[file] = await hashOf(readFileSync(file, "utf8"));
}
const worker = await startWorker(buildWorker("test/formats/scene.ts"), {
  moreDatabases: ["SECOND", "SECOND_2"],
});
try {
  const scene = await (await fetch(worker.url)).json();
  const text = `${JSON.stringify({ migrations, ...scene }, null, 2)}\n`;
  writeFileSync(`test/formats/${process.argv[2]}.json`, text, { flag: "wx" });
} finally {
  await worker.stop();
}
