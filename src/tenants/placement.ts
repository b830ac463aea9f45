import { messageOf, ok, type Result, refuse, refuseField } from "../base/errors.ts";
import { SECOND_MS } from "../base/time.ts";
import { type Config, hasSeveralDatabases } from "../define/config.ts";
import type { Context } from "../engine/context.ts";
import { type Statement, unlessEmpty } from "../platform/database.ts";
import { TIMED_OUT, within } from "../platform/deadline.ts";
import { DIRECTORY_DATABASES } from "../platform/directory.ts";
import { reasonOf } from "../platform/failures.ts";
import { claimIdentity } from "../platform/identity.ts";
import { DATABASE_PATIENCE_MS } from "../platform/outage.ts";
import {
  claimPlacement,
  insertPlacements,
  type Placement,
  type Resident,
  selectIfUsed,
  selectPlacement,
} from "../platform/placements.ts";

// The options choose a database only for a newcomer. From then on the directory's word holds, so
// no change to them can part a source or tenant from its ledger.

/** Without a database a request cannot even be spooled, so this wait is longer than intake's. */
const PATIENCE_MS = 10 * SECOND_MS;

/** The database in which a source or tenant lives. A newcomer is given one, for good. */
export function homeOf(context: Context, resident: Resident): Promise<Result<Context>> {
  return lookUp(context, resident, () => settle(context, resident));
}

/** The same without a write: for a newcomer, the database that it would be given now. */
export function findHome(context: Context, resident: Resident): Promise<Result<Context>> {
  return lookUp(context, resident, async () =>
    (resident.kind === "tenant" ? chooseForTenant : chooseForSource)(context, resident),
  );
}

/** The database of a tenant that has had a key or a request. */
export async function findKnownHome(context: Context, tenant: string): Promise<Result<Context>> {
  const resident: Resident = { kind: "tenant", name: tenant };
  const home = await findHome(context, resident);
  if (!home.ok) return home;
  const isKnown = hasSeveralDatabases(context.config)
    ? context.directory.homeOf(resident) !== undefined
    : await context.db.first(selectPlacement(resident));
  const fault = "No tenant of this name has had a key or a request. Letter case counts.";
  return isKnown ? home : refuseField("not_found", "tenant", fault);
}

async function lookUp(
  context: Context,
  resident: Resident,
  ifNew: () => Promise<number>,
): Promise<Result<Context>> {
  if (!hasSeveralDatabases(context.config)) return ok(context);
  try {
    const number = (await readHome(context, resident)) ?? (await ifNew());
    if (number < context.config.databases.bindings.length) return ok(context.inDatabase(number));
    const fault = `This ${resident.kind} lives in a database that \`databases.bindings\` no longer has.`;
    return refuse("not_configured", `${fault} Put it back, at position ${number + 1}.`);
  } catch (error) {
    context.log({
      event: "placement_failed",
      kind: resident.kind,
      reason: messageOf(reasonOf(error)),
    });
    const fault = `The database of this ${resident.kind} could not be found out.`;
    return refuse("unavailable", `${fault} Try again. The Worker's log has the cause.`);
  }
}

/** Takes the word of whichever copy has it first. Only the first database can say that none has. */
async function readHome(context: Context, resident: Resident): Promise<number | undefined> {
  const { directory } = context;
  const known = directory.homeOf(resident);
  if (known !== undefined) return known;
  const [first, copy] = readCopies(context, PATIENCE_MS);
  const settled = Promise.allSettled([first, copy]);
  const found = Promise.withResolvers<void>();
  for (const read of [first, copy]) {
    read?.then(() => directory.homeOf(resident) === undefined || found.resolve()).catch(() => {});
  }
  // The read that is not waited for is shared, so it must outlive this request.
  context.defer(settled);
  await Promise.race([found.promise, settled]);
  if (directory.homeOf(resident) === undefined) await first;
  return directory.homeOf(resident);
}

function readCopies(context: Context, patienceForFirstMs: number): Promise<void>[] {
  const { directory } = context;
  return DIRECTORY_DATABASES.map(async (number) => {
    const patienceMs = number === 0 ? patienceForFirstMs : DATABASE_PATIENCE_MS;
    const { db } = context.inDatabase(number);
    await directory.reads[number]?.join(context, patienceMs, () => directory.readNewRows(db));
  });
}

