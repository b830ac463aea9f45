import type { MiddlewareHandler } from "hono";
import { bodyLimit } from "hono/body-limit";
import { refuse } from "../base/errors.ts";
import { MAX_D1_VALUE_BYTES } from "../base/limits.ts";
import { problem } from "./problem.ts";

const limit = bodyLimit({
  maxSize: MAX_D1_VALUE_BYTES,
  onError: () => problem(refuse("too_large", `The limit is ${MAX_D1_VALUE_BYTES} bytes.`)),
});

/** `curl -d` labels every body as a form. These routes take only JSON, so ignore the label. */
const relabel: MiddlewareHandler = (c, next) => {
  const headers = new Headers(c.req.raw.headers);
  headers.set("content-type", "application/json");
  c.req.raw = new Request(c.req.raw, { headers });
  return next();
};

/** The `middleware` of a route that takes a JSON body. */
export const readsJson: MiddlewareHandler[] = [limit, relabel];
