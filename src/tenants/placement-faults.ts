import { sql } from "drizzle-orm";
import { type Config, hasSeveralDatabases } from "../define/config.ts";
import type { Context } from "../engine/context.ts";
import type { Statement } from "../platform/database.ts";
import { OWN_NUMBER, wrongDatabase } from "../platform/identity.ts";
import { type Placement, type Resident, selectIfUsed } from "../platform/placements.ts";
import { everyDatabase } from "./databases.ts";
import { configuredHome } from "./placement.ts";

/** A disagreement between the configuration and where the data is. */
export interface PlacementFault {
  summary: string;
  /** Those that it concerns, if they are known. */
  residents: readonly Resident[];
}

interface PlacementFacts {
  /** The position that this database knows itself by. Null if it has never been used. */
  ownNumber: number | null;
  /** The highest that the directory has given out. */
  lastNumber: number | null;
}

export function selectPlacementFacts(): Statement<PlacementFacts> {
  return sql`
    SELECT
      ${OWN_NUMBER} AS ownNumber,
      (SELECT max(database) FROM sluice_placements) AS lastNumber`;
}

/** Those that have refused one of this invocation's calls, since another belongs in their place. */
export function wrongDatabases(context: Context): PlacementFault[] {
  return everyDatabase(context).flatMap(({ db }) =>
    db.refusal ? { summary: db.refusal, residents: [] } : [],
  );
}

/** The faults that one database knows of. With only one database, it makes no call. */
export async function findPlacementFaults(
  context: Context,
  facts: PlacementFacts | undefined,
): Promise<PlacementFault[]> {
  const { db, config, directory } = context;
  const { ownNumber = null, lastNumber = null } = facts ?? {};
  // Of several, such a database does not get this far.
  if ((ownNumber ?? db.number) !== db.number)
    return [{ summary: wrongDatabase(db), residents: [] }];
  if (db.number > 0) return [];
  const faults: PlacementFault[] = [];
  if ((lastNumber ?? 0) >= config.databases.bindings.length) {
    const summary =
      "Some sources or tenants live in a database that `databases.bindings` no longer has. " +
      `Put it back, at position ${(lastNumber ?? 0) + 1}.`;
    faults.push({ summary, residents: [] });
  }
  if (!hasSeveralDatabases(config)) return faults;

  await directory.readNewRows(db);
  const placements = [...directory.placements, ...(await unrecordedSources(context))];
  const misplaced = placements.filter((placement) => isMisplaced(config, placement));
  if (misplaced.length > 0) {
    const summary =
      `\`databases\` names another database for ${countOf(misplaced)} than the one with their ledger, ` +
      "where they stay. Make the option agree, since Sluice moves nobody.";
    faults.push({ summary, residents: misplaced });
  }
  const split = [...directory.splits.values()];
  if (split.length > 0) {
    const summary =
      `The data of ${countOf(split)} is in two databases, after a change to \`databases\`. ` +
      "Their repeats may have taken effect twice. See docs/tenants.md#changing-the-list.";
    faults.push({ summary, residents: split });
  }
  return faults;
}

/** A source that the first database served alone enters the directory only with its next request. */
async function unrecordedSources({ db, config, directory }: Context): Promise<Placement[]> {
  const unrecorded = Object.keys(config.databases.sources)
    .map((name): Placement => ({ kind: "source", name, database: 0 }))
    .filter((source) => directory.homeOf(source) === undefined);
  const used = await db.batch(unrecorded.map(({ name }) => selectIfUsed(name)));
  return unrecorded.filter((_, position) => used[position]?.length);
}

function isMisplaced(config: Config, placement: Placement): boolean {
  try {
    return (configuredHome(config, placement) ?? placement.database) !== placement.database;
  } catch {
    // The option is the user's code. If it throws, it does not name the tenant's database either.
    return true;
  }
}

function countOf(residents: readonly Resident[]): string {
  return `${residents.length} of the sources and tenants`;
}
