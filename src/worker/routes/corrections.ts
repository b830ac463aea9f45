import { createRoute } from "@hono/zod-openapi";
import { changeSchema } from "../../admin/audit/change.ts";
import {
  discardedSchema,
  discardGroup,
  discardGroupSchema,
  discardItem,
  discardRequest,
} from "../../admin/dead-letters/discard.ts";
import {
  resendGroup,
  resendGroupSchema,
  resentSchema,
} from "../../admin/dead-letters/resend-group.ts";
import { deliveryKeySchema, fullDeliverySchema } from "../../admin/deliveries/list-deliveries.ts";
import { repairDelivery } from "../../admin/deliveries/repair-delivery.ts";
import { itemRefSchema, requestRefSchema } from "../../admin/requests/read-payload.ts";
import { resubmit, resubmitSchema } from "../../admin/requests/resubmit.ts";
import { resetStamp, resetStampSchema, stampResetSchema } from "../../admin/rows/reset-stamp.ts";
import { pause, pauseSchema, pauseStateSchema, resume } from "../../admin/sources/pause.ts";
import { requestSchema } from "../../inbox/receipt.ts";
import { type App, answers, tokens } from "../app.ts";
import { jsonBody, readsJson } from "../json-body.ts";
import { reply } from "../reply.ts";

const POST = { method: "post", security: tokens("adminToken"), middleware: readsJson } as const;

const resubmitRoute = createRoute({
  ...POST,
  path: "/v1/admin/requests/{requestId}/items/{index}/resubmit",
  operationId: "resubmitItem",
  summary: "Run a rejected item again in its original place, with or without edits",
  request: {
    params: itemRefSchema,
    body: jsonBody(resubmitSchema.omit({ requestId: true, index: true })),
  },
  responses: answers(requestSchema, "Its request, queued again."),
});

const discardItemRoute = createRoute({
  ...POST,
  path: "/v1/admin/requests/{requestId}/items/{index}/discard",
  operationId: "discardItem",
  summary: "Give up on a rejected item",
  request: { params: itemRefSchema, body: jsonBody(changeSchema) },
  responses: answers(discardedSchema, "It is no longer a dead letter."),
});

const discardRequestRoute = createRoute({
  ...POST,
  path: "/v1/admin/requests/{requestId}/discard",
  operationId: "discardRequest",
  summary: "Give up on a dead request",
  request: { params: requestRefSchema, body: jsonBody(changeSchema) },
  responses: answers(discardedSchema, "It is no longer a dead letter."),
});

const discardGroupRoute = createRoute({
  ...POST,
  path: "/v1/admin/dead-letters/discard",
  operationId: "discardDeadLetters",
  summary: "Give up on the dead letters of one group",
  request: { body: jsonBody(discardGroupSchema) },
  responses: answers(discardedSchema, "How many were discarded."),
});

const resendGroupRoute = createRoute({
  ...POST,
  path: "/v1/admin/dead-letters/resend",
  operationId: "resendDeadLetters",
  summary: "Call again for each delivery of one group",
  request: { body: jsonBody(resendGroupSchema) },
  responses: answers(resentSchema, "How many were queued again."),
});

const resetStampRoute = createRoute({
  ...POST,
  path: "/v1/admin/rows/reset-stamp",
  operationId: "resetStamp",
  summary: "Clear a row's stamp and tombstone, so that the next write to it applies",
  request: { body: jsonBody(resetStampSchema) },
  responses: answers(stampResetSchema, "What was cleared."),
});

const DELIVERY_REPAIRS = [
  ["resend", "resend", "resendDelivery", "Call again, with the same key and bytes"],
  ["markDelivered", "mark-delivered", "markDelivered", "Record that a delivery did arrive"],
  ["discard", "discard", "discardDelivery", "Give up on a delivery"],
] as const;

const SWITCHES = [
  [pause, "pause", "Stop processing a source, or calling a destination"],
  [resume, "resume", "Lift a pause"],
] as const;

export function addCorrectionRoutes(app: App): void {
  app.openapi(resubmitRoute, async ({ env, req }) =>
    reply(await resubmit(env.context, { ...req.valid("json"), ...req.valid("param") })),
  );
  app.openapi(discardItemRoute, async ({ env, req }) =>
    reply(await discardItem(env.context, { ...req.valid("json"), ...req.valid("param") })),
  );
  app.openapi(discardRequestRoute, async ({ env, req }) =>
    reply(await discardRequest(env.context, { ...req.valid("json"), ...req.valid("param") })),
  );
  app.openapi(discardGroupRoute, async ({ env, req }) =>
    reply(await discardGroup(env.context, req.valid("json"))),
  );
  app.openapi(resendGroupRoute, async ({ env, req }) =>
    reply(await resendGroup(env.context, req.valid("json"))),
  );
  app.openapi(resetStampRoute, async ({ env, req }) =>
    reply(await resetStamp(env.context, req.valid("json"))),
  );

  for (const [repair, verb, operationId, summary] of DELIVERY_REPAIRS) {
    const route = createRoute({
      ...POST,
      path: `/v1/admin/deliveries/{key}/${verb}`,
      operationId,
      summary,
      request: { params: deliveryKeySchema, body: jsonBody(changeSchema) },
      responses: answers(fullDeliverySchema, "The delivery."),
    });
    app.openapi(route, async ({ env, req }) => {
      const input = { ...req.valid("json"), ...req.valid("param"), repair };
      return reply(await repairDelivery(env.context, input));
    });
  }

  for (const [operation, verb, summary] of SWITCHES) {
    const route = createRoute({
      ...POST,
      path: `/v1/admin/${verb}`,
      operationId: verb,
      summary,
      request: { body: jsonBody(pauseSchema) },
      responses: answers(pauseStateSchema, "How it now stands."),
    });
    app.openapi(route, async ({ env, req }) =>
      reply(await operation(env.context, req.valid("json"))),
    );
  }
}
