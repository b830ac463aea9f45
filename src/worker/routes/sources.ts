import { createRoute } from "@hono/zod-openapi";
import { z } from "zod";
import { describeSources, sourcesSchema } from "../../admin/sources/describe-sources.ts";
import { rangeSchema } from "../../admin/trials/compare-rows.ts";
import { MAX_PREVIEW_ITEMS, preview, previewSchema } from "../../admin/trials/preview.ts";
import { MAX_EXPORT_ITEMS, reconcile, reconciliationSchema } from "../../admin/trials/reconcile.ts";
import { type App, answers, tokens } from "../app.ts";
import { reply } from "../reply.ts";

const params = z.object({ source: z.string() });

/** These schemas are not zod's, so no validator reads the body and every form of it gets through. */
const anyBody = {
  description: "Any body that the source's ingest URL takes.",
  required: true,
  content: { "application/json": { schema: {} }, "application/x-ndjson": { schema: {} } },
};

const sourcesRoute = createRoute({
  method: "get",
  path: "/v1/admin/sources",
  operationId: "listSources",
  summary: "Describe the sources, destinations and targets of the deployed code",
  security: tokens("adminToken"),
  responses: answers(sourcesSchema, "What the code declares."),
});

const previewRoute = createRoute({
  method: "post",
  path: "/v1/admin/sources/{source}/preview",
  operationId: "preview",
  summary: "Show what a body would do to today's tables, and write nothing",
  description:
    `Takes up to ${MAX_PREVIEW_ITEMS} items. It cannot foresee what only a write shows: ` +
    "a CHECK, a foreign key, a second unique index or a trigger.",
  security: tokens("adminToken"),
  request: { params, body: anyBody },
  responses: answers(previewSchema, "Each item's outcome, rows and calls."),
});

const reconcileRoute = createRoute({
  method: "post",
  path: "/v1/admin/sources/{source}/reconcile",
  operationId: "reconcile",
  summary: "Compare the tables with the sender's own export, and write nothing",
  description: `Takes up to ${MAX_EXPORT_ITEMS} items.`,
  security: tokens("adminToken"),
  request: { params, query: rangeSchema, body: anyBody },
  responses: answers(reconciliationSchema, "The rows that are missing, differing or extra."),
});

export function addSourceRoutes(app: App): void {
  app.openapi(sourcesRoute, (c) => c.json(describeSources(c.env.context), 200));

  app.openapi(previewRoute, async (c) =>
    reply(await preview(c.env.context, { ...c.req.valid("param"), request: c.req.raw })),
  );

  app.openapi(reconcileRoute, async (c) => {
    const input = { ...c.req.valid("param"), ...c.req.valid("query"), request: c.req.raw };
    return reply(await reconcile(c.env.context, input));
  });
}
