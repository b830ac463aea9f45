import { operation } from "../operation.ts";
import { trace, traceInputSchema, traceSchema } from "./trace.ts";

export const TRACE_OPERATIONS = [
  operation("GET /v1/admin/trace", {
    name: "trace",
    summary: "Show every arrival of an event, of an entity's events, or of a request's items",
    query: traceInputSchema,
    answer: [traceSchema, "A page of arrivals."],
    run: trace,
  }),
];
