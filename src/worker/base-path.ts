import type { MiddlewareHandler } from "hono";
import { getPathNoStrict } from "hono/utils/url";
import { refuse } from "../base/errors.ts";
import { problem } from "./problem.ts";

// Routes and pages know nothing of `basePath`. As behind a reverse proxy, it is taken off the path
// that is routed, and put on each path in the answer. The request keeps its URL, which may be signed.

const ADDRESS_ATTRIBUTES = ["href", "src", "action", "formaction"];

/** The path to route. Outside `basePath` it is one that no route has. */
export function pathWithin(basePath: string, request: Request): string {
  const path = getPathNoStrict(request);
  return path.startsWith(`${basePath}/`) ? path.slice(basePath.length) : "/";
}

export function addBasePath(basePath: string): MiddlewareHandler {
  const prefixed = (address: string): string => address.replace(/^\/(?!\/)/, `${basePath}/`);
  return async (c, next) => {
    await next();
    const { headers } = c.res;
    const location = headers.get("location");
    if (location) headers.set("location", prefixed(location));
    const cookie = headers.get("set-cookie");
    if (cookie) headers.set("set-cookie", cookie.replace("; Path=", `; Path=${basePath}`));
    if (!headers.get("content-type")?.startsWith("text/html")) return;
    const rewriter = new HTMLRewriter();
    for (const name of ADDRESS_ATTRIBUTES) {
      rewriter.on(`[${name}]`, {
        element: (tag) => void tag.setAttribute(name, prefixed(tag.getAttribute(name) ?? "")),
      });
    }
    c.res = rewriter.transform(c.res);
  };
}

/** `sluice dev` learns the base path from the link. */
export function noSuchRoute(basePath: string): Response {
  const index = `${basePath}/openapi.json`;
  const link = `<${index}>; rel="service-desc"`;
  return problem(refuse("not_found", `No such route. ${index} lists them all.`), { link });
}
