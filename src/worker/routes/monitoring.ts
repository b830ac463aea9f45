import { createRoute } from "@hono/zod-openapi";
import { z } from "zod";
import { health, healthSchema } from "../../monitor/health.ts";
import { metrics } from "../../monitor/metrics.ts";
import { type App, json } from "../app.ts";
import { problemResponse } from "../problem.ts";

const NO_STORE = { "cache-control": "no-store" };

const healthRoute = createRoute({
  method: "get",
  path: "/health",
  operationId: "getHealth",
  summary: "Tell an outside monitor whether work is moving",
  security: [],
  responses: {
    200: json(healthSchema, "All is well."),
    503: json(healthSchema, "The sweep has stopped, work is stuck, or D1 or the bucket is away."),
  },
});

const metricsRoute = createRoute({
  method: "get",
  path: "/metrics",
  operationId: "getMetrics",
  summary: "Give Prometheus the figures of every source and destination",
  security: [{ adminToken: [] }],
  responses: {
    200: {
      description: "Prometheus's text format, version 0.0.4.",
      content: { "text/plain": { schema: z.string() } },
    },
    ...problemResponse,
  },
});

export function addMonitoringRoutes(app: App): void {
  app.openapi(healthRoute, async (c) => {
    const report = await health(c.env.context);
    return c.json(report, report.status === "ok" ? 200 : 503, NO_STORE);
  });

  app.openapi(metricsRoute, async (c) => {
    const headers = { ...NO_STORE, "content-type": "text/plain; version=0.0.4; charset=utf-8" };
    return c.text(await metrics(c.env.context), 200, headers);
  });
}
