import { createRoute } from "@hono/zod-openapi";
import { z } from "zod";
import { auditPageSchema, auditQuerySchema, listAudit } from "../../admin/audit/list-audit.ts";
import {
  deadLetterPageSchema,
  deadLetterQuerySchema,
  groupPageSchema,
  groupQuerySchema,
  listDeadLetterGroups,
  listDeadLetters,
} from "../../admin/dead-letters/list-dead-letters.ts";
import {
  deliveryKeySchema,
  deliveryPageSchema,
  deliveryQuerySchema,
  fullDeliverySchema,
  getDelivery,
  listDeliveries,
} from "../../admin/deliveries/list-deliveries.ts";
import {
  listRequests,
  requestPageSchema,
  requestQuerySchema,
} from "../../admin/requests/list-requests.ts";
import {
  getItem,
  getPayload,
  itemRefSchema,
  itemSchema,
  requestRefSchema,
} from "../../admin/requests/read-payload.ts";
import { type App, answers, tokens } from "../app.ts";
import { problem, problemResponse } from "../problem.ts";
import { reply } from "../reply.ts";

const GET = { method: "get", security: tokens("adminToken") } as const;

const requestsRoute = createRoute({
  ...GET,
  path: "/v1/admin/requests",
  operationId: "listRequests",
  summary: "List requests, newest first",
  request: { query: requestQuerySchema },
  responses: answers(requestPageSchema, "A page of requests."),
});

const payloadRoute = createRoute({
  ...GET,
  path: "/v1/admin/requests/{requestId}/payload",
  operationId: "getPayload",
  summary: "Download a request's stored payload",
  request: { params: requestRefSchema },
  responses: {
    200: {
      description: "The payload, inflated and in UTF-8.",
      content: {
        "application/json": { schema: z.unknown() },
        "application/x-ndjson": { schema: z.string() },
      },
    },
    ...problemResponse,
  },
});

const itemRoute = createRoute({
  ...GET,
  path: "/v1/admin/requests/{requestId}/items/{index}",
  operationId: "getItem",
  summary: "Show one item's text and outcome",
  request: { params: itemRefSchema },
  responses: answers(itemSchema, "The item."),
});

const groupsRoute = createRoute({
  ...GET,
  path: "/v1/admin/dead-letters",
  operationId: "listDeadLetterGroups",
  summary: "Group dead letters by cause, largest first",
  request: { query: groupQuerySchema },
  responses: answers(groupPageSchema, "A page of groups."),
});

const deadLettersRoute = createRoute({
  ...GET,
  path: "/v1/admin/dead-letters/entries",
  operationId: "listDeadLetters",
  summary: "List the dead letters of one group, oldest first",
  request: { query: deadLetterQuerySchema },
  responses: answers(deadLetterPageSchema, "A page of dead letters."),
});

const deliveriesRoute = createRoute({
  ...GET,
  path: "/v1/admin/deliveries",
  operationId: "listDeliveries",
  summary: "List deliveries, newest first",
  request: { query: deliveryQuerySchema },
  responses: answers(deliveryPageSchema, "A page of deliveries."),
});

const deliveryRoute = createRoute({
  ...GET,
  path: "/v1/admin/deliveries/{key}",
  operationId: "getDelivery",
  summary: "Show a delivery with its body",
  request: { params: deliveryKeySchema },
  responses: answers(fullDeliverySchema, "The delivery."),
});

const auditRoute = createRoute({
  ...GET,
  path: "/v1/admin/audit",
  operationId: "listAudit",
  summary: "List operators' changes, newest first",
  request: { query: auditQuerySchema },
  responses: answers(auditPageSchema, "A page of the audit log."),
});

export function addFindRoutes(app: App): void {
  app.openapi(requestsRoute, async ({ env, req }) =>
    reply(await listRequests(env.context, req.valid("query"))),
  );
  app.openapi(itemRoute, async ({ env, req }) =>
    reply(await getItem(env.context, req.valid("param"))),
  );
  app.openapi(groupsRoute, async ({ env, req }) =>
    reply(await listDeadLetterGroups(env.context, req.valid("query"))),
  );
  app.openapi(deadLettersRoute, async ({ env, req }) =>
    reply(await listDeadLetters(env.context, req.valid("query"))),
  );
  app.openapi(deliveriesRoute, async ({ env, req }) =>
    reply(await listDeliveries(env.context, req.valid("query"))),
  );
  app.openapi(deliveryRoute, async ({ env, req }) =>
    reply(await getDelivery(env.context, req.valid("param"))),
  );
  app.openapi(auditRoute, async ({ env, req }) =>
    reply(await listAudit(env.context, req.valid("query"))),
  );

  app.openapi(payloadRoute, async (c) => {
    const payload = await getPayload(c.env.context, c.req.valid("param"));
    if (!payload.ok) return problem(payload);
    const { text, contentType, fileName } = payload.value;
    return c.body(text, 200, {
      "content-type": `${contentType}; charset=utf-8`,
      "content-disposition": `attachment; filename="${fileName}"`,
      "x-content-type-options": "nosniff",
      "cache-control": "no-store",
    }) as never;
  });
}
