import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { Webhook } from "standardwebhooks";
import type { TestProject } from "vitest/node";

declare module "vitest" {
  interface ProvidedContext {
    receiver: { origin: string; secret: string };
  }
}

const SECRET = `whsec_${btoa("the loopback receiver's signing key")}`;

/** With no cap, chance can use up all of a delivery's retries, and it is then rightly dead. */
const MAX_FAULTS_PER_KEY = 5;

/**
 * Serves a receiver on loopback for the tests in workerd, which cannot listen on a socket.
 * `/flaky/NAME` verifies and notes each call, then fails at random. `/calls/NAME` hands over the
 * notes. Each name has its own notes and its own sequence of faults.
 */
export default async function setUp(project: TestProject): Promise<() => void> {
  const receivers = new Map<string, { calls: Record<string, unknown>[]; random(): number }>();

  const server = createServer(async (request, response) => {
    const body = await text(request).catch(() => null);
    if (body === null) return;
    const [, route, name = ""] = request.url.split("/");
    if (!receivers.has(name)) receivers.set(name, { calls: [], random: seeded() });
    const { calls, random } = receivers.get(name);
    if (route === "calls") return response.end(JSON.stringify(calls.splice(0)));
    if (request.url === "/redirect") return response.writeHead(302, { location: "/login" }).end();
    if (request.url === "/endless") return answerEndlessly(response);
    if (route !== "flaky") return response.end("Please sign in.");

    const key = request.headers["idempotency-key"];
    const faults = calls.filter((call) => call.key === key && call.fate !== "accept").length;
    const roll = faults < MAX_FAULTS_PER_KEY ? random() : 1;
    const fate = roll < 0.015 ? "hang" : roll < 0.06 ? "reset" : roll < 0.2 ? "fail" : "accept";
    const { method, url } = request;
    calls.push({ key, method, url, body, fate, verified: isVerified(request, body) });
    if (fate === "reset") request.socket.resetAndDestroy();
    else if (fate === "fail") response.writeHead(500).end();
    else if (fate === "accept")
      response.end(JSON.stringify({ id: `crm-${url.split("/").at(-1)}` }));
  });
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  const { port } = server.address() as AddressInfo;
  project.provide("receiver", { origin: `http://127.0.0.1:${port}`, secret: SECRET });
  return () => server.close().closeAllConnections();
}

function seeded(): () => number {
  let seed = 1;
  return () => {
    seed = (seed * 48_271) % 2_147_483_647;
    return seed / 2_147_483_647;
  };
}

/** The library checks the timestamp against `Date.now`, so it is lent the clock of the test. */
function isVerified({ headers }: IncomingMessage, body: string): boolean {
  const realNow = Date.now;
  Date.now = () => Number(headers["x-test-now"]);
  try {
    new Webhook(SECRET).verify(body, headers as Record<string, string>);
    return true;
  } catch {
    return false;
  } finally {
    Date.now = realNow;
  }
}

function answerEndlessly(response: ServerResponse): void {
  const timer = setInterval(() => response.write("more ".repeat(100)), 1);
  response.on("close", () => clearInterval(timer));
}
