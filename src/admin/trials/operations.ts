import { z } from "zod";
import { MAX_EXPORT_ITEMS } from "../../base/limits.ts";
import { operation } from "../operation.ts";
import { tenantSchema } from "../page.ts";
import { rangeSchema } from "./compare-rows.ts";
import { MAX_PREVIEW_ITEMS, preview, previewSchema } from "./preview.ts";
import { reconcile, reconciliationSchema } from "./reconcile.ts";

const tenantField = {
  tenant: tenantSchema.optional().describe("Whose body it is. Required if the source has tenants."),
};

export const TRIAL_OPERATIONS = [
  operation("POST /v1/admin/sources/{source}/preview", {
    name: "preview",
    summary: "Show what a body would do to today's tables, and write nothing",
    description:
      `Takes up to ${MAX_PREVIEW_ITEMS} items. It cannot foresee what only a write shows: ` +
      "a CHECK, a foreign key, a second unique index or a trigger.",
    params: z.object({ source: z.string() }),
    query: z.object(tenantField),
    body: "raw",
    answer: [previewSchema, "Each item's outcome, rows and calls."],
    run: preview,
  }),
  operation("POST /v1/admin/sources/{source}/reconcile", {
    name: "reconcile",
    summary: "Compare the tables with the sender's own export, and write nothing",
    description: `Takes up to ${MAX_EXPORT_ITEMS} items.`,
    params: z.object({ source: z.string() }),
    query: rangeSchema.extend(tenantField),
    body: "raw",
    answer: [reconciliationSchema, "The rows that are missing, differing or extra."],
    run: reconcile,
  }),
];
