import { OpenAPIHono } from "@hono/zod-openapi";
import { HTTPException } from "hono/http-exception";
import type { z } from "zod";
import { messageOf, refuse, shorten } from "../base/errors.ts";
import { createConsole } from "../console/app.ts";
import type { Config } from "../define/config.ts";
import { ADMIN_AUTH, authorize, present } from "../senders/authorize.ts";
import type { App, AppEnv } from "./app.ts";
import { addBasePath, noSuchRoute, pathWithin } from "./base-path.ts";
import { problem } from "./problem.ts";
import { addAdminRoutes, isChange } from "./routes/admin.ts";
import { addIngestRoute } from "./routes/ingest.ts";
import { addMonitoringRoutes } from "./routes/monitoring.ts";
import { addOpenApiRoute } from "./routes/openapi.ts";
import { addReceiptRoute } from "./routes/receipt.ts";

const CALL_FAILED = "The call failed. `sluice doctor` or the Worker's log has the cause.";

export function createApp(config: Config): App {
  const app = new OpenAPIHono<AppEnv>({
    getPath: (request) => pathWithin(config.basePath, request),
    defaultHook: (result) => (result.success ? undefined : invalid(result.error)),
  });

  if (config.basePath) app.use(addBasePath(config.basePath));

  // By prefix and ahead of every route, so that no admin route can be added without it.
  for (const path of ["/v1/admin/*", "/metrics"]) {
    app.use(path, async (c, next) => {
      const { context } = c.env;
      const verdict = await authorize(context, ADMIN_AUTH, present(context, c.req.raw));
      return verdict.ok ? next() : problem(verdict);
    });
  }

  addIngestRoute(app, config);
  addReceiptRoute(app, config);
  addMonitoringRoutes(app);
  addAdminRoutes(app);
  addOpenApiRoute(app, config);
  app.route("/console", createConsole());

  app.notFound(() => noSuchRoute(config.basePath));
  app.onError((error, c) => {
    if (error instanceof HTTPException) return problem(refuse("invalid_request", error.message));
    c.env.context.log({ event: "route_failed", method: c.req.method, reason: messageOf(error) });
    // D1 may commit and still throw, and an operator who repeats a resend makes a second call.
    const doubt = isChange(c.req) ? " A change may have been made even so: see the audit log." : "";
    return problem(refuse("unavailable", `${CALL_FAILED}${doubt}`));
  });
  return app;
}

function invalid({ issues }: z.ZodError): Response {
  const faults = issues.map(({ path, message }) => [path.join("."), message].filter(Boolean));
  return problem(refuse("invalid_request", shorten(faults.map((f) => f.join(": ")).join("; "))));
}
