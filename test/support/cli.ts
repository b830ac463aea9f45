import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { recordLocalServer } from "../../src/cli/project/local-server.ts";
import { bundle } from "./bundle.ts";
import { startWorker, TOKEN } from "./local-worker.ts";

const MAIN = resolve("src/cli/main.ts");

/** Every run loads the same modules, and this halves the time that takes. */
const NODE_COMPILE_CACHE = resolve("node_modules/.cache/cli");

/** An HTTP server on loopback. */
export async function serve(
  answer: (request: IncomingMessage, body: string, response: ServerResponse) => unknown,
) {
  const server = createServer(async (request, response) => {
    await answer(request, await text(request), response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    stop: () => server.close().closeAllConnections(),
  };
}

/**
 * A built Worker, a receiver for its destinations, and a folder as `sluice dev` leaves it,
 * in which the real CLI runs with no terminal.
 */
export async function startProject(entry = "src/index.ts", settings = {}) {
  const receiver = { status: 200, calls: [] };
  const outside = await serve(({ url, headers }, body, response) => {
    receiver.calls.push({ path: url, key: headers["idempotency-key"], body: JSON.parse(body) });
    response.writeHead(receiver.status).end();
  });
  const worker = await startWorker(await bundle(entry), {
    ...settings,
    unsafeTriggerHandlers: true,
    // Otherwise each message waits a second for company.
    consumerSettings: { maxBatchTimeout: 0 },
    variables: {
      ACCOUNTING_URL: `${outside.url}/accounting`,
      ACCOUNTING_SECRET: `whsec_${btoa("the accounting system's signing key")}`,
      ALERTS_URL: `${outside.url}/alerts`,
    },
  });
  const folder = mkdtempSync(join(tmpdir(), "sluice-"));
  const write = (name: string, content: string | Uint8Array) => {
    writeFileSync(join(folder, name), content);
    return name;
  };
  write(".dev.vars", `ADMIN_TOKEN=${TOKEN}\nINGEST_TOKEN=${TOKEN}\nAPI_KEY_SECRET=${TOKEN}\n`);
  recordLocalServer(folder, worker.url.origin, [join(folder, ".dev.vars")]);

  /** The command is split at spaces. Arguments that have one go after it. */
  function launch(command: string, ...rest: string[]) {
    const env = { USER: "operator", NODE_COMPILE_CACHE };
    return spawn(process.execPath, [MAIN, ...command.split(" "), ...rest], { cwd: folder, env });
  }

  /** Standard input stays open, so a command that waited on it would hang the test. */
  async function run(command: string, ...rest: string[]) {
    const child = launch(command, ...rest);
    const [stdout, stderr, [code]] = await Promise.all([
      text(child.stdout),
      text(child.stderr),
      once(child, "close"),
    ]);
    return { code, stdout, stderr };
  }

  return {
    worker,
    receiver,
    write,
    launch,
    run,
    /** The answer, with the exit code beside its members. */
    async json(command: string, ...rest: string[]) {
      const { code, stdout, stderr } = await run(command, ...rest, "--json");
      if (!stdout) throw new Error(`sluice ${command} exited with ${code}: ${stderr}`);
      return { code, ...JSON.parse(stdout) };
    },
    rows: async (query: string) => (await worker.sql(query)).results,
    async fireCron() {
      const response = await fetch(new URL("/cdn-cgi/local/scheduled", worker.url));
      if (!response.ok) throw new Error(await response.text());
    },
    async stop() {
      await worker.stop();
      outside.stop();
      rmSync(folder, { recursive: true });
    },
  };
}

export function ndjson(items: readonly object[]): string {
  return items.map((item) => `${JSON.stringify(item)}\n`).join("");
}
