import { sql } from "drizzle-orm";
import { type Database, failIf, type Guard, type Statement } from "./database.ts";

// Ids, messages and objects name a database by its position in `databases.bindings`. So each
// database knows its own, and takes no call under another.

/** The position that a database knows itself by. Null if it has never been used. */
export const OWN_NUMBER = sql.raw(`coalesce(
  (SELECT number FROM sluice_identity),
  (SELECT 0 FROM sluice_placements LIMIT 1),
  (SELECT 0 FROM sqlite_sequence WHERE name = 'sluice_requests')
)`);

/** For any database but the first, ahead of its first resident or row of the directory. */
export function claimIdentity({ number }: Database): Statement {
  return sql`INSERT INTO sluice_identity (number) SELECT ${number} WHERE ${OWN_NUMBER} IS NULL`;
}

/** One that has never been used passes, unless this position is known to be in use. */
export function guardIdentity(db: Pick<Database, "name" | "number">, isInUse: boolean): Guard {
  const reason = wrongDatabase(db);
  const isWrong = sql`coalesce(${OWN_NUMBER}, ${isInUse ? -1 : db.number}) <> ${db.number}`;
  return { statement: failIf(isWrong, reason), reason };
}

export function wrongDatabase({ name, number }: Pick<Database, "name" | "number">): string {
  return (
    `${name} is not the database that belongs at position ${number + 1} of \`databases.bindings\`. ` +
    "Restore the order of that list, and the database ids in wrangler.toml."
  );
}
