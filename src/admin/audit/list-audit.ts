import { sql } from "drizzle-orm";
import { z } from "zod";
import { ok, type Result } from "../../base/errors.ts";
import { isoTime } from "../../base/time.ts";
import type { Context } from "../../engine/context.ts";
import { columnsExcept } from "../../platform/columns.ts";
import { audit } from "../../platform/schema/operations.ts";
import { everyDatabase } from "../../tenants/databases.ts";
import { databaseField, databaseOf } from "../databases.ts";
import { listingOf, mergePages } from "../merge-pages.ts";
import { pageFields, pageSchema } from "../page.ts";
import { AUDIT_ACTIONS } from "./change.ts";

export const auditQuerySchema = z.object(pageFields);

const auditEntrySchema = z.object({
  at: z.iso.datetime(),
  actor: z.string(),
  action: z.string().describe(`One of: ${AUDIT_ACTIONS.join(", ")}.`),
  subject: z.string(),
  reason: z.string(),
  details: z.record(z.string(), z.unknown()),
  database: databaseField,
});

export const auditPageSchema = pageSchema({ entries: z.array(auditEntrySchema) });

export type AuditPage = z.infer<typeof auditPageSchema>;

/** Newest first. A change that touched several databases has an entry in each. */
export async function listAudit(
  context: Context,
  query: z.output<typeof auditQuerySchema>,
): Promise<Result<AuditPage>> {
  const merged = await mergePages(everyDatabase(context), query, async (own, after) => {
    const select = columnsExcept(audit).select(sql`
      FROM sluice_audit
      WHERE seq < ${after?.[0] ?? Number.MAX_SAFE_INTEGER}
      ORDER BY seq DESC
      LIMIT ${query.limit + 1}`);
    return listingOf(await own.db.all(select), query.limit, ({ seq, ...row }) => ({
      entry: { ...row, at: isoTime(row.at), ...databaseOf(own) },
      sortKey: [seq],
      rank: -row.at,
    }));
  });
  return merged.ok ? ok({ entries: merged.value.entries, ...merged.value.page }) : merged;
}
