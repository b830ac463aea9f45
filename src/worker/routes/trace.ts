import { createRoute } from "@hono/zod-openapi";
import { rowNameSchema } from "../../admin/rows/name-row.ts";
import { rowTraceSchema, traceRow } from "../../admin/rows/trace-row.ts";
import { trace, traceInputSchema, traceSchema } from "../../admin/trace/trace.ts";
import { type App, answers, tokens } from "../app.ts";
import { reply } from "../reply.ts";

const traceRoute = createRoute({
  method: "get",
  path: "/v1/admin/trace",
  operationId: "trace",
  summary: "Show every arrival of an event, of an entity's events, or of a request's items",
  security: tokens("adminToken"),
  request: { query: traceInputSchema },
  responses: answers(traceSchema, "A page of arrivals."),
});

const rowRoute = createRoute({
  method: "get",
  path: "/v1/admin/trace/row",
  operationId: "traceRow",
  summary: "Name the request that last wrote a row",
  security: tokens("adminToken"),
  request: { query: rowNameSchema },
  responses: answers(rowTraceSchema, "The row and its last writers."),
});

export function addTraceRoutes(app: App): void {
  app.openapi(traceRoute, async (c) => reply(await trace(c.env.context, c.req.valid("query"))));

  app.openapi(rowRoute, async (c) => reply(await traceRow(c.env.context, c.req.valid("query"))));
}
