import { sql } from "drizzle-orm";
import { columnsExcept, type RowOf } from "./columns.ts";
import type { Database, Statement } from "./database.ts";
import { placements } from "./schema/tenants.ts";

const STORED = columnsExcept(placements);
const NEW = columnsExcept(placements, ["seq"]);

/** Rows in one read or write. */
export const PLACEMENTS_PER_CALL = 10_000;

export type Placement = RowOf<typeof NEW>;

/** A tenant, or a source without tenants. Each lives whole in one database. */
export type Resident = Pick<Placement, "kind" | "name">;

export function residentOf(request: { source: string; tenant: string | null }): Resident {
  const { source, tenant } = request;
  return tenant === null ? { kind: "source", name: source } : { kind: "tenant", name: tenant };
}

export function keyOfResident({ kind, name }: Resident): string {
  return `${kind} ${name}`;
}

/** The rows after one, in the order in which they were made. */
export async function readPlacements(db: Database, afterSeq = 0): Promise<RowOf<typeof STORED>[]> {
  const page = await db.all(
    STORED.select(sql`
      FROM sluice_placements
      WHERE seq > ${afterSeq}
      ORDER BY seq
      LIMIT ${PLACEMENTS_PER_CALL}`),
  );
  const last = page[PLACEMENTS_PER_CALL - 1];
  return last ? page.concat(await readPlacements(db, last.seq)) : page;
}

export function insertPlacements(rows: readonly Placement[]): Statement {
  return NEW.insert(rows, sql`DO NOTHING`);
}

export function selectPlacement({ kind, name }: Resident): Statement<Placement> {
  return NEW.select(sql`
    FROM sluice_placements
    WHERE kind = ${kind} AND name = ${name}
    ORDER BY seq
    LIMIT 1`);
}

/** For the first database. It keeps the placement that there is. */
export function claimPlacement(placement: Placement): Statement {
  return sql`
    INSERT INTO sluice_placements (kind, name, database)
    SELECT ${placement.kind}, ${placement.name}, ${placement.database}
    WHERE NOT EXISTS (${selectPlacement(placement)})`;
}

/** Returns a row if a source has ever had a request here. Its counters outlive retention. */
export function selectIfUsed(source: string): Statement {
  return sql`
    SELECT 1
    WHERE EXISTS (SELECT 1 FROM sluice_requests WHERE source = ${source})
      OR EXISTS (
        SELECT 1 FROM sluice_counters
        WHERE kind = 'source' AND name = ${source} AND counter = 'attempts'
      )`;
}
