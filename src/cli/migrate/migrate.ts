import { Option } from "commander";
import { type ProjectOptions, projectCommand, readProject } from "../project/project.ts";
import { findDatabases, localState, migrateAll } from "./migrations.ts";

interface MigrateOptions extends ProjectOptions {
  remote?: boolean;
  persistTo?: string;
}

export const migrateCommand = projectCommand("migrate")
  .description("apply Sluice's migrations and yours, as dev and deploy do")
  .addOption(new Option("--remote", "migrate the deployed database").conflicts("persistTo"))
  .option("--persist-to <folder>", "where the local database is (default: .wrangler/state)")
  .databaseOption()
  .action(async (options: MigrateOptions) => {
    const project = await readProject(options);
    const databases = findDatabases(project, options.database);
    const local = localState(project, options.persistTo);
    await migrateAll(project, databases, options.remote ? { kind: "remote" } : local);
  });
