import { operation } from "../operation.ts";
import { liftErasure, liftedSchema, liftSchema } from "./lift-erasure.ts";
import {
  erasurePageSchema,
  erasureQuerySchema,
  erasureRefSchema,
  erasureSchema,
  getErasure,
  listErasures,
} from "./show-erasures.ts";
import { startErasure, startErasureSchema, startedErasureSchema } from "./start-erasure.ts";

export const ERASURE_OPERATIONS = [
  operation("POST /v1/admin/erasures", {
    name: "startErasure",
    summary: "Erase the data of some subjects, or preview that",
    body: startErasureSchema,
    answer: [startedErasureSchema, "A dry run: nothing has changed."],
    accepted: { description: "The erasure runs in the background.", when: ({ dryRun }) => !dryRun },
    run: startErasure,
  }),
  operation("GET /v1/admin/erasures", {
    name: "listErasures",
    summary: "List erasures, newest first",
    query: erasureQuerySchema,
    answer: [erasurePageSchema, "A page of erasures."],
    run: listErasures,
  }),
  operation("GET /v1/admin/erasures/{erasureId}", {
    name: "getErasure",
    summary: "Show an erasure's progress and counts",
    params: erasureRefSchema,
    answer: [erasureSchema, "The erasure."],
    run: getErasure,
  }),
  operation("POST /v1/admin/erasures/lift", {
    name: "liftErasure",
    summary: "Store new items about erased subjects in full again",
    body: liftSchema,
    answer: [liftedSchema, "How many subjects that concerned."],
    run: liftErasure,
  }),
];
