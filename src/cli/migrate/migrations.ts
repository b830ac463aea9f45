import { existsSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { CommandError } from "../exit.ts";
import { packageRoot } from "../package.ts";
import { type Project, withScratchFolder } from "../project/project.ts";
import { listIn, OFFLINE, runWrangler } from "../project/wrangler.ts";
import { refuseCascades } from "./cascades/refuse.ts";
import { readMigrations } from "./migration-files.ts";

/** Sluice's migrations are recorded in their own table, so no name clashes with the user's. */
export const OWN_HISTORY = {
  migrations_dir: join(packageRoot, "drizzle/sluice"),
  migrations_table: "sluice_migrations",
};

export type DatabaseBinding = Project["config"]["d1_databases"][number];

type Location = { kind: "remote" } | { kind: "local"; persistTo: string };

export function findDatabase({ config, configPath }: Project, name?: string): DatabaseBinding {
  const all: DatabaseBinding[] = config.d1_databases;
  const only = all.length === 1 ? all[0]?.binding : undefined;
  const wanted = name ?? only ?? "DB";
  const database = all.find(({ binding }) => binding === wanted);
  if (database) return database;
  throw new CommandError(
    `${configPath} has no D1 binding "${wanted}". Add it, or name another with --database.`,
  );
}

/** Those that are named, or else the first and each other with its `migrations_dir`, and so its tables. */
export function findDatabases(project: Project, names?: string): DatabaseBinding[] {
  if (names) return names.split(",").map((name) => findDatabase(project, name.trim()));
  const first = findDatabase(project);
  const folderOf = ({ migrations_dir: folder }: DatabaseBinding): string | undefined =>
    folder && resolve(project.root, folder);
  const all: DatabaseBinding[] = project.config.d1_databases;
  const others = all.filter(
    (one) => one !== first && folderOf(first) && folderOf(one) === folderOf(first),
  );
  return [first, ...others];
}

/** One after another. The first that fails stops it, and running it again takes up the rest. */
export async function migrateAll(
  project: Project,
  databases: readonly DatabaseBinding[],
  location: Location,
): Promise<void> {
  for (const database of databases) {
    if (databases.length > 1) console.log(`Migrating ${database.binding}`);
    await migrate(project, database, location);
  }
}

/** Where wrangler keeps local data. */
export function localState({ root }: Project, persistTo?: string): Location & { kind: "local" } {
  return { kind: "local", persistTo: resolve(persistTo ?? join(root, ".wrangler/state")) };
}

/**
 * Applies what is new in Sluice's history, and then in the user's, or nothing if that would lose
 * rows. Safe to repeat.
 */
export async function migrate(
  project: Project,
  database: DatabaseBinding,
  location: Location,
): Promise<void> {
  const isLocal = location.kind === "local";
  const where = isLocal ? ["--local", "--persist-to", location.persistTo] : ["--remote"];
  const d1 = (command: string[], configPath = project.configPath): Promise<string> =>
    runWrangler({ ...project, configPath }, ["d1", ...command, ...where], isLocal ? OFFLINE : {});

  const all = [OWN_HISTORY, database].flatMap((history) => readMigrations(project.root, history));
  await refuseCascades(all, async <Row>(sql: string) => {
    const output = await d1(["execute", database.binding, "--json", "--command", sql]);
    return listIn<{ results: Row[] }>(output).flatMap(({ results }) => results);
  });

  const apply = async (history: string, configPath: string): Promise<void> => {
    const report = await d1(["migrations", "apply", database.binding], configPath);
    const applied = new Set(report.match(/(?<=│ )\S+\.sql/g));
    console.log(`${history} migrations: ${[...applied].join(", ") || "none new"}`);
  };

  await withScratchFolder(project, (folder) => {
    const configPath = join(folder, "wrangler.json");
    writeFileSync(configPath, JSON.stringify(ownHistoryConfig(project, database)));
    return apply("Sluice's", configPath);
  });
  if (hasMigrations(project, database)) await apply("Your", project.configPath);
}

/** A database that another project migrates has no history here. */
export function hasMigrations({ root }: Project, database: DatabaseBinding): boolean {
  return Boolean(database.migrations_dir) || existsSync(join(root, "migrations"));
}

/** Wrangler takes one migrations folder per binding, so Sluice's needs its own configuration. */
function ownHistoryConfig({ config, env }: Project, database: DatabaseBinding): object {
  const settings = {
    name: config.name,
    account_id: config.account_id,
    compliance_region: config.compliance_region,
    d1_databases: [{ ...database, migrations_pattern: undefined, ...OWN_HISTORY }],
  };
  return { send_metrics: config.send_metrics, ...(env ? { env: { [env]: settings } } : settings) };
}
