import { existsSync } from "node:fs";
import { CommandError } from "../exit.ts";
import { readEnvFiles, type Variables } from "../files/env-file.ts";
import { findLocalServer } from "../project/local-server.ts";

const LOOPBACK = /^(?:localhost|127(?:\.\d+){3}|\[::1\]|0\.0\.0\.0)$/;

export interface DeploymentOptions {
  url?: string;
  envFile?: string;
}

/** A running Sluice, and the secrets that may be sent to it. */
export interface Deployment {
  /** With no slash at its end. */
  url: string;
  secrets: Variables;
}

/** The secrets of `sluice dev` go to the server that it started, and to no other. */
export function findDeployment({ url: given, envFile }: DeploymentOptions): Deployment {
  const local = findLocalServer();
  const address = given ?? local?.url;
  if (address === undefined) {
    throw new CommandError(
      "No local server has run in this folder or above. Start one with `npm start`, " +
        "or name a deployment with --url or SLUICE_URL.",
    );
  }
  const isLocal = local !== undefined && (!given || isSameServer(parseUrl(given), local.url));
  const href = isLocal ? localUrl(local.url, given) : parseUrl(address).href;
  const url = href.replace(/\/+$/, "");
  if (envFile === undefined) return { url, secrets: isLocal ? local.secrets : {} };
  if (!existsSync(envFile)) throw new CommandError(`There is no file ${envFile}.`);
  return { url, secrets: readEnvFiles([envFile]) };
}

function parseUrl(address: string): URL {
  const url = URL.parse(address);
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.search || url.hash) {
    throw new CommandError("Give the URL as https://HOST, with no user name, query or fragment.");
  }
  if (url.protocol === "http:" && !LOOPBACK.test(url.hostname)) {
    throw new CommandError(`Tokens would travel to ${url.host} unencrypted. Use https://.`);
  }
  return url;
}

function isSameServer(url: URL, localUrl: string): boolean {
  return LOOPBACK.test(url.hostname) && url.port === new URL(localUrl).port;
}

/** The recorded address has the base path that `sluice dev` found. A given one replaces it. */
function localUrl(recorded: string, given: string | undefined): string {
  const path = given ? parseUrl(given).pathname : "/";
  return path === "/" ? recorded : new URL(recorded).origin + path;
}
