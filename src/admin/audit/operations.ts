import { operation } from "../operation.ts";
import { auditPageSchema, auditQuerySchema, listAudit } from "./list-audit.ts";

export const AUDIT_OPERATIONS = [
  operation("GET /v1/admin/audit", {
    name: "listAudit",
    summary: "List operators' changes, newest first",
    query: auditQuerySchema,
    answer: [auditPageSchema, "A page of the audit log."],
    run: listAudit,
  }),
];
