import { ok, type Result, refuseField } from "../../base/errors.ts";
import type { Context } from "../../engine/context.ts";
import { ABSENT } from "../../engine/rules/row-state.ts";
import { everyDatabase } from "../../tenants/databases.ts";
import { findHome } from "../../tenants/placement.ts";
import { askAll, refuseUnreachable } from "../databases.ts";
import type { ReadRow } from "./inspect-rows.ts";

/** A row, and the context of its database. */
export type FoundRow = ReadRow & { home: Context };

/** Every database has every table. Unless the row's key or the caller says which, all are asked. */
export async function findRow(
  context: Context,
  hints: { tenant?: string; database?: string },
  read: (context: Context) => Promise<Result<ReadRow>>,
): Promise<Result<FoundRow>> {
  const databases = await databasesOfRow(context, hints);
  const answers = databases.ok ? await askAll(databases.value, read) : databases;
  if (!answers.ok) return answers;
  const rows: FoundRow[] = [];
  for (const { context: home, value } of answers.value.answered) {
    if (!value.ok) return value;
    rows.push({ ...value.value, home });
  }
  const known = rows.filter(({ state, marks }) => state !== ABSENT || marks.length > 0);
  if (known.length > 1) {
    const names = known.map(({ home }) => home.db.name).join(", ");
    return refuseField("conflict", "database", `Name one of those that have this row: ${names}.`);
  }
  if (known.length === 0 && answers.value.failed.length > 0) {
    return refuseUnreachable(answers.value, "The row is in no other.");
  }
  return ok((known[0] ?? rows[0]) as FoundRow);
}

async function databasesOfRow(
  context: Context,
  { tenant, database }: { tenant?: string; database?: string },
): Promise<Result<Context[]>> {
  const all = everyDatabase(context);
  if (database !== undefined) {
    const named = all.filter(({ db }) => db.name.toLowerCase() === database.trim().toLowerCase());
    const fault = `No database has this binding. There are: ${all.map(({ db }) => db.name).join(", ")}.`;
    return named.length > 0 ? ok(named) : refuseField("not_found", "database", fault);
  }
  if (tenant === undefined) return ok(all);
  const home = await findHome(context, { kind: "tenant", name: tenant });
  return home.ok ? ok([home.value]) : home;
}
