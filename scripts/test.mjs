// The type tests, then the suite but for its slow files. --slow runs just those. Other arguments go to vitest.
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";

/** They start a process for each command, wait on a real queue, or repeat a journey for each of its calls. */
const SLOW = ["test/cli/", "test/inbox/real-queue", "test/simulation/single-faults"];

const args = process.argv.slice(2);
const options = { stdio: "inherit", shell: process.platform === "win32" };
const passes = (command, args) => spawnSync(command, args, options).status === 0;

const withTypes = args.length === 0 && existsSync("test/types/tsconfig.json");
const typesPass = !withTypes || passes("tsc", ["--project", "test/types"]);
const chosen =
  args.length === 0
    ? SLOW.map((start) => `--exclude=${start}*`)
    : args.flatMap((arg) => (arg === "--slow" ? SLOW : arg));
process.exitCode = typesPass && passes("vitest", ["run", ...chosen]) ? 0 : 1;