/** Only the directory tells a new isolate that an empty database stands where a used one belongs. */
export async function readDirectoryOnce(context: Context): Promise<void> {
  if (!context.directory.wasRead) {
    await Promise.allSettled(readCopies(context, DATABASE_PATIENCE_MS));
  }
}

/** The database that the options name for a source or tenant, if they name one. */
export function configuredHome(
  { databases }: Config,
  { kind, name }: Resident,
): number | undefined {
  const { sources, tenants, bindings } = databases;
  const binding = kind === "tenant" ? tenants(name) : Object.hasOwn(sources, name) && sources[name];
  if (!binding) return undefined;
  if (bindings.includes(binding)) return bindings.indexOf(binding);
  throw new Error(`\`databases.tenants\` gave ${binding}, which is not in \`databases.bindings\`.`);
}

/** The first database was once the only one, and recorded only its tenants then. */
async function chooseForSource(context: Context, source: Resident): Promise<number> {
  const configured = configuredHome(context.config, source);
  return !configured || (await wasInFirst(context, source)) ? 0 : configured;
}

async function wasInFirst(context: Context, { kind, name }: Resident): Promise<boolean> {
  return kind === "source" && (await call(context.inDatabase(0), [selectIfUsed(name)])).length > 0;
}

function chooseForTenant(context: Context, tenant: Resident): number {
  const { config, directory } = context;
  const configured = configuredHome(config, tenant);
  if (configured !== undefined) return configured;
  const candidates = config.databases.spreadOver.map((binding) => {
    const { db, outage, silence } = context.inDatabase(config.databases.bindings.indexOf(binding));
    const isAway = outage.isKnown(context.now()) || silence.isKnown(context.now());
    return { number: db.number, away: Number(isAway), tenants: directory.countTenants(db.number) };
  });
  return candidates.sort((a, b) => a.away - b.away || a.tenants - b.tenants)[0]?.number ?? 0;
}

/** Of two isolates that place one newcomer, the first to commit decides for both. */
async function settle(context: Context, resident: Resident): Promise<number> {
  const { directory } = context;
  // A tenant's choice and its proposal have no await between them, so that a burst is spread.
  const database =
    resident.kind === "tenant"
      ? chooseForTenant(context, resident)
      : await chooseForSource(context, resident);
  const proposed = { ...resident, database };
  directory.propose(proposed);
  const home = context.inDatabase(proposed.database);
  // Ahead of its first resident, so a database that has residents and no number is not the same one.
  if (database > 0 && !directory.isInUse(database)) await call(home, [claimIdentity(home.db)]);
  const claim = [claimPlacement(proposed), selectPlacement(resident)];
  const [placed] = await call<Placement>(context.inDatabase(0), claim).catch(async (error) => {
    // A first database that is full can record nothing, but its own sources need no record to stay.
    if (database === 0 && (await wasInFirst(context, resident))) return [proposed];
    throw error;
  });
  if (!placed) throw new Error("The directory returned no row.");
  const copy = context.inDatabase(DIRECTORY_DATABASES[1]);
  // If this fails, `copyDirectory` makes up for it.
  context.defer(call(copy, [claimIdentity(copy.db), insertPlacements([placed])]).catch(() => {}));
  directory.learn(placed);
  return placed.database;
}

/** Returns the rows of the last statement. After a failure, newcomers go elsewhere for a while. */
async function call<Row>(context: Context, statements: readonly Statement[]): Promise<Row[]> {
  try {
    const results = await within(context, PATIENCE_MS, context.db.batch(statements));
    if (results === TIMED_OUT) throw new Error(`${context.db.name} did not answer in time.`);
    return results.at(-1) as Row[];
  } catch (error) {
    context.outage.noteFailure(context.now());
    throw error;
  }
}

/**
 * Goes into each transaction that stores something of these tenants. The first database records them,
 * so that they stay when another is added, and one that it had only in its spool shows as split.
 */
export function confirmHome({ db }: Context, tenants: readonly (string | null)[]): Statement[] {
  if (db.number > 0) return [];
  const names = [...new Set(tenants)].filter((name) => typeof name === "string");
  const rows = names.map((name): Placement => ({ kind: "tenant", name, database: 0 }));
  return unlessEmpty(rows, insertPlacements);
}
