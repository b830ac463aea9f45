import { writeFileSync } from "node:fs";
import { extname, join } from "node:path";
import { messageOf } from "../../base/errors.ts";
// biome-ignore lint/style/noRestrictedImports: a type only. The drill itself runs in workerd.
import type { DrillReport } from "../../drill/drill.ts";
// biome-ignore lint/style/noRestrictedImports: a type only
import type { DrillInput } from "../../drill/worker.ts";
import { CommandError } from "../exit.ts";
import { type DatabaseBinding, hasMigrations, OWN_HISTORY } from "../migrate/migrations.ts";
import { type Project, withScratchFolder } from "../project/project.ts";
import { OFFLINE } from "../project/wrangler.ts";
import { plain } from "../terminal/output.ts";

export type { DrillInput, DrillReport };

/** TypeScript in a clone and JavaScript in the package, as this file is. */
const DRILL_WORKER = join(
  import.meta.dirname,
  `../../drill/worker${extname(import.meta.filename)}`,
);

/** Wrangler takes one migrations folder per binding, so Sluice's gets a second binding. */
const OWN_BINDING = "SLUICE_HISTORY";

/** Runs the drill beside the user's code, on a local database that ends with this call. */
export async function runDrill(
  project: Project,
  database: DatabaseBinding,
  inputs: readonly DrillInput[],
  seed: string | undefined,
): Promise<DrillReport> {
  Object.assign(process.env, OFFLINE);
  const { createTestHarness, unstable_splitSqlQuery } = await import("wrangler");
  return withScratchFolder(project, async (folder) => {
    const main = join(folder, "drill.js");
    const [own, drill] = [project.main, DRILL_WORKER].map((file) => JSON.stringify(file));
    // The drill loads first, to hear of each Worker that the user's module makes.
    writeFileSync(main, `export { default } from ${drill};\nimport ${own};\n`);
    const config = { ...configOf(project, database), main };
    const harness = createTestHarness({ root: project.root, workers: [{ config }] });
    try {
      await harness.listen();
      await harness.getWorker().applyD1Migrations(OWN_BINDING);
      if (hasMigrations(project, database)) {
        await harness.getWorker().applyD1Migrations(database.binding);
      }
      if (seed !== undefined) {
        const env = await harness.getWorker<Record<string, D1Database>>().getEnv();
        await runSeed(env[database.binding] as D1Database, unstable_splitSqlQuery(seed));
      }
      const response = await harness.fetch("/", { method: "POST", body: JSON.stringify(inputs) });
      const answer = await response.json();
      if (response.ok) return answer as DrillReport;
      throw new Error((answer as { detail: string }).detail);
    } catch (error) {
      throw new CommandError((error as Error).message.trim().split("\n").map(plain).join("\n"));
    } finally {
      await harness.close();
    }
  });
}

async function runSeed(db: D1Database, statements: readonly string[]): Promise<void> {
  try {
    await db.batch(statements.map((statement) => db.prepare(statement)));
  } catch (error) {
    throw new Error(`The seed is not SQL that runs after your migrations. ${messageOf(error)}`);
  }
}

/** What the user's code needs in order to load. No other binding is given, so none is touched. */
function configOf({ config }: Project, database: DatabaseBinding): object {
  const id = { database_id: "drill", preview_database_id: "drill", remote: false };
  const { compatibility_date, compatibility_flags, alias, define, rules, tsconfig, vars } = config;
  return {
    name: "sluice-drill",
    ...{ compatibility_date, compatibility_flags, alias, define, rules, tsconfig, vars },
    d1_databases: [
      { ...database, ...id },
      { binding: OWN_BINDING, ...OWN_HISTORY, ...id },
    ],
  };
}
