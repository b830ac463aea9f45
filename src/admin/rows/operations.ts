import { operation } from "../operation.ts";
import { rowNameSchema } from "./name-row.ts";
import { resetStamp, resetStampSchema, stampResetSchema } from "./reset-stamp.ts";
import { rowTraceSchema, traceRow } from "./trace-row.ts";

export const ROW_OPERATIONS = [
  operation("GET /v1/admin/trace/row", {
    name: "traceRow",
    summary: "Name the request that last wrote a row",
    query: rowNameSchema,
    answer: [rowTraceSchema, "The row and its last writers."],
    run: traceRow,
  }),
  operation("POST /v1/admin/rows/reset-stamp", {
    name: "resetStamp",
    summary: "Clear a row's stamp and tombstone, so that the next write to it applies",
    body: resetStampSchema,
    answer: [stampResetSchema, "What was cleared."],
    run: resetStamp,
  }),
];
