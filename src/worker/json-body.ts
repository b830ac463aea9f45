import type { MiddlewareHandler } from "hono";
import { bodyLimit } from "hono/body-limit";
import type { z } from "zod";
import { refuse } from "../base/errors.ts";
import { MAX_D1_VALUE_BYTES } from "../base/limits.ts";
import { json } from "./app.ts";
import { problem } from "./problem.ts";

const limit = bodyLimit({
  maxSize: MAX_D1_VALUE_BYTES,
  onError: () => problem(refuse("too_large", `The limit is ${MAX_D1_VALUE_BYTES} bytes.`)),
});

/** `curl -d` calls every body a form. These routes take nothing but JSON, so the label can go. */
const relabel: MiddlewareHandler = (c, next) => {
  const headers = new Headers(c.req.raw.headers);
  headers.set("content-type", "application/json");
  c.req.raw = new Request(c.req.raw, { headers });
  return next();
};

/** The `middleware` of a route with a `jsonBody`. */
export const readsJson: MiddlewareHandler[] = [limit, relabel];

export function jsonBody<Schema extends z.ZodType>(
  schema: Schema,
): ReturnType<typeof json<Schema>> & { required: true } {
  return { ...json(schema, "Read as JSON, whatever its Content-Type."), required: true };
}
