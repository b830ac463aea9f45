import type { RouteConfig } from "@hono/zod-openapi";
import type { MiddlewareHandler } from "hono";
import { bodyLimit } from "hono/body-limit";
import type { Operation } from "../../admin/operation.ts";
import { OPERATIONS } from "../../admin/operations.ts";
import { refuse } from "../../base/errors.ts";
import { MAX_D1_VALUE_BYTES } from "../../base/limits.ts";
import { type App, json, tokens } from "../app.ts";
import { problem, problemResponse } from "../problem.ts";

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

/** These schemas are not zod's, so no validator reads the body, and `run` gets it untouched. */
const RAW_BODY = {
  description: "Any body that the source's ingest URL takes.",
  content: {
    "application/json": { schema: {} },
    "application/x-ndjson": { schema: {} },
    "text/csv": { schema: {} },
  },
};

export function addAdminRoutes(app: App): void {
  for (const operation of OPERATIONS) {
    app.openapi(routeOf(operation), async ({ env, req }) => {
      const valid = (part: string): object => req.valid(part as never);
      const body = operation.body === "raw" ? { request: req.raw } : valid("json");
      const input = { ...body, ...valid("query"), ...valid("param") };
      const result = await operation.run(env.context, input);
      if (!result.ok) return problem(result);
      if (result.value instanceof Response) return result.value;
      const status = operation.accepted?.when(input) ? 202 : 200;
      return Response.json(result.value, { status, headers: { "cache-control": "no-store" } });
    });
  }
}

/** Whether the call is to an operation that changes something. */
export function isChange({ method, path }: { method: string; path: string }): boolean {
  return OPERATIONS.some(({ route, body }) => {
    const pattern = new RegExp(`^${route.replace(/\{\w+\}/g, "[^/]+")}$`);
    return method === "POST" && body !== "raw" && pattern.test(`${method} ${path}`);
  });
}

function routeOf(operation: Operation): RouteConfig {
  const { name, summary, description, params, query, body, answer, accepted } = operation;
  const [method, path = ""] = operation.route.split(" ");
  const content =
    body === "raw" ? RAW_BODY : body && json(body, "Read as JSON, whatever its Content-Type.");
  return {
    method: method === "GET" ? "get" : "post",
    path,
    operationId: name,
    summary,
    description,
    security: tokens("adminToken"),
    middleware: body && body !== "raw" ? [limit, relabel] : [],
    request: { params, query, body: content && { ...content, required: true } },
    responses: {
      ...(answer && { 200: json(...answer) }),
      ...(answer && accepted && { 202: json(answer[0], accepted.description) }),
      ...operation.responses,
      ...problemResponse,
    },
  };
}
