import { z } from "zod";
import { ok, type Result } from "../../core/errors.ts";
import { isoTime } from "../../core/time.ts";
import { selectAuditRows } from "../../store/audit.ts";
import type { Context } from "../context.ts";
import { AUDIT_ACTIONS } from "../correct/change.ts";
import { nextCursorSchema, pageFields, pageOf } from "./page.ts";

export const auditQuerySchema = z.object(pageFields);

const auditEntrySchema = z.object({
  at: z.iso.datetime(),
  actor: z.string(),
  action: z.string().describe(`One of: ${AUDIT_ACTIONS.join(", ")}.`),
  subject: z.string(),
  reason: z.string(),
  details: z.record(z.string(), z.unknown()),
});

export const auditPageSchema = z.object({
  entries: z.array(auditEntrySchema),
  nextCursor: nextCursorSchema,
});

export type AuditPage = z.infer<typeof auditPageSchema>;

/** Newest first. */
export async function listAudit(
  { db }: Context,
  { cursor, limit }: z.output<typeof auditQuerySchema>,
): Promise<Result<AuditPage>> {
  const found = await db.all(selectAuditRows(cursor?.[0] ?? Number.MAX_SAFE_INTEGER, limit + 1));
  const { rows, nextCursor } = pageOf(found, limit, ({ seq }) => [seq]);
  const entries = rows.map(({ at, actor, action, subject, reason, details }) => ({
    at: isoTime(at),
    actor,
    action,
    subject,
    reason,
    details: JSON.parse(details),
  }));
  return ok({ entries, nextCursor });
}
