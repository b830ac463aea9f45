import { sql } from "drizzle-orm";
import { withTenant } from "../formats/tenant.ts";
import type { Subject } from "./counters.ts";
import type { Statement } from "./database.ts";

/** A source that is paused for one tenant is stored under a name of its own. */
export function pauseName(source: string, tenant: string | null | undefined): string {
  return withTenant(source, tenant);
}

/** `paused` is what `selectPaused` gave for sources. */
export function isPaused(
  paused: readonly { name: string }[],
  { source, tenant }: { source: string; tenant: string | null },
): boolean {
  return paused.some(({ name }) => name === source || name === pauseName(source, tenant));
}

/** The same, of a row of `sluice_requests`. */
export const IS_PAUSED = sql.raw(`EXISTS (
  SELECT 1 FROM sluice_pauses AS pause
  WHERE pause.kind = 'source' AND pause.name IN (source, tenant || char(10) || source)
)`);

/** The tenants for which a source is paused by name. */
export function pausedTenantsOf(paused: readonly { name: string }[], source: string): string[] {
  const ending = `\n${source}`;
  return paused.flatMap(({ name }) => (name.endsWith(ending) ? name.slice(0, -ending.length) : []));
}

/** Of a row of `sluice_requests`, whether or not its whole source is paused too. */
export const IS_TENANT_PAUSED = sql.raw(`(tenant IS NOT NULL AND EXISTS (
  SELECT 1 FROM sluice_pauses AS pause
  WHERE pause.kind = 'source' AND pause.name = tenant || char(10) || source
))`);

export function selectPaused(kind: Subject["kind"]): Statement<{ name: string; pausedAt: number }> {
  return sql`
    SELECT name, paused_at AS pausedAt
    FROM sluice_pauses
    WHERE kind = ${kind}`;
}

export function insertPause({ kind, name }: Subject, now: number): Statement {
  return sql`
    INSERT INTO sluice_pauses (kind, name, paused_at)
    VALUES (${kind}, ${name}, ${now})
    ON CONFLICT DO NOTHING`;
}

export function deletePause({ kind, name }: Subject): Statement {
  return sql`DELETE FROM sluice_pauses WHERE kind = ${kind} AND name = ${name}`;
}
