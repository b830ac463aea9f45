import { z } from "zod";
import { operation } from "../operation.ts";
import { listRequests, requestPageSchema, requestQuerySchema } from "./list-requests.ts";
import { getItem, itemSchema } from "./read-item.ts";
import { downloadPayload, itemRefSchema, requestRefSchema } from "./read-payload.ts";
import { resubmit, resubmitSchema, resubmittedSchema } from "./resubmit.ts";

export const REQUEST_OPERATIONS = [
  operation("GET /v1/admin/requests", {
    name: "listRequests",
    summary: "List requests, newest first",
    query: requestQuerySchema,
    answer: [requestPageSchema, "A page of requests."],
    run: listRequests,
  }),
  operation("GET /v1/admin/requests/{requestId}/payload", {
    name: "getPayload",
    summary: "Download a request's stored payload",
    params: requestRefSchema,
    responses: {
      200: {
        description: "The payload, inflated and in UTF-8.",
        content: {
          "application/json": { schema: z.unknown() },
          "application/x-ndjson": { schema: z.string() },
          "text/csv": { schema: z.string() },
          "application/x-www-form-urlencoded": { schema: z.string() },
          "multipart/form-data": { schema: z.string() },
        },
      },
    },
    run: downloadPayload,
  }),
  operation("GET /v1/admin/requests/{requestId}/items/{index}", {
    name: "getItem",
    summary: "Show one item's text and outcome",
    params: itemRefSchema,
    answer: [itemSchema, "The item."],
    run: getItem,
  }),
  operation("POST /v1/admin/requests/{requestId}/items/{index}/resubmit", {
    name: "resubmitItem",
    summary: "Run a rejected item again in its original place, with or without edits",
    params: itemRefSchema,
    body: resubmitSchema.omit({ requestId: true, index: true }),
    answer: [resubmittedSchema, "Its request, queued again unless this is a dry run."],
    run: resubmit,
  }),
];
