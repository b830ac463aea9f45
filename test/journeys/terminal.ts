import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";

export const CHECKOUT = join(import.meta.dirname, "../..");

/** A user's shell: without what vitest and `npm run` have added, such as this checkout's tools. */
const SHELL_VARIABLES = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(
      ([name]) => !/^(VITEST|NODE_ENV|npm_(package|lifecycle|config_local_prefix))/.test(name),
    ),
  ),
  PATH: process.env.PATH.split(":")
    .filter((folder) => !folder.includes("node_modules"))
    .join(":"),
  NO_COLOR: "1",
  // Wrangler's banner asks the registry for a newer version.
  WRANGLER_HIDE_BANNER: "true",
};

export function emptyFolder() {
  const folder = mkdtempSync(join(tmpdir(), "sluice-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Starts a command in a process group of its own, which ends with the test. */
export function start(cwd, command, variables = {}) {
  const env = { ...SHELL_VARIABLES, ...variables };
  const child = spawn("sh", ["-c", command], { cwd, env, detached: true });
  const running = { pid: child.pid, output: "", isOpen: true, closed: once(child, "close") };
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding("utf8").on("data", (text) => {
      running.output += text;
    });
  }
  child.on("close", () => {
    running.isOpen = false;
  });
  onTestFinished(async () => {
    if (running.isOpen) process.kill(-child.pid, "SIGKILL");
    await running.closed;
  });
  return running;
}

export async function attempt(cwd, command, variables = {}) {
  const running = start(cwd, command, variables);
  const [code] = await running.closed;
  return { code, output: running.output };
}

export async function run(cwd, command, variables = {}) {
  const { code, output } = await attempt(cwd, command, variables);
  expect(code, `${command}\n${output}`).toBe(0);
  return output;
}

/** What a clone would hold if the working tree were committed now. */
export async function copyOfCheckout() {
  const folder = emptyFolder();
  const files = await run(CHECKOUT, "git ls-files --cached --others --exclude-standard");
  for (const file of files.trim().split("\n")) {
    if (existsSync(join(CHECKOUT, file))) cpSync(join(CHECKOUT, file), join(folder, file));
  }
  return folder;
}

/** Runs `npm start` until it has printed its address and its example request. */
export async function npmStart(cwd, options = "--port 0") {
  const server = start(cwd, `exec npm start -- ${options}`);
  const example = /^curl .*?\]'$/ms;
  await expect
    .poll(() => !server.isOpen || example.test(server.output), { timeout: 300_000 })
    .toBe(true);
  expect(server.output).toMatch(example);
  const url = /listening on (\S+)/.exec(server.output)[1];
  const curl = example.exec(server.output)[0];
  return Object.assign(server, { url, curl, token: /Bearer (\S+)"/.exec(curl)[1] });
}

export async function statusOf({ url, token }, requestId) {
  const headers = { authorization: `Bearer ${token}` };
  const receipt = await (await fetch(`${url}/v1/requests/${requestId}`, { headers })).json();
  return receipt.status;
}

/** Pastes the printed command into a shell, and follows its request to the end. */
export async function expectExampleToSucceed(cwd, server) {
  const answer = await run(cwd, server.curl);
  expect(answer).toContain("HTTP/1.1 202");
  const [, requestId] = /"requestId":"(.+?)"/.exec(answer);
  await expect.poll(() => statusOf(server, requestId)).toBe("succeeded");
}
