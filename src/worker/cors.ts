import type { Context, MiddlewareHandler } from "hono";
import { cors } from "hono/cors";
import { DAY_MS, SECOND_MS } from "../base/time.ts";
import type { Source } from "../define/source.ts";

/** Lets pages call a route, if a source that the request may be for lists their origin. */
export function allowBrowsers(
  method: string,
  sourcesOf: (c: Context) => readonly (Source | undefined)[],
): MiddlewareHandler {
  const allow = cors({
    origin: (origin) => origin,
    allowMethods: [method],
    exposeHeaders: ["Location", "Idempotent-Replayed", "Retry-After"],
    maxAge: DAY_MS / SECOND_MS,
  });
  return (c, next) => {
    const origin = c.req.header("origin");
    const isListed =
      origin &&
      sourcesOf(c).some((source) => source?.cors === "*" || source?.cors?.includes(origin));
    // Any other OPTIONS may be a sender's handshake.
    const isOwn = c.req.method !== "OPTIONS" || c.req.header("access-control-request-method");
    return isListed && isOwn ? allow(c, next) : next();
  };
}
