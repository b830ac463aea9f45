import { ok, refuse } from "../../base/errors.ts";
import { isWhole, statusOrOutage } from "../../monitor/outage-status.ts";
import { statusSchema } from "../../monitor/status-schema.ts";
import { operation } from "../operation.ts";
import { describeSources, sourcesSchema } from "./describe-sources.ts";
import { pause, pauseSchema, pauseStateSchema, resume, subjectChangeSchema } from "./pause.ts";
import { triedSchema, tryNow } from "./try-now.ts";

export const SOURCE_OPERATIONS = [
  operation("GET /v1/admin/status", {
    name: "getStatus",
    summary: "Show firing alerts, and how every source and destination stands",
    description:
      "While D1 is away the answer is 503. With a bucket, that problem document also has `at`, " +
      "`allIsWell`, `health`, `concerns` and `spool`.",
    answer: [statusSchema, "The status."],
    async run(context) {
      const status = await statusOrOutage(context);
      if (isWhole(status)) return ok(status);
      const detail = status.concerns.map(({ summary }) => summary).join(" ");
      return { ...refuse("unavailable", detail), members: status };
    },
  }),
  operation("GET /v1/admin/sources", {
    name: "listSources",
    summary: "Describe the sources, destinations and targets of the deployed code",
    answer: [sourcesSchema, "What the code declares."],
    // It changes only with a deploy, so it goes without the `no-store` of other answers.
    run: async (context) => ok(Response.json(describeSources(context))),
  }),
  operation("POST /v1/admin/pause", {
    name: "pause",
    summary: "Stop processing a source, or calling a destination",
    body: pauseSchema,
    answer: [pauseStateSchema, "How it now stands."],
    run: pause,
  }),
  operation("POST /v1/admin/resume", {
    name: "resume",
    summary: "Lift a pause",
    body: pauseSchema,
    answer: [pauseStateSchema, "How it now stands."],
    run: resume,
  }),
  operation("POST /v1/admin/try-now", {
    name: "tryNow",
    summary: "End a back-off, and bring retrying requests or deliveries forward",
    body: subjectChangeSchema,
    answer: [triedSchema, "How many are now due."],
    run: tryNow,
  }),
];
