import { type SQL, sql } from "drizzle-orm";
import { z } from "zod";
import { isoTime } from "../../base/time.ts";
import type { Statement } from "../../platform/database.ts";

/** As many characters as the console shows of a requestId. Fewer would match ids by chance. */
const MIN_PREFIX_CHARS = 8;

/** With more, the searcher has to give more of the id anyway. */
export const MAX_MATCHES = 20;

export const matchSchema = z.object({
  kind: z.enum(["request", "delivery", "replay"]),
  id: z.string(),
  source: z.string().nullable(),
  tenant: z.string().optional(),
  destination: z.string().nullable(),
  status: z.string(),
  createdAt: z.iso.datetime(),
});

export type Match = z.infer<typeof matchSchema>;
type MatchRow = Omit<Match, "createdAt" | "tenant"> & { createdAt: number; tenant: string | null };

/**
 * The requests, deliveries and replays whose id starts with a text, from a range of each index. The id
 * of a spooled request that repeated another stands for that one.
 */
export function selectMatches(text = ""): Statement<MatchRow> {
  const prefix = text.length >= MIN_PREFIX_CHARS ? text.toLowerCase() : null;
  // `~` sorts above every character of an id.
  const startingSo = (column: string): SQL => sql`
    WHERE ${sql.raw(column)} BETWEEN ${prefix} AND ${prefix} || '~'
    LIMIT ${MAX_MATCHES + 1}`;
  return sql`
    SELECT * FROM (
      SELECT 'request' AS kind, id, source, tenant, NULL AS destination, status,
        received_at AS createdAt
      FROM sluice_requests ${startingSo("id")}
    )
    UNION ALL
    SELECT 'request', id, source, tenant, NULL, status, received_at
    FROM sluice_requests
    WHERE id IN (SELECT request_id FROM sluice_aliases ${startingSo("sluice_aliases.id")})
    UNION ALL
    SELECT * FROM (
      SELECT 'delivery', key, source, tenant, destination, status, created_at
      FROM sluice_deliveries ${startingSo("key")}
    )
    UNION ALL
    SELECT * FROM (
      SELECT 'replay', id, scope ->> 'source', scope ->> 'tenant', NULL, status, created_at
      FROM sluice_replays ${startingSo("id")}
    )
    ORDER BY createdAt DESC
    LIMIT ${MAX_MATCHES + 1}`;
}

export function showMatch({ tenant, ...row }: MatchRow): Match {
  return { ...row, ...(tenant && { tenant }), createdAt: isoTime(row.createdAt) };
}

/** Newest first. A replay has a part in each of its databases, and is finished only if all are. */
export function joinMatches(matches: readonly Match[]): Match[] {
  const byId = Map.groupBy(matches, ({ kind, id }) => `${kind} ${id}`);
  return [...byId.values()]
    .map((parts) => parts.reduce((shown, next) => (shown.status === "finished" ? next : shown)))
    .sort((a, b) => b.createdAt.localeCompare(a.createdAt));
}
