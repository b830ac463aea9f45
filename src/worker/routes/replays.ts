import { createRoute } from "@hono/zod-openapi";
import { changeSchema } from "../../admin/audit/change.ts";
import { cancelReplay } from "../../admin/replays/cancel-replay.ts";
import {
  getReplay,
  listReplays,
  replayPageSchema,
  replayQuerySchema,
  replayRefSchema,
  replaySchema,
} from "../../admin/replays/show-replays.ts";
import {
  startedReplaySchema,
  startReplay,
  startReplaySchema,
} from "../../admin/replays/start-replay.ts";
import { type App, answers, json, tokens } from "../app.ts";
import { jsonBody, readsJson } from "../json-body.ts";
import { reply } from "../reply.ts";

const security = tokens("adminToken");

const startRoute = createRoute({
  method: "post",
  path: "/v1/admin/replays",
  operationId: "startReplay",
  summary: "Retry dead letters or rebuild rows, or preview either",
  security,
  middleware: readsJson,
  request: { body: jsonBody(startReplaySchema) },
  responses: {
    ...answers(startedReplaySchema, "A dry run: nothing has changed."),
    202: json(startedReplaySchema, "The replay runs in the background."),
  },
});

const listRoute = createRoute({
  method: "get",
  path: "/v1/admin/replays",
  operationId: "listReplays",
  summary: "List replays, newest first",
  security,
  request: { query: replayQuerySchema },
  responses: answers(replayPageSchema, "A page of replays."),
});

const showRoute = createRoute({
  method: "get",
  path: "/v1/admin/replays/{replayId}",
  operationId: "getReplay",
  summary: "Show a replay's progress",
  security,
  request: { params: replayRefSchema },
  responses: answers(replaySchema, "The replay."),
});

const cancelRoute = createRoute({
  method: "post",
  path: "/v1/admin/replays/{replayId}/cancel",
  operationId: "cancelReplay",
  summary: "Stop a replay where it stands",
  security,
  middleware: readsJson,
  request: { params: replayRefSchema, body: jsonBody(changeSchema) },
  responses: answers(replaySchema, "The replay."),
});

export function addReplayRoutes(app: App): void {
  app.openapi(startRoute, async ({ env, req }) => {
    const input = req.valid("json");
    return reply(await startReplay(env.context, input), input.dryRun ? 200 : 202);
  });
  app.openapi(listRoute, async ({ env, req }) =>
    reply(await listReplays(env.context, req.valid("query"))),
  );
  app.openapi(showRoute, async ({ env, req }) =>
    reply(await getReplay(env.context, req.valid("param"))),
  );
  app.openapi(cancelRoute, async ({ env, req }) =>
    reply(await cancelReplay(env.context, { ...req.valid("json"), ...req.valid("param") })),
  );
}
