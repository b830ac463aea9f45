// The type tests, then the suite. With arguments, only the suite, and they go to vitest.
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";

const args = process.argv.slice(2);
const options = { stdio: "inherit", shell: process.platform === "win32" };
const passes = (command, args) => spawnSync(command, args, options).status === 0;

const withTypes = args.length === 0 && existsSync("test/types/tsconfig.json");
const typesPass = !withTypes || passes("tsc", ["--project", "test/types"]);
process.exitCode = typesPass && passes("vitest", ["run", ...args]) ? 0 : 1;
