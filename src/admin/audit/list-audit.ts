import { sql } from "drizzle-orm";
import { z } from "zod";
import { ok, type Result } from "../../base/errors.ts";
import { isoTime } from "../../base/time.ts";
import type { Context } from "../../engine/context.ts";
import { columnsExcept } from "../../platform/columns.ts";
import { audit } from "../../platform/schema/operations.ts";
import { pageFields, pageOf, pageSchema } from "../page.ts";
import { AUDIT_ACTIONS } from "./change.ts";

export const auditQuerySchema = z.object(pageFields);

const auditEntrySchema = z.object({
  at: z.iso.datetime(),
  actor: z.string(),
  action: z.string().describe(`One of: ${AUDIT_ACTIONS.join(", ")}.`),
  subject: z.string(),
  reason: z.string(),
  details: z.record(z.string(), z.unknown()),
});

export const auditPageSchema = pageSchema({ entries: z.array(auditEntrySchema) });

export type AuditPage = z.infer<typeof auditPageSchema>;

/** Newest first. */
export async function listAudit(
  { db }: Context,
  { cursor, limit }: z.output<typeof auditQuerySchema>,
): Promise<Result<AuditPage>> {
  const select = columnsExcept(audit).select(sql`
    FROM sluice_audit
    WHERE seq < ${cursor?.[0] ?? Number.MAX_SAFE_INTEGER}
    ORDER BY seq DESC
    LIMIT ${limit + 1}`);
  const found = await db.all(select);
  const { rows, nextCursor } = pageOf(found, limit, ({ seq }) => [seq]);
  const entries = rows.map(({ seq: _, ...row }) => ({ ...row, at: isoTime(row.at) }));
  return ok({ entries, nextCursor });
}
