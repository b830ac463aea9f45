import { createRoute } from "@hono/zod-openapi";
import { checkupSchema, doctor, doctorInputSchema } from "../../admin/doctor/doctor.ts";
import { probeQueues, probeSchema } from "../../admin/doctor/probe-queues.ts";
import { ok } from "../../base/errors.ts";
import { type App, answers, tokens } from "../app.ts";
import { reply } from "../reply.ts";

const doctorRoute = createRoute({
  method: "get",
  path: "/v1/admin/doctor",
  operationId: "getCheckup",
  summary: "Check the migrations, targets, secrets, sweep and queues",
  security: tokens("adminToken"),
  request: { query: doctorInputSchema },
  responses: answers(checkupSchema, "Each finding, and how to mend it."),
});

const probeRoute = createRoute({
  method: "post",
  path: "/v1/admin/doctor/probes",
  operationId: "probeQueues",
  summary: "Send a test message through each queue",
  security: tokens("adminToken"),
  responses: answers(probeSchema, "The messages are on their way."),
});

export function addDoctorRoutes(app: App): void {
  app.openapi(doctorRoute, async (c) =>
    reply(ok(await doctor(c.env.context, c.req.valid("query")))),
  );

  app.openapi(probeRoute, async (c) => reply(await probeQueues(c.env.context)));
}
