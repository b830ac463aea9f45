import { sql } from "drizzle-orm";
import { z } from "zod";
import { ok, type Result } from "../../base/errors.ts";
import type { Context } from "../../engine/context.ts";
import { isOfTenant } from "../../inbox/find-requests.ts";
import { databasesFor } from "../databases.ts";
import { listingOf, mergePages } from "../merge-pages.ts";
import { nameSchema, pageFields, pageSchema, tenantSchema } from "../page.ts";
import { KEY, keySchema, showKey } from "./keys.ts";

export const keyQuerySchema = z.object({
  source: nameSchema.optional(),
  tenant: tenantSchema.optional(),
  ...pageFields,
});

export const keyPageSchema = pageSchema({ keys: z.array(keySchema) });

/** Newest first. */
export async function listKeys(
  context: Context,
  query: z.output<typeof keyQuerySchema>,
): Promise<Result<z.infer<typeof keyPageSchema>>> {
  const { source, tenant, limit } = query;
  const databases = await databasesFor(context, query);
  if (!databases.ok) return databases;
  const merged = await mergePages(databases.value, query, async (own, after) => {
    const select = KEY.select(sql`
      FROM sluice_keys
      WHERE seq < ${after?.[0] ?? Number.MAX_SAFE_INTEGER}
        AND ${source === undefined ? sql`true` : sql`source = ${source}`}
        AND ${isOfTenant(tenant)}
      ORDER BY seq DESC
      LIMIT ${limit + 1}`);
    return listingOf(await own.db.all(select), limit, (key) => ({
      entry: showKey(own, key),
      sortKey: [key.seq],
      rank: -key.createdAt,
    }));
  });
  return merged.ok ? ok({ keys: merged.value.entries, ...merged.value.page }) : merged;
}
