// Runs a command once this clone has a recent Node and its dependencies, so that a fresh clone
// needs no other step. An old Node must be able to run this file. Usage: bootstrap.mjs COMMAND...
import { spawn, spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

const root = join(dirname(fileURLToPath(import.meta.url)), "..");
const readJson = (path) => JSON.parse(readFileSync(join(root, path), "utf8"));
const oldestNode = readJson("package.json").engines.node.replace(">=", "");

// Windows has npm and the tools in node_modules/.bin only as shell scripts.
const shell = process.platform === "win32";

function fail(message) {
  console.error(message);
  process.exit(1);
}

function provideNode() {
  if (process.versions.node.localeCompare(oldestNode, "en", { numeric: true }) >= 0) return;
  const folder = join(root, ".node");
  const works = () => spawnSync(join(folder, "bin/node"), ["--version"]).status === 0;
  if (!works()) {
    console.error(`Sluice needs Node ${oldestNode} or later, and this is ${process.version}.`);
    const args = ["create", "-qy", "-p", folder, "--override-channels", "-c", "conda-forge"];
    if (spawnSync("micromamba", ["--version"]).error) {
      fail("Install Node 24 from https://nodejs.org, or micromamba, and run this again.");
    }
    console.error("Installing Node 24 from conda-forge into .node/");
    spawnSync("micromamba", [...args, "nodejs=24"], { stdio: ["ignore", 2, 2] });
    if (!works()) fail("That failed. Install Node 24 from https://nodejs.org and run this again.");
  }
  process.env.PATH = join(folder, "bin") + delimiter + process.env.PATH;
}

/** npm writes its record of what is installed last, so a broken-off install has none. */
function dependenciesAreCurrent() {
  const record = "node_modules/.package-lock.json";
  if (!existsSync(join(root, record))) return false;
  const installed = readJson(record).packages;
  return Object.entries(readJson("package-lock.json").packages).every(
    ([path, { version, optional }]) => !path || optional || installed[path]?.version === version,
  );
}

function provideDependencies() {
  if (dependenciesAreCurrent()) return;
  console.error("Installing dependencies");
  const args = ["install", "--no-save", "--include=dev", "--ignore-scripts"];
  const { status } = spawnSync("npm", args, { cwd: root, stdio: ["ignore", 2, 2], shell });
  if (status !== 0) fail("`npm install` failed.");
}

provideNode();
provideDependencies();

const [command, ...args] = process.argv.slice(2);
const child = spawn(command, args, {
  stdio: "inherit",
  shell,
  env: { WRANGLER_SEND_METRICS: "false", CLOUDFLARE_CF_FETCH_ENABLED: "false", ...process.env },
});
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => child.kill(signal));
child.on("exit", (code) => process.exit(code ?? 1));
