import { z } from "zod";
import { ok, type Result } from "../../base/errors.ts";
import { isoTime } from "../../base/time.ts";
import type { Context } from "../../engine/context.ts";
import { nextCursorSchema, pageFields, pageOf } from "../page.ts";
import { AUDIT_ACTIONS } from "./change.ts";
import { selectAuditRows } from "./sql.ts";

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
  const entries = rows.map(({ seq: _, ...row }) => ({ ...row, at: isoTime(row.at) }));
  return ok({ entries, nextCursor });
}
